"""Ties the log to the checkpoints: each change to files is a step between two snapshots."""

import copy
import os
import threading
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from apodex_cli.session import folders, history, uncaptured
from apodex_cli.session.events import MAIN, StepKind, Stepped, Stepping, Task
from apodex_cli.session.log import Log
from apodex_cli.session.versions import Versions
from checkpoints.roots import Roots
from checkpoints.steps import Step
from checkpoints.store import Change, Checkpoints, RevertPlan, Snapshot
from sandbox.files import DRAFT_PREFIX
from sandbox.hostpaths import holds_newer
from sandbox.ignored import IGNORE_FILE, ignore_files
from sandbox.repository import find_repository

_PULSE_SECONDS = 0.1
_USERS = "The user's changes"


def _store(workspace: Path) -> Path:
    return folders.workspace_state(workspace) / "checkpoints"


def open_checkpoints(workspace: Path, session_id: str, outputs: Path) -> Checkpoints:
    return Checkpoints(
        _store(workspace),
        session=session_id,
        roots={"workspace": workspace, "outputs": outputs},
    )


@dataclass
class OpenStep:
    """A step from the taking of the lock. The files may change only once it has begun."""

    kind: StepKind
    label: str
    own: dict[str, str]
    """The artifacts, with their fingerprints. The agent may write them, although they are frozen."""
    begun: tuple[Stepping, Snapshot] | None = None
    hidden: Set[PurePosixPath] = frozenset()
    foreign: Callable[[], list[str]] = list
    """Gives those of a staged command's paths whose change is not the command's."""


@dataclass
class _Meanwhile:
    """What may change files between steps. All agents' ledgers share it."""

    ledger: "Ledger"
    """The one that records such changes."""
    writers: Callable[[], Sequence[str]] = tuple
    latest: Snapshot | None = None


