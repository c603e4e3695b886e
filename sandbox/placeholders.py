"""Only what exists can be mounted, so a path that a call may create is made for it, empty."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def placeholders(wanted: Mapping[Path, bool]) -> Iterator[list[Path]]:
    """Each path comes with whether it is a folder. What the call leaves untouched is removed again."""
    made: list[Path] = []
    try:
        for path, is_folder in wanted.items():
            with suppress(OSError):
                for step in (*reversed(path.parents), path):
                    if os.path.lexists(step):
                        continue
                    if step == path and not is_folder:
                        step.touch(exist_ok=False)
                        # Any write gives it a time, so a file that is meant to be empty stays.
                        os.utime(step, (0, 0))
                    else:
                        step.mkdir()
                    made.append(step)
        yield made
    finally:
        for path in reversed(made):
            with suppress(OSError):
                if path.is_dir():
                    path.rmdir()
                elif (status := path.lstat()).st_mtime == status.st_size == 0:
                    path.unlink()
