"""Gives a hard-linked file contents of its own, so that a direct write cannot reach its other names."""

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from sandbox.files import DRAFT_PREFIX
from sandbox.hostpaths import within
from sandbox.plan import Bind, Plan


def detach_all(plan: Plan, roots: Collection[Path]) -> None:
    """Each file that a plan leaves writable. One whose names are all writable keeps them."""
    binds = [mount for mount in plan.mounts if isinstance(mount, Bind) and within(mount.source, roots)]
    mounted = {str(mount.source) for mount in binds}
    pending = [*{str(mount.source) for mount in binds if mount.writable}]
    names: defaultdict[tuple[int, int, int], list[str]] = defaultdict(list)

    def note(path: str, status: os.stat_result) -> None:
        if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
            names[status.st_dev, status.st_ino, status.st_nlink].append(path)

    for path in pending:
        note(path, os.lstat(path))
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.path in mounted:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    with suppress(FileNotFoundError):
                        note(entry.path, entry.stat(follow_symlinks=False))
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
