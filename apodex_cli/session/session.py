"""An open session: its log, its checkpoints and its folders."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from apodex_cli.session import folders, gaps, history, index, renames, unreported
from apodex_cli.session.events import Opened, Started
from apodex_cli.session.folders import default_outputs
from apodex_cli.session.ledger import Ledger, open_checkpoints
from apodex_cli.session.log import Listener, Log, LogFile
from apodex_cli.session.status import UsageError
from checkpoints.retention import missing_checkpoints
from sandbox.throwaway import remove_tree


class Session:
    def __init__(
        self, session_id: str, workspace: Path, opened: Opened, listener: Listener, *, writes: bool = True
    ) -> None:
        self.id = session_id
        self.workspace = workspace
        self.opened = opened
        self.outputs = Path(opened.outputs)
        self.scratch = folders.scratch_folder(workspace, session_id)
        self.owns_outputs = self.outputs == default_outputs(workspace, session_id)
        """Whether that is the default folder, which goes when the session closes, if it is empty."""
        if self.owns_outputs and self.outputs.resolve() != self.outputs:
            raise UsageError(f"{workspace / '.apodex'} holds a symbolic link. Remove it, or give --outputs.")
        checkpoints = open_checkpoints(workspace, session_id, self.outputs)
        self.log = Log(LogFile(index.log_path(workspace, session_id), listener, writes=writes))
        self._writes = writes
        self.ledger = Ledger(self.log, checkpoints, {"workspace": workspace, "outputs": self.outputs})
        self._recorded: Opened | None = None
        self.forget_lost_steps()
        if writes:
            renames.record_workspace(workspace)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.log.events:
            remove_tree(self.scratch)
            self.log.path.unlink()
        self.log.file.close()
        if self.owns_outputs and self._writes:
            self._remove_empty_outputs()

    def make_outputs(self) -> None:
        self.outputs.mkdir(parents=True, exist_ok=True)
        if self.owns_outputs:
            with suppress(FileExistsError), (self.outputs.parent / ".gitignore").open("x") as ignore:
                ignore.write("*\n")

    def begin(self) -> None:
        """Called before each task. A session that is never given one leaves nothing behind."""
        self.make_outputs()
        self.forget_lost_steps()
        unreported.clear(self.workspace)
        if not self.log.events:
            self.log.append(Started(session_id=self.id, workspace=str(self.workspace)))
        if self._recorded != self.opened:
            self.log.append(self.opened)
            self._recorded = self.opened

    def forget_lost_steps(self) -> None:
        """A step whose checkpoints are gone becomes a gap, so that it stands in the way of no later one."""
        events = self.log.file.events
        named = {checkpoint for event in events for checkpoint in gaps.checkpoints_of(event)}
        if named and (lost := missing_checkpoints(folders.store_folder(self.workspace), named)):
            self.log.file.replace(gaps.without_lost_steps(events, lost))

    def unannounced_inputs(self) -> list[str]:
        told = [turn.text for turn in history.context(self.log.events)]
        paths = (f"/inputs/{Path(each).name}" for each in self.opened.inputs)
        return [path for path in paths if not any(path in text for text in told)]

    def deliverables(self) -> Sequence[Path]:
        """The host paths of what this session wrote to /outputs."""
        changes = self.ledger.changes(history.steps(self.log.events))
        names = [
            change.path.removeprefix("/outputs/") for change in changes if change.path.startswith("/outputs/")
        ]
        return [self.outputs / name for name in names if (self.outputs / name).is_file()]

    def _remove_empty_outputs(self) -> None:
        with suppress(OSError):
            self.outputs.rmdir()
            (self.outputs.parent / ".gitignore").unlink(missing_ok=True)
            for folder in self.outputs.parents[:3]:
                os.rmdir(folder)
