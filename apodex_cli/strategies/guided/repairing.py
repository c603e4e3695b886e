"""Searches for a patch that makes the checks pass. Each candidate is tried on throwaway files."""

import itertools
import math
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

from apodex_cli.code.excerpts import Excerpt
from apodex_cli.code.localisation import locate
from apodex_cli.code.test_runs import TestRun
from apodex_cli.session.events import Notice
from apodex_cli.strategies.guided import edits, fixes
from apodex_cli.strategies.guided.changing import CODE_CHARS
from apodex_cli.strategies.guided.completing import completed, loose_ends
from apodex_cli.strategies.guided.drafts import Draft, Miss
from apodex_cli.strategies.guided.finding import about, may_edit
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.patches import Patch, apply, summary
from apodex_cli.strategies.guided.voting import invents
from apodex_cli.verify.diagnosis import Diagnosis, examine, run_tests
from apodex_cli.verify.regressions import Regressions
from apodex_cli.verify.score import passing
from apodex_cli.verify.tampering.audit import trick_in
from sandbox.tasks import task_group

_LEAST_SECONDS, _SLOWER = 3, 3
_WORTH_A_FIRST_RUN, _AT_ONCE = 2, 2
_FOCUS, _FEEDBACK_EVERY, _FRESH_START_EVERY = 0.85, 3, 4
_MOST_TRIMS = 8
_ROUNDS_FOR_CULPRIT, _MENTION_WAIT = 4, 4
_COOLEST, _HOTTEST = 0.1, 0.4


@dataclass(frozen=True)
class _Workaround:
    found: tuple[Patch, TestRun]
    culprit: Excerpt
    last_round: int


