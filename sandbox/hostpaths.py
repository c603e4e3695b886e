"""Questions about paths on the host."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from sandbox.plan import INPUTS, OUTPUTS, PRIVATE, TMP, WORKSPACE, Link

_MAX_HOPS = 40


def real(path: Path) -> Path:
    """Unlike Path.resolve, this accepts a loop of symlinks, which any repository can hold."""
    return Path(os.path.realpath(path))


def within(path: Path, roots: Iterable[Path]) -> bool:
    return any(path.is_relative_to(root) for root in roots)


def nearest_reachable(path: Path) -> Path:
    """The path, or the folder above it that may not be entered."""
    try:
        path.lstat()
    except PermissionError:
        return nearest_reachable(path.parent)
    except OSError:
        pass
    return path


def holds_home(folder: Path) -> bool:
    home = real(Path.home())
    with suppress(OSError):
        # A folder can have several real names. On macOS, /users is one for /Users.
        if any(map(folder.samefile, (home, *home.parents))):
            return True
    return home.is_relative_to(folder)


def is_taken(path: Path) -> bool:
    """Whether the jail needs this path for something of its own."""
    own = (WORKSPACE, OUTPUTS, INPUTS, PRIVATE, Path("/proc"), Path("/dev"))
    return path in (Path("/"), TMP) or within(path, own)


def links_to(path: Path) -> list[Link]:
    """Every symlink that the kernel follows on its way to an absolute path."""
    links: list[Link] = []
    here, ahead = Path("/"), list(path.parts)
    while ahead and len(links) < _MAX_HOPS:
        step = Path(os.path.normpath(here / ahead.pop(0)))
        if os.path.islink(step):
            links.append(Link(step, step.readlink()))
            ahead[:0] = links[-1].points_to.parts
        else:
            here = step
    return links


def passes_through(path: Path, folders: Sequence[Path]) -> bool:
    """Whether the path, or a symlink on the way to it, lies in one of these folders."""
    return any(within(step, folders) for step in (real(path), *(link.target for link in links_to(path))))


def find_program(name: str, distrust: Sequence[Path]) -> Path | None:
    """The first on PATH that is neither in a distrusted folder, nor reached by a symlink in one."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        if found := shutil.which(name, path=folder):
            program = Path(found)
            if not passes_through(program, distrust):
                return program
    return None


def holds_newer(top: Path, moment: int) -> bool:
    """Whether a folder has gone, or anything in it has changed since then, in nanoseconds."""
    inside = (f"{folder}/{name}" for folder, *names in os.walk(top) for name in chain(*names))
    try:
        return any(os.lstat(path).st_ctime_ns > moment for path in chain([str(top)], inside))
    except OSError:
        return True
