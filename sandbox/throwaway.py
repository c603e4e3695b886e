"""A folder that one call may write in, and that is removed whatever the call left there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def throwaway(scratch: Path, prefix: str) -> Iterator[Path]:
    """Not a TemporaryDirectory, which before Python 3.11.8 changes the mode of what a symlink leads to."""
    folder = Path(tempfile.mkdtemp(dir=scratch, prefix=prefix))
    try:
        yield folder
    finally:
        remove_tree(folder)


def remove_tree(folder: Path) -> None:
    """Commands leave folders that their owner may not write, such as Go's module cache."""
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
