"""Lets a workspace's sessions and checkpoints, which are filed under its path, follow it to a new one."""

import fcntl
import json
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from apodex_cli.session import folders
from apodex_cli.session.locks import opened_folder
from checkpoints.durable import write_atomically
from checkpoints.journal import relocate_journal
from sandbox.throwaway import remove_tree

FILE = "workspace.json"


@dataclass(frozen=True)
class WorkspaceRecord:
    path: Path
    inode: int
    birth: str | None
    """The next folder that is made often gets a deleted one's inode, but not its time of birth."""
    former: tuple[Path, ...]


def read_record(state: Path) -> WorkspaceRecord | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads((state / FILE).read_bytes())
        former = tuple(map(Path, saved["former"]))
        return WorkspaceRecord(Path(saved["path"]), saved["inode"], saved["birth"], former)
    return None


def record_workspace(workspace: Path) -> None:
    """On a full disk a revert must still run, and the record can wait."""
    state = folders.workspace_state(workspace)
    known = read_record(state)
    with suppress(OSError):
        if (record := _describe(workspace, known.former if known else ())) != known:
            _write(state, record)


def follow(workspace: Path) -> None:
    """Takes over the state that this very folder had under another name."""
    own, inode = folders.workspace_state(workspace), workspace.stat().st_ino
    if (known := read_record(own)) and known.inode == inode and known.birth == _birth(workspace):
        return
    for state in own.parent.glob("*"):
        record = read_record(state)
        if state == own or not record or record.inode != inode or not record.birth:
            continue
        if record.birth == _birth(workspace) and not _is_other_name(record.path, workspace):
            adopt(state, record.path, workspace)
            return


def adopt(state: Path, former: Path, workspace: Path) -> None:
    """Moves the state of the folder that was at `former`, unless another process has just done so."""
    with opened_folder(state.parent) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        if state.exists():
            _move(state, former, workspace)


def _move(state: Path, former: Path, workspace: Path) -> None:
    """The rename comes last, so that `follow` can finish an adoption that was killed."""
    own, known = folders.workspace_state(workspace), read_record(state)
    names = dict.fromkeys([*(known.former if known else ()), former])
    record = _describe(workspace, tuple(name for name in names if name != workspace))
    relocate_journal(state / "checkpoints", partial(relocated, [former], workspace))
    _write(state, record)
    if any(own.glob("sessions/*.jsonl")):
        # Those are of a folder that used to be here, and wait for it under a name that no path has.
        own.rename(own.with_name(f"{own.name}-{secrets.token_hex(4)}"))
    else:
        remove_tree(own)
    state.rename(own)


def relocated(former: Sequence[Path], workspace: Path, path: str) -> str:
    """Where a path is now that may have been noted before the workspace moved."""
    holders = [folder for folder in (workspace, *former) if Path(path).is_relative_to(folder)]
    if not holders:
        return path
    return str(workspace / Path(path).relative_to(max(holders, key=lambda folder: len(folder.parts))))


def newest_orphan(workspace: Path) -> tuple[str, Path] | None:
    """For a folder without sessions: the id and the folder of the last session whose folder is gone."""
    own = folders.workspace_state(workspace)
    if any(own.glob("sessions/*.jsonl")):
        return None
    found = []
    for log in own.parent.glob("*/sessions/*.jsonl"):
        with suppress(OSError, ValueError, KeyError, TypeError), log.open("rb") as lines:
            record = read_record(log.parents[1])
            folder = record.path if record else Path(json.loads(lines.readline())["workspace"])
            if not folder.exists():
                found.append((log.stat().st_mtime, log.stem, folder))
    return max(found)[1:] if found else None


def _is_other_name(path: Path, workspace: Path) -> bool:
    """Whether both lead to the folder without a link, as under a bind mount. It has then not moved."""
    return path != workspace and path.is_dir() and path.resolve() == path and path.samefile(workspace)


def _describe(workspace: Path, former: tuple[Path, ...]) -> WorkspaceRecord:
    return WorkspaceRecord(workspace, workspace.stat().st_ino, _birth(workspace), former)


def _write(state: Path, record: WorkspaceRecord) -> None:
    write_atomically(state / FILE, json.dumps(vars(record), default=str).encode())


def _birth(folder: Path) -> str | None:
    """None where the file system keeps none. On Linux it takes `statx`, which Python does not call."""
    if sys.platform == "darwin":
        return repr(folder.stat().st_birthtime)
    if not (program := shutil.which("stat", path=os.defpath)):
        return None
    done = subprocess.run([program, "--format=%.9W", "--", folder], env={}, capture_output=True, check=False)
    birth = done.stdout.decode().strip()
    return birth if done.returncode == 0 and birth.strip("0.-?") else None
