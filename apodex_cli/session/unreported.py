"""Remembers a revert until the user has been told how it ended.

A revert that is killed gets finished by whoever next takes the lock. The user does not know that, and runs
it again: without this record, that would undo one task more.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from apodex_cli.session import folders
from apodex_cli.session.undo import Scope
from checkpoints.durable import write_atomically
from checkpoints.errors import explained

FILE = "unreported-revert.json"


@dataclass(frozen=True)
class Revert:
    session: str
    scope: Scope
    head: int
    """The session's last event before the revert."""
    label: str
    back_to: int | None


def note(workspace: Path, revert: Revert) -> None:
    with explained("revert"):
        write_atomically(_file(workspace), json.dumps(asdict(revert)).encode())


def read(workspace: Path) -> Revert | None:
    with suppress(FileNotFoundError, ValueError):
        return TypeAdapter(Revert).validate_python(json.loads(_file(workspace).read_bytes()))
    return None


def clear(workspace: Path) -> None:
    _file(workspace).unlink(missing_ok=True)


def _file(workspace: Path) -> Path:
    return folders.workspace_state(workspace) / FILE
