"""Makes a plan's guards hold under every spelling, on a disk that ignores case.

Where the kernel itself folds case, a mount is found under any spelling. Over FUSE, as in a virtual machine's
shared folder, it guards one, and .ENV leads to what lies under the cover of .env.
"""

import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from sandbox.backend import Backend, Exit
from sandbox.errors import JailError, preparing
from sandbox.plan import HOME, TMP, Bind, Blank, Link, Mount, Plan

CLOSED = (
    "This disk ignores case, so a folder that holds a protected path with a long name keeps its entries: a "
    "command can change them in place, and the file tools can add one. A case-sensitive disk lifts this."
)
_MOST_SPELLINGS = 400
_MOST_ENTRIES = 2000
# The long s and the Kelvin sign fold to plain letters.
_ALSO = {"s": "\u017f", "k": "\u212a"}
_NOTHING = Path(os.devnull)


class EverySpelling:
    """A backend. It covers each other spelling of a guarded name, or else lists the folder's entries anew."""

    def __init__(self, inner: Backend) -> None:
        self.inner = inner
        self.closes_folders = False
        """Whether the last call that could write had a folder that takes no new entry."""
        self._mounts_hold: dict[tuple[int, bool], bool] = {}

    @property
    def is_needed(self) -> bool:
        return not all(self._mounts_hold.values())

    async def execute(self, plan: Plan, argv: Sequence[str], **options: Any) -> Exit:
        mounts = {mount.target: mount for mount in plan.mounts}
        exposed: defaultdict[Path, list[str]] = defaultdict(list)
        with preparing():
            for target, source in _ways_to_guards(mounts).items():
                if (other := _other_spelling(source)) and not await self._holds(plan, target, source, other):
                    exposed[target.parent].append(target.name)
            folders = [_shown(folder, mounts) for folder in sorted(exposed, reverse=True)]
            closed = [each for each in folders if each and _seal(each, exposed[each.target], mounts)]
        if any(mount.writable for mount in plan.mounts if isinstance(mount, Bind) and mount.target == TMP):
            self.closes_folders = any(folder.writable for folder in closed)
        return await self.inner.execute(_with(plan, mounts) if exposed else plan, argv, **options)

    async def _holds(self, plan: Plan, target: Path, source: Path, other: str) -> bool:
        """Tried once for a disk's files and once for its folders, which some drivers treat differently."""
        kind = (source.parent.stat().st_dev, source.is_dir())
        if kind not in self._mounts_hold:
            mounts = {each.target: each for each in plan.mounts if target not in each.target.parents}
            mounts[target] = _cover(target, source)
            test = [
                "/bin/bash",
                "--norc",
                "-c",
                '[ "$0" -ef "$1" ]',
                str(target),
                str(target.with_name(other)),
            ]
            ended = await self.inner.execute(
                _with(plan, mounts), test, stdin=b"", timeout=60, on_stdout=lambda _: None
            )
            self._mounts_hold[kind] = ended.code == 0
        return self._mounts_hold[kind]


def is_spelt_as_stored(path: Path, plan: Plan) -> bool:
    """Whether a host path is, and every guard too."""
    guarded = _ways_to_guards({mount.target: mount for mount in plan.mounts}).values()
    steps = {path, *path.parents[:-1], *filter(_other_spelling, guarded)}
    return all(
        step.name in os.listdir(step.parent)
        for step in steps
        if os.path.lexists(step) and os.access(step.parent, os.R_OK)
    )


def _ways_to_guards(mounts: dict[Path, Mount]) -> dict[Path, Path]:
    """Each guard and each folder above one, with the host path that its name leads to."""
    guards = [
        target for target, mount in mounts.items() if not isinstance(mount, Link) and not mount.writable
    ]
    steps = {step for target in guards for step in (target, *target.parents[:-1])}
    return {step: folder.source / step.name for step in steps if (folder := _shown(step.parent, mounts))}


def _shown(folder: Path, mounts: dict[Path, Mount]) -> Bind | None:
    """The host folder at this place. Under the jail's own folders lie only empty mount points."""
    holder = next((mounts[place] for place in (folder, *folder.parents) if place in mounts), None)
    if isinstance(holder, Bind) and holder.target not in (TMP, HOME):
        return Bind(folder, holder.source / folder.relative_to(holder.target), holder.writable)
    return None


def _other_spelling(path: Path) -> str | None:
    name = path.name
    for other in {name.swapcase(), *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))} - {name}:
        if os.path.lexists(path.with_name(other)) and not {name, other} <= {*os.listdir(path.parent)}:
            return other
    return None


def _seal(folder: Bind, names: Sequence[str], mounts: dict[Path, Mount]) -> bool:
    """Returns whether it had to list the entries anew, in a read-only folder that minds case."""
    entries = os.listdir(folder.source)
    letters = [_letters(folder.source / name) for name in names]
    spellings = sum(math.prod(map(len, each)) for each in letters)
    countable = spellings <= _MOST_SPELLINGS and all(map(str.isascii, names))
    if countable and (folder.writable or spellings < len(entries)):
        for name, choices in zip(names, letters, strict=True):
            for other in {*map("".join, product(*choices))} - {name}:
                mounts.setdefault(folder.target / other, _cover(folder.target / other, folder.source / name))
        return False
    if len(entries) > _MOST_ENTRIES:
        raise JailError(
            f"{folder.source} has too many entries to protect {names[0]} on a disk that ignores case. "
            "Move that into a smaller folder, or the project to a case-sensitive disk."
        )
    mounts[folder.target] = Blank(folder.target)
    guarded = set(map(_folded, names))
    for mount in _entries(folder, entries):
        # A guard may itself be spelt otherwise than its file is stored.
        if mount.target.name in names or _folded(mount.target.name) not in guarded:
            mounts.setdefault(mount.target, mount)
    return True


def _entries(folder: Bind, names: Sequence[str]) -> Iterator[Mount]:
    for name in names:
        if (source := folder.source / name).is_symlink():
            yield Link(folder.target / name, source.readlink())
        elif source.is_dir() or source.is_file():
            yield Bind(folder.target / name, source, folder.writable)


def _letters(path: Path) -> list[set[str]]:
    """What may stand at each place of a name."""
    name, places = path.name, []
    for at, letter in enumerate(name):
        tried = {letter.swapcase(), _ALSO.get(letter.lower(), letter)}
        found = (each for each in tried if os.path.lexists(path.with_name(name[:at] + each + name[at + 1 :])))
        places.append({letter, *found})
    return places


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def _cover(target: Path, source: Path) -> Mount:
    return Blank(target) if source.is_dir() else Bind(target, _NOTHING)


def _with(plan: Plan, mounts: dict[Path, Mount]) -> Plan:
    return replace(plan, mounts=tuple(sorted(mounts.values(), key=lambda mount: mount.target.parts)))