class Repair:
    """`builds` says that the request describes a change, which the checks only judge."""

    def __init__(self, job: Job, diagnosis: Diagnosis, *, builds: bool) -> None:
        self.rounds = 0
        self.made: list[Patch] = []
        self._job = job
        self._workspace = job.agent.workspace
        self._builds = builds
        self._start_from(diagnosis)

    async def run(self, most_rounds: int) -> bool:
        """Returns whether the commands pass. A patch that mends a test and breaks none is made at once."""
        while (self.rounds < most_rounds or self._workaround) and (draft := await self._next_draft()):
            self.rounds += 1
            self._job.agent.budget.next_turn()
            heat = min(_COOLEST + 0.05 * self._since_progress, _HOTTEST)
            self._since_progress += 1
            replies = await self._job.sample(draft.question, draft.tokens, draft.regex, heat=heat)
            written = (patch for reply in replies for patch in draft.patches(reply))
            patches = [patch for patch in written if patch and not invents(self._job, patch)]
            if self._builds:
                patches = await self._with_loose_ends_tied(patches)
            if not (found := self._unless_workaround(await self._best_of(patches))):
                continue
            patch, run = found
            if not await apply(self._job, patch):
                return False
            self.made.append(patch)
            if not run.exit_code:
                return True
            was = self._diagnosis
            self._start_from(
                await examine(self._workspace, was.commands, was.seconds, run, self._job.request)
            )
        return False

    @property
    def answer(self) -> str:
        return "\n".join(map(summary, self.made))

    def _start_from(self, diagnosis: Diagnosis) -> None:
        self._diagnosis = diagnosis
        self._regressions = Regressions(self._workspace, diagnosis.commands)
        self._tried: set[object] = set()
        self._turns = Counter[Excerpt]()
        self._misses: list[Miss] = []
        self._meant: list[Excerpt] = []
        self._since_progress = 0
        self._workaround: _Workaround | None = None

    async def _with_loose_ends_tied(self, patches: Sequence[Patch]) -> list[Patch]:
        """Only for the one that gets furthest, since each end takes a round of its own."""
        loose = [patch for patch in patches if loose_ends(self._job, patch)]
        runs = {patch.essence: (patch, run) async for patch, run in self._tries(loose)}
        patch, run = max(runs.values(), key=lambda each: passing(each[1]), default=(None, None))
        if patch and run and run.passed - self._diagnosis.run.passed:
            whole, _ = await completed(self._job, patch)
            self._tried.discard(whole.essence)
            return [whole, *(each for each in patches if each not in loose)]
        self._tried -= runs.keys()
        return [*patches]

    def _unless_workaround(self, found: tuple[Patch, TestRun] | None) -> tuple[Patch, TestRun] | None:
        """A patch that passes by no longer calling a suspect has found the culprit, which is tried first."""
        held = self._workaround
        if found and not held:
            suspects = (part for _, part in self._diagnosis.fault.suspects if may_edit(self._job, part.path))
            if not self._builds and (part := next(filter(found[0].bypasses, suspects), None)):
                self._workaround = _Workaround(found, part, self.rounds + _ROUNDS_FOR_CULPRIT)
                return None
        if held and not (found and passing(found[1]) >= passing(held.found[1])):
            return held.found if self.rounds >= held.last_round else None
        return found

    async def _next_draft(self) -> Draft | None:
        """A near miss gets its feedback now and then. Each suspect gets rounds by its rank."""
        job, fault = self._job, self._diagnosis.fault
        suspects = [part for _, part in fault.suspects if may_edit(job, part.path)]
        if self._builds:
            return await self._next_change(suspects)
        if self._workaround:
            suspects = [self._workaround.culprit]
        # What has had a part of its fault mended is likely to hold the rest.
        mended = {name for patch in self.made for name in patch.names}
        suspects.sort(key=lambda part: part.name not in mended)
        is_due = self._since_progress % _FEEDBACK_EVERY == _FEEDBACK_EVERY - 1
        miss = self._misses.pop() if self._misses and is_due else None
        if not suspects:
            return None
        _, part = min(enumerate(suspects, 1), key=lambda each: self._wait(*each))
        if miss:
            part = next((each for each in suspects if each.name in miss.patch.names), part)
            way: fixes.Way = fixes.corrected_function
        else:
            way = next(itertools.islice(fixes.ways_to_fix(part, fault), self._turns[part], None))
            self._turns[part] += 1
        self._announce("fixes for", [part])
        return way(job, part, fault, miss)

    def _wait(self, rank: int, part: Excerpt) -> float:
        """The first suspect is right two times in three, but a fix is found in its first rounds or never."""
        # Lines that define nothing, such as a list of exports, are suspects for their names alone.
        is_mention = rank > 1 and not part.definition
        return math.pow(rank, _FOCUS) * (1 + self._turns[part]) * (_MENTION_WAIT if is_mention else 1)

    async def _next_change(self, suspects: Sequence[Excerpt]) -> Draft | None:
        """A change in several parts fails until its last is made, so it goes on from a near miss."""
        job, fault = self._job, self._diagnosis.fault
        miss = self._misses.pop() if self._misses and self._since_progress % _FRESH_START_EVERY else None
        self._misses.clear()
        self._meant = self._meant or await about(job, CODE_CHARS, editable=True)
        parts = [*self._meant]
        further = [*(part for _, part in miss.fault.suspects[:2]), *suspects] if miss else suspects
        parts += [
            part for part in further[:3] if may_edit(job, part.path) and not any(map(part.overlaps, parts))
        ]
        if not parts:
            return None
        self._announce("a change to", parts)
        moved = miss.patch.moved(parts) if miss else []
        ways = edits.ways_to_change(job, moved or parts)
        way = ways[(self.rounds % 3 == 2) % len(ways)]
        if not (miss and moved):
            return way(job, parts, fault, None)
        draft = way(job, moved, miss.fault, None)
        return replace(
            draft, patches=lambda reply: [miss.patch.then(each) for each in draft.patches(reply) if each]
        )

    def _announce(self, what: str, parts: Sequence[Excerpt]) -> None:
        if parts:
            self._job.agent.log.append(
                Notice(text=f"Trying {what} {', '.join(part.label for part in parts[:3])}.")
            )

    async def _best_of(self, patches: Sequence[Patch]) -> tuple[Patch, TestRun] | None:
        """The smallest that passes, or else the one that gets furthest."""
        better: list[tuple[Patch, TestRun]] = []
        async for patch, run in self._tries(patches):
            if self._is_better(run) and not (self._builds and run.exit_code):
                patch = await self._trimmed(patch, run)
                if await self._is_sound(patch):
                    if not run.exit_code:
                        return patch, run
                    better.append((patch, run))
            elif self._is_near(run):
                broke = bool(self._diagnosis.run.passed - run.passed) and bool(
                    run.passed - self._diagnosis.run.passed
                )
                self._note_miss(patch, run, broke=broke)
        return max(better, key=lambda each: passing(each[1]), default=None)

    async def _tries(self, patches: Sequence[Patch]) -> AsyncIterator[tuple[Patch, TestRun]]:
        """Of those that are new, the smallest first. The model rests meanwhile, so a few run at once."""
        new = {patch.essence: patch for patch in sorted(patches, key=lambda each: -each.size)}
        waiting = sorted(
            (new[key] for key in new.keys() - self._tried), key=lambda each: (each.size, each.diff)
        )
        for start in range(0, len(waiting), _AT_ONCE):
            async with task_group() as tasks:
                runs = [(patch, tasks.create_task(self._try(patch))) for patch in waiting[start:][:_AT_ONCE]]
            for patch, run in runs:
                self._tried.add(patch.essence)
                yield patch, run.result()

    async def _try(self, patch: Patch) -> TestRun:
        """Where the whole run is slow, the failing tests run first."""
        was = self._diagnosis
        seconds, failing = _LEAST_SECONDS + _SLOWER * was.seconds, {each.test for each in was.run.failures}
        swaps = patch.swaps(self._workspace.code)
        if was.seconds > _WORTH_A_FIRST_RUN and was.run.passed:
            first = await run_tests(self._workspace, was.commands, swaps, seconds, only=failing)
            if failing.isdisjoint(first.passed) or first.passed - failing:
                return first
        return await run_tests(self._workspace, was.commands, swaps, seconds)

    def _is_better(self, run: TestRun) -> bool:
        before = self._diagnosis.run
        return run.passed >= before.passed and (not run.exit_code or passing(run) > passing(before))

    def _is_near(self, run: TestRun) -> bool:
        """It mends a test and breaks another, or the failure has moved on."""
        before = self._diagnosis.run
        if run.passed - before.passed:
            return True
        if not (run.passed >= before.passed and run.failures and before.failures):
            return self._builds and run.output != before.output
        now, then = run.failures[0], before.failures[0]
        return [*now.frames[:1]] > [*then.frames[:1]] or (self._builds and now.message != then.message)

    def _note_miss(self, patch: Patch, run: TestRun, *, broke: bool) -> None:
        lost = [each for each in run.failures if each.test in self._diagnosis.run.passed]
        fault = locate(self._workspace.code, replace(run, failures=lost or run.failures))
        miss = Miss(patch, fault, broke, passing(run))
        self._misses.append(miss)
        self._misses.sort(
            key=lambda each: (
                each.broke and not self._builds,
                each.passing,
                self._builds and len(each.patch.hunks),
            )
        )

    async def _trimmed(self, patch: Patch, run: TestRun) -> Patch:
        """Without what the tests do not need. A change that was asked for may go beyond them."""
        trims = 0
        while not self._builds:
            for smaller in patch.smaller():
                if (trims := trims + 1) > _MOST_TRIMS:
                    return patch
                again = await self._try(smaller)
                if (
                    again.passed >= run.passed
                    and passing(again) >= passing(run)
                    and (run.exit_code or not again.exit_code)
                ):
                    patch = smaller
                    break
            else:
                break
        return patch

    async def _is_sound(self, patch: Patch) -> bool:
        """Not fitted to the tests, and nothing else that was right has changed."""
        if await trick_in(self._workspace, self._diagnosis.commands, patch.revisions):
            return False
        swaps = patch.swaps(self._workspace.code)
        if not self._builds and (broken := await self._regressions.broken_by(swaps, patch.names)):
            self._note_miss(patch, broken, broke=True)
            return False
        return True
