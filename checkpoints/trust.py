"""Tells the programs that the agent could have put in place from those that it could not."""

import os
from collections.abc import Collection
from pathlib import Path


def trusted_folders(writable: Collection[Path]) -> list[str]:
    """Of those on PATH."""
    return [folder for folder in os.get_exec_path() if is_trusted(folder, writable)]


def is_trusted(path: str, writable: Collection[Path]) -> bool:
    places = (Path(path), Path(os.path.realpath(path)))
    return os.path.isabs(path) and not any(
        place.is_relative_to(root) for place in places for root in writable
    )
