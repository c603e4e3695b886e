"""Keeps the state folder bounded. It holds copies of the user's secrets, so nothing stays for ever."""

import os
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from apodex_cli.session import folders, history, index, renames, unreported
from apodex_cli.session.log import InUse, hold, mark_path
from apodex_cli.session.pictures import pictures_folder
from checkpoints.retention import drop_sessions, store_size
from inference.weight_files import prune
from sandbox.throwaway import remove_tree

_DAY = 86_400
_SWEEP_EVERY = 3600
_SCRATCH_DAYS = 7


@dataclass(frozen=True)
class Retention:
    days: float
    sessions: int
    """For each workspace, as is `size`."""
    size: int


async def sweep(workspace: Path, limits: Retention) -> None:
    """At most once an hour: age limits for every workspace, and the others for this one."""
    state = folders.workspace_state(workspace)
    stamp = state / "swept"
    if stamp.exists() and _age(stamp) < _SWEEP_EVERY:
        return
    stamp.touch()
    _clear_computed(_SCRATCH_DAYS * _DAY)
    prune(folders.weights_folder())
    for other in state.parent.iterdir():
        await drop(other, [log.stem for log in _logs(other) if _age(log) > limits.days * _DAY])
        _clear_scratch(other, _SCRATCH_DAYS * _DAY)
    if _size(state) > limits.size:
        _clear_scratch(state, 0)
    stored = index.sessions(workspace)
    with_changes = [
        each.id for each in stored if history.steps(each.events) or history.unfinished_step(each.events)
    ]
    spared = {*with_changes[:1], *(each.id for each in stored[:1])}
    # Oldest first, and of those first the scripts' runs that changed nothing.
    order = sorted(stored, key=lambda each: (each.id in with_changes or each.typed_in, each.events[-1].time))
    expendable = [each.id for each in order if each.id not in spared]
    excess = max(len(stored) - limits.sessions, 0)
    await drop(state, expendable[:excess])
    rest = expendable[excess:]
    while rest and _size(state) > limits.size:
        count = len(rest) // 4 + 1
        await drop(state, rest[:count])
        del rest[:count]


async def drop(state: Path, session_ids: Iterable[str]) -> list[str]:
    """Deletes the sessions that no process has open, and returns their ids."""
    with ExitStack() as held:
        free = []
        for session_id in session_ids:
            with suppress(InUse):
                held.callback(os.close, hold(_log(state, session_id)))
                free.append(session_id)
        if free and (state / "checkpoints").exists():
            await drop_sessions(state / "checkpoints", free)
        for session_id in free:
            remove_tree(state / "scratch" / session_id)
            remove_tree(pictures_folder(_log(state, session_id)))
            mark_path(_log(state, session_id)).unlink(missing_ok=True)
            _log(state, session_id).unlink()
        if free:
            _clear_computed(0)
        if free and not _logs(state):
            for name in (
                "history",
                folders.CODE_INDEX,
                f"{folders.CODE_INDEX}-journal",
                renames.FILE,
                unreported.FILE,
            ):
                (state / name).unlink(missing_ok=True)
    return free


def session_ids(state: Path) -> list[str]:
    return [log.stem for log in _logs(state)]


def _clear_computed(older_than: float) -> None:
    """Saved model state spells out conversations, and does not say whose. The shared openings hold none."""
    for path in folders.computed_folder().glob("*"):
        if "-opening-" not in path.name and _age(path) >= older_than:
            path.unlink(missing_ok=True)


def _clear_scratch(state: Path, older_than: float) -> None:
    for scratch in state.glob("scratch/*"):
        if not (log := _log(state, scratch.name)).exists():
            remove_tree(scratch)
        elif _age(log) >= older_than:
            with suppress(InUse), open(hold(log)):
                remove_tree(scratch)


def _log(state: Path, session_id: str) -> Path:
    return state / "sessions" / f"{session_id}.jsonl"


def _logs(state: Path) -> list[Path]:
    return list(state.glob("sessions/*.jsonl"))


def _age(path: Path) -> float:
    """Another process may be sweeping too."""
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime
    return 0


def _size(state: Path) -> int:
    total = store_size(state / "checkpoints")
    for name in ("sessions", "scratch"):
        for parent, _, files in os.walk(state / name):
            with suppress(OSError):
                total += sum(os.lstat(os.path.join(parent, file)).st_size for file in files)
    return total
