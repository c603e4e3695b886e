"""Finds the paths that an .apodexignore lists, under every name that they have."""

import codecs
import os
import unicodedata
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from sandbox.errors import JailError
from sandbox.hostpaths import links_to, real, within
from sandbox.survey import Survey

IGNORE_FILE = ".apodexignore"
_LARGEST = 1 << 20


@dataclass(frozen=True)
class _Folder:
    listed: frozenset[str]
    folders: tuple[str, ...]
    files: tuple[str, ...]
    inodes: Sequence[int]


class Ignored:
    """One folder's list. It is read for each call, so a new line or a new file counts at once."""

    def __init__(self, root: Path, reach: Sequence[Path]) -> None:
        self._root = root
        self._reach = reach
        """Where a listed symlink hides its target too. A link to /usr/bin/python does not."""
        self._lines: list[str] = []
        self._patterns = GitIgnoreSpec.from_lines([])
        self._ignores_case = False
        self._survey = Survey(self._summarise)

    def lists(self, path: Path) -> bool:
        """Whether or not it exists."""
        if not self._load() or self._root not in path.parents:
            return False
        relative = path.relative_to(self._root)
        return any(map(self._matches, (str(relative), *(f"{each}/" for each in relative.parents[:-1]))))

    def paths(self) -> list[Path]:
        """With the symlinks that lead to them."""
        if not self._load():
            return []
        found, folders, secret = self._walk()
        # The walk follows no link, but a line may spell out a path that leads through one.
        spelled = (self._root / line.strip().strip("/") for line in self._lines if "/" in line)
        named = [*found, *(path for path in spelled if os.path.lexists(path) and self.lists(path))]
        detours = {path: target for path in named if (target := real(path)) != path}
        found += [link.target for path in detours for link in links_to(path)]
        for target in set(detours.values()):
            if within(target, self._reach) and not self._root.is_relative_to(target):
                found.append(target)
                for name in (name for name in folders if f"{name}/".startswith(f"{target}/")):
                    secret.update(_linked(name, folders[name]))
        return [*found, *_other_names({*found, *secret}, folders)]

    def _walk(self) -> tuple[list[Path], dict[str, _Folder], set[Path]]:
        """What is listed, the folders that stay in sight, and the files of those that do not."""
        found: list[Path] = []
        folders: dict[str, _Folder] = {}
        secret: set[Path] = set()
        self._survey.of(str(self._root))
        pending = [(str(self._root), False)]
        while pending:
            name, hidden = pending.pop()
            try:
                folder = self._survey.of(name)
            except PermissionError:
                # Or a command could close a folder now, and open it again in the next call.
                found.append(Path(name))
                continue
            except OSError:
                continue
            if hidden:
                secret.update(_linked(name, folder))
            else:
                folders[name] = folder
                found += [Path(name, each) for each in folder.listed]
            pending += [(f"{name}/{each}", hidden or each in folder.listed) for each in folder.folders]
        return found, folders, secret

    def _summarise(self, folder: str, entries: list[os.DirEntry[str]]) -> _Folder:
        start = len(str(self._root)) + 1
        inner = [e.name for e in entries if e.is_dir(follow_symlinks=False)]
        files = [e for e in entries if e.is_file(follow_symlinks=False)]
        return _Folder(
            frozenset(e.name for e in entries if self._matches(e.path[start:] + "/" * _is_folder(e))),
            # Both are guarded as a whole. Hiding one of git's own files would only break git.
            tuple(name for name in inner if name not in (".git", ".apodex")),
            tuple(e.name for e in files),
            array("Q", (e.inode() for e in files)),
        )

    def _matches(self, relative: str) -> bool:
        # The library's wildcards stop at a line break, and git's do not.
        name = unicodedata.normalize("NFC", relative).replace("\n", "_")
        return self._patterns.match_file(name.lower() if self._ignores_case else name)

    def _load(self) -> bool:
        file = self._root / IGNORE_FILE
        try:
            lines = _read_lines(file)
            if lines != self._lines:
                # As git does, with core.ignoreCase.
                other = IGNORE_FILE.upper()
                self._ignores_case = (self._root / other).exists() and other not in os.listdir(self._root)
                self._patterns = GitIgnoreSpec.from_lines(
                    map(str.lower, lines) if self._ignores_case else lines
                )
                self._lines, self._survey = lines, Survey(self._summarise)
        except ValueError:
            raise JailError(
                f"Cannot tell what {file} hides. Save it as UTF-8, under 1 MiB, in the syntax of .gitignore."
            ) from None
        return bool(self._patterns)


def ignore_files(workspace: Path, top: Path, reach: Sequence[Path]) -> list[Ignored]:
    """Those that bind a workspace: its own, and each one above it in its repository."""
    return [Ignored(folder, reach) for folder in (workspace, *workspace.parents) if within(folder, [top])]


def _read_lines(file: Path) -> list[str]:
    if not os.path.isfile(file):
        return []
    with file.open("rb") as stream:
        data = stream.read(_LARGEST + 1)
    text = data.decode("utf-16" if data[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    if len(data) > _LARGEST or "\0" in text:
        raise ValueError
    return unicodedata.normalize("NFC", text).splitlines()


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _linked(name: str, folder: _Folder) -> list[Path]:
    return [Path(path) for file in folder.files if _identity(path := f"{name}/{file}")]


def _other_names(secret: set[Path], folders: dict[str, _Folder]) -> list[Path]:
    """Hard links."""
    identities = {identity for path in secret if (identity := _identity(path))}
    inodes = {inode for _, inode in identities}
    return [
        Path(name, file)
        for name, folder in folders.items()
        if inodes and not inodes.isdisjoint(folder.inodes)
        for file, inode in zip(folder.files, folder.inodes, strict=True)
        if inode in inodes and _identity(f"{name}/{file}") in identities
    ]


def _identity(path: str | Path) -> tuple[int, int] | None:
    """Only for what has several names."""
    with suppress(OSError):
        if (status := os.lstat(path)).st_nlink > 1:
            return status.st_dev, status.st_ino
    return None