class Ledger:
    def __init__(self, log: Log, checkpoints: Checkpoints, roots: Mapping[str, Path]) -> None:
        self.log = log
        self._roots = roots
        self.checkpoints = checkpoints
        self._disowned: set[tuple[str, str]] = set()
        self._meanwhile = _Meanwhile(self)
        top = find_repository(roots["workspace"]).top
        self._ignore_files = ignore_files(roots["workspace"], top, [top])

    def kept_by(self, log: Log) -> "Ledger":
        """For another agent: the same checkpoints and the same lock, but only that agent's steps."""
        twin = copy.copy(self)
        twin.log = log
        return twin

    def mind(self, writers: Callable[[], Sequence[str]]) -> None:
        """`writers` gives the background commands that have run since it was last asked.

        What changes between steps while there are any becomes a step too, and is not taken for the user's.
        """
        self._meanwhile.writers = writers

    @asynccontextmanager
    async def step(self, kind: StepKind, label: str) -> AsyncIterator[OpenStep]:
        """The body may `begin` the step, and then change files."""
        async with self._locked():
            steps = history.steps(self.log.file.view(MAIN))
            own = {path: found for each in steps for path, found in each.artifacts.items()}
            step = OpenStep(kind, label, dict(own.items() - self._disowned))
            try:
                with self._pulsing():
                    yield step
            finally:
                if step.begun:
                    self._close(step.begun[0], step)

    def look(self, paths: Sequence[str] | None) -> Snapshot:
        """Within a step: a snapshot that is up to date for these paths, and for all at a task's first."""
        latest = next(
            (each for each in reversed(self.log.file.events) if isinstance(each, Task | Stepped)), None
        )
        return self._catch_up(only=paths if isinstance(latest, Stepped) else None)

    def begin(self, step: OpenStep, paths: Sequence[str] | None) -> Snapshot:
        """Only `paths` will change, if they are known. Nothing may if this fails."""
        # A staged command has had its look, and may have used the reserve.
        is_staged = paths is not None and step.kind != "edit"
        before = self._catch_up(reserve=False, only=paths) if is_staged else self.look(paths)
        if paths is None:
            step.hidden = self._hidden()
        elif is_staged:
            paths = uncaptured.folded(paths, before)
        # A fingerprint costs a walk, so only those are compared that the step can change.
        reached = step.own.keys() if paths is None else uncaptured.touched(Step("", "", tuple(paths)), before)
        doubted = {path: step.own[path] for path in step.own.keys() & reached}
        for path in doubted.keys() - self.checkpoints.artifacts.untouched(doubted):
            self._disowned.add((path, step.own.pop(path)))
        started = Stepping(
            kind=step.kind, label=step.label, before=before.id, paths=None if paths is None else tuple(paths)
        )
        step.begun = self.log.append(started), before
        return before

    def changes(self, steps: Iterable[Stepped]) -> list[Change]:
        """What the steps changed, taken together."""
        return self.checkpoints.changes([each.step for each in steps])

    def diff(self, steps: Sequence[Stepped]) -> str:
        """For reading: what the steps changed in both folders."""
        patches = (
            self.checkpoints.patch([each.step for each in steps], root=root)
            for root in ("workspace", "outputs")
        )
        return b"".join(patches).decode(errors="replace")

    async def now(self) -> str:
        """The checkpoint that the files are at."""
        return (await self.snapshot()).id

    async def snapshot(self) -> Snapshot:
        async with self._locked():
            return self._catch_up(reserve=False)

    def versions(self, now: Snapshot) -> Versions:
        return Versions(_store(self._roots["workspace"]), self._roots, now.id)

    async def recover(self) -> None:
        """Closes a step that a crash left open."""
        async with self._locked():
            pass

    async def plan_revert(self, steps: Sequence[Stepped], keep: Collection[str] = ()) -> RevertPlan:
        async with self._locked():
            return self.checkpoints.plan_revert([each.step for each in steps], keep=keep)

    async def revert(self, kind: StepKind, label: str, steps: Sequence[Stepped], plan: RevertPlan) -> Stepped:
        async with self._locked():
            started = self.log.append(
                Stepping(
                    kind=kind,
                    label=label,
                    before=self._catch_up(reserve=False).id,
                    paths=tuple(entry.path + "/" * (entry.path in plan.moves) for entry in plan.entries),
                    undoes=tuple(each.id for each in steps),
                    keep=tuple(sorted(plan.keep)),
                )
            )
            try:
                self.checkpoints.revert(plan)
            finally:
                ended = self._close(started)
            return ended

    def _catch_up(self, *, reserve: bool = True, only: Sequence[str] | None = None) -> Snapshot:
        """A snapshot of what has changed outside any step."""
        meanwhile = self._meanwhile
        before, writers = meanwhile.latest, meanwhile.writers()
        if not (before and writers):
            meanwhile.latest = self.checkpoints.snapshot(_USERS, reserve=reserve, only=only)
            return meanwhile.latest
        # A label may be run again to see what it does, and this one must do nothing.
        label = f"# in the background: {' '.join('; '.join(writers).split())}"
        meanwhile.latest = now = self.checkpoints.snapshot(f"command: {label}", reserve=reserve)
        if now.id != before.id and self.checkpoints.changes([Step(before.id, now.id, None)]):
            ledger = meanwhile.ledger
            started = ledger.log.append(Stepping(kind="command", label=label, before=before.id, paths=None))
            ledger._close(started, OpenStep("command", label, {}, (started, before), self._hidden()))
        return meanwhile.latest

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        async with self.checkpoints.lock():
            if started := history.unfinished_step(self.log.events):
                self._close(started, cut_at=self.log.path.stat().st_mtime + 3 * _PULSE_SECONDS)
            yield

    @contextmanager
    def _pulsing(self) -> Iterator[None]:
        """After a crash, the log's time tells the step's changes from those that the user made later."""
        ended = threading.Event()

        def pulse() -> None:
            while not ended.wait(_PULSE_SECONDS):
                with suppress(OSError):
                    os.utime(self.log.path)

        threading.Thread(target=pulse, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _hidden(self) -> set[PurePosixPath]:
        workspace = self._roots["workspace"]
        paths = [workspace / IGNORE_FILE, *(path for file in self._ignore_files for path in file.paths())]
        return {
            PurePosixPath("/workspace", path.relative_to(workspace))
            for path in paths
            if workspace in path.parents and os.path.exists(path) and not path.is_symlink()
        }

    def _close(self, started: Stepping, step: OpenStep | None = None, cut_at: float | None = None) -> Stepped:
        author = "" if started.agent == MAIN else f"{started.agent}: "
        closing = self.checkpoints.snapshot(
            f"{author}{started.kind}: {started.label}", reserve=False, only=started.paths if step else None
        )
        self._meanwhile.latest = closing
        after, hidden = closing.id, step.hidden if step else frozenset()
        foreign = tuple(sorted({*step.foreign()})) if step else ()
        ended = Stepped(**started.model_dump(exclude={"type", "parent"}), after=after, out_of_reach=foreign)
        if cut_at is not None and ended.undoes:
            own = self.checkpoints.reverted_paths(ended.step, self._undone_by(ended), ended.keep)
            ended = ended.model_copy(update={"paths": own})
        paths = tuple(change.path for change in self.changes([ended]))
        if hidden and (
            users := hidden & {each for path in map(PurePosixPath, paths) for each in (path, *path.parents)}
        ):
            ended = ended.model_copy(update={"out_of_reach": tuple(sorted(map(str, users)))})
            paths = tuple(change.path for change in self.changes([ended]))
        if cut_at is not None and not ended.undoes:
            everything = (
                change.path for change in self.checkpoints.changes([Step(started.before, after, None)])
            )
            drafts = (path for path in everything if f"/{DRAFT_PREFIX}" in path)
            paths = tuple(sorted({*drafts, *(path for path in paths if self._changed_at(path) <= cut_at)}))
            ended = ended.model_copy(update={"paths": paths})
        if step:
            ended = self._with_uncaptured(ended, step, closing)
        return self.log.append(
            ended.model_copy(update={"changed": len(paths), "partial": self._is_partial(ended)})
        )

    def _with_uncaptured(self, ended: Stepped, step: OpenStep, after: Snapshot) -> Stepped:
        assert step.begun
        (started, before), artifacts = step.begun, self.checkpoints.artifacts
        if ended.paths is None:
            host, moment = Roots(self._roots).host, int(started.time * 1e9)
            changed = {path for path in (*before.caches, *step.own) if holds_newer(host(path), moment)}
            own: set[str] = set()
        else:
            changed = uncaptured.touched(ended.step, before).difference(ended.out_of_reach)
            own = changed.intersection(step.own)
            # Something without a checkpoint may only have been moved, and a revert would then remove it.
            stayed = own.intersection(after.frozen)
            if step.kind == "command" and stayed >= changed.intersection(before.frozen):
                own |= {*uncaptured.new_artifacts({*self.checkpoints.made(ended.step)}, after)}
        fingerprints = {path: artifacts.fingerprint(path) for path in sorted(own)}
        return ended.model_copy(update={"uncaptured": tuple(sorted(changed)), "artifacts": fingerprints})

    def rewrote(self, path: str) -> bool:
        """Whether one of the agent's steps last wrote a file. No snapshot shows it if no byte differs."""
        if not path.startswith(tuple(f"/{root}/" for root in self._roots)):
            return False
        moment, started = self._changed_at(path), 0.0
        others = (event for event in self.log.events if event.agent != self.log.agent)
        for event in (*history.branch(self.log.events), *others):
            if isinstance(event, Stepping):
                started = event.time
            elif isinstance(event, Stepped) and event.by_model and started <= moment <= event.time:
                return event.paths is None or path in event.paths or event.step.covers(path)
        return False

    def _changed_at(self, path: str) -> float:
        """A deletion has no time. It counts as the step's, since undoing it loses nothing."""
        _, root, relative = path.split("/", 2)
        try:
            return (self._roots[root] / relative).lstat().st_ctime
        except OSError:
            return 0

    def _undone_by(self, ended: Stepped) -> list[Step]:
        return [each.step for each in history.steps(self.log.events) if each.id in ended.undoes]

    def _is_partial(self, ended: Stepped) -> bool:
        if not ended.undoes:
            return False
        rest = self.checkpoints.plan_revert([*self._undone_by(ended), ended.step], keep=ended.keep)
        return any(entry.action != "uncaptured" for entry in rest.entries)
