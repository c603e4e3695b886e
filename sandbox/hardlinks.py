"""Gives a hard-linked file contents of its own, so that a direct write cannot reach its other names."""

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sandbox.files import DRAFT_PREFIX
from sandbox.hostpaths import real
from sandbox.plan import Bind, Plan


def detach_all(plan: Plan, places: Iterable[Path]) -> None:
    """Each file in these places that the plan leaves writable. One whose names are all there keeps them."""
    mounts = {str(mount.source): mount.writable for mount in plan.mounts if isinstance(mount, Bind)}
    mounts |= {str(mount.source): True for mount in plan.mounts if isinstance(mount, Bind) and mount.writable}
    places = {place for place in places if real(place) == place}
    inner = (source for source in mounts if not places.isdisjoint(Path(source).parents))
    pending = [
        str(place)
        for place in {*places, *map(Path, inner)}
        if next((mounts[each] for each in map(str, (place, *place.parents)) if each in mounts), False)
    ]
    names: defaultdict[tuple[int, int, int], set[str]] = defaultdict(set)
    while pending:
        with suppress(OSError):
            status = os.lstat(path := pending.pop())
            if stat.S_ISDIR(status.st_mode):
                pending += [each for name in os.listdir(path) if (each := f"{path}/{name}") not in mounts]
            elif status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
                names[status.st_dev, status.st_ino, status.st_nlink].add(path)
    for (_, _, links), paths in names.items():
        for path in paths if len(paths) < links else ():
            _detach(Path(path))


def detach_if_mounted(file: Path, plan: Plan) -> None:
    """The file tools replace a file, unless it is a mount point, which they write in place."""
    mounted = (mount.source for mount in plan.mounts if isinstance(mount, Bind) and mount.writable)
    if file in mounted and file.is_file() and file.stat().st_nlink > 1:
        _detach(file)


def _detach(file: Path) -> None:
    status = file.lstat()
    if status.st_uid != os.geteuid() and not os.access(file, os.W_OK):
        return
    draft = file.with_name(DRAFT_PREFIX + os.urandom(4).hex())
    try:
        shutil.copy2(file, draft, follow_symlinks=False)
        with suppress(OSError):
            os.chown(draft, status.st_uid, status.st_gid)
        if file.lstat().st_mtime_ns == status.st_mtime_ns:
            draft.rename(file)
    finally:
        draft.unlink(missing_ok=True)
