"""Runs a session's tasks, alone or with a team, and names how each one ended."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing

from apodex_cli.agent.actor import Actor, Outfit
from apodex_cli.agent.briefing.briefing import Order
from apodex_cli.agent.briefing.orientation import Survey, news, survey
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.checks.checks import Checks
from apodex_cli.agent.conversation.answer import structured_answer
from apodex_cli.agent.loop import Loop
from apodex_cli.agent.outcome import Outcome
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.review.delivery import Refuted, reviewed_answer
from apodex_cli.agent.review.review import Review
from apodex_cli.agent.team.handover import Handover
from apodex_cli.agent.team.team import Team
from apodex_cli.failures import as_stop
from apodex_cli.session import history
from apodex_cli.session.events import Ended, Replied, Rewound, Task
from apodex_cli.session.session import Session
from apodex_cli.status import Stop, timed_out
from apodex_cli.tools.clipping import describe
from apodex_cli.tools.seen import Seen
from apodex_cli.tools.workbench import Workbench


class Runner:
    def __init__(self, session: Session, bench: Workbench, outfit: Outfit, advice: str = "") -> None:
        self.bench = bench
        self._session = session
        self._outfit = outfit
        self._settings = outfit.settings
        self._advice = advice
        self._actor = Actor(bench, outfit)
        self.dialogue = self._actor.dialogue
        self._clock: asyncio.Timeout | None = None

    async def run(
        self, task: str, commands: Sequence[str], steering: list[str], *, planning: bool, timed: bool
    ) -> Outcome:
        self.bench.read_only = planning
        demands = ((), ()) if planning else (commands, self._settings.require)
        checks = Checks(*demands, self.bench, self._settings.timeout)
        return await self._task(
            Task.worded(task), checks, lambda: self._work(task, checks, steering), timed=timed
        )

    async def shell(self, command: str) -> Outcome:
        """The user's own command: jailed, checkpointed, and shown to the model. The answer is its output."""

        async def run() -> str:
            opening = await self._opening()
            result = await self.bench.users_command(command)
            output = describe(result, self.bench.command_timeout, self.dialogue.room)
            self.dialogue.say(f"{opening}\n\n{prompt('user_ran', command=command, output=output)}".lstrip())
            return output

        return await self._task(f"!{command}", Checks((), (), self.bench), run)

    async def compact(self) -> None:
        self.dialogue.close_calls()
        await self._actor.compactor.compact()

    def close(self) -> None:
        self.dialogue.close()

    async def _task(
        self, text: str, checks: Checks, work: Callable[[], Awaitable[str]], *, timed: bool = True
    ) -> Outcome:
        """Cancelling ends the task as interrupted; it does not raise."""
        settings, log = self._settings, self._session.log
        self._session.begin()
        self.dialogue.close_calls()
        previous = history.last(log.events, Task)
        since = history.since(log.events, previous.id if previous else 0)
        if any(isinstance(event, Rewound) and event.by_user for event in since):
            self.bench.seen = Seen()
        started = log.append(Task(text=text, planning=self.bench.read_only, advice=self._advice))
        stop: Stop | None = None
        answer = ""
        try:
            async with asyncio.timeout(settings.timeout if timed else None) as self._clock:
                answer = await work()
        except Refuted as refuted:
            stop, answer = refuted, "" if settings.output_schema else refuted.answer
        except (Exception, asyncio.CancelledError) as failure:
            stop = self._explain(failure)
        try:
            await self._actor.end(stop)
        except (Exception, asyncio.CancelledError) as failure:
            stop = as_stop(failure)
        log.append(Ended.of(stop))
        usage = history.usage(history.since(log.file.events, started.id))
        steps = [each for each in history.work_by_task(log.events)[-1].steps if each.kind != "check"]
        return Outcome(stop, answer, checks.results, usage, len(self._session.ledger.changes(steps)))

    def _explain(self, failure: BaseException) -> Stop:
        if self._settings.timeout and self._clock and self._clock.expired():
            return timed_out(self._settings.timeout)
        return as_stop(failure)

    async def _work(self, task: str, checks: Checks, steering: list[str]) -> str:
        settings, actor, bench = self._settings, self._actor, self.bench
        budget = Budget(settings.max_turns, settings.max_tokens, settings.budget_tokens)
        await checks.run_commands()
        await actor.compactor.make_room()
        follow_up = self._session.opened.interactive and history.last(self.dialogue.log.events, Replied)
        reviewed = settings.reviews and not bench.read_only
        in_team = settings.mode == "agent_team" and not bench.read_only
        project = await survey(bench, self.dialogue.window) if in_team else None
        order = Order(
            task,
            await self._opening(project),
            self._session.unannounced_inputs(),
            follow_up=bool(follow_up),
            cites=reviewed and not self._outfit.small,
        )
        with closing(Review(bench, self._outfit, budget)) as review:
            handover = None
            if project:
                team = Team(actor, self._outfit, checks, budget, review if reviewed else None, project)
                handover = await team.work(order, steering, self._explain)
            if handover:
                await checks.run_commands()
                order = handover.last_part(order)
            loop = await actor.begin(order, checks, budget, steering)
            answer = await self._conclude(handover, loop) if handover else await loop.work()
            if reviewed:
                doubts = handover.doubts if handover else ()
                answer = await reviewed_answer(answer, review, loop, checks.required, doubts)
        if settings.output_schema and not bench.read_only:
            await actor.compactor.make_room()
            return await structured_answer(self.dialogue, budget, settings.output_schema)
        return answer

    async def _conclude(self, handover: Handover, loop: Loop) -> str:
        # Given the floor when nothing is left, a small model would do it all again.
        ready = await handover.conclusion() if self._outfit.small else None
        answer = ready or await loop.work()
        handover.require_no_open_task()
        return answer

    async def _opening(self, project: Survey | None = None) -> str:
        """The orientation goes in the first message, whether a task or a command writes it."""
        if history.context(self.dialogue.log.events):
            return await news(self.bench, self.dialogue.window, self._session.unannounced_inputs())
        return (project or await survey(self.bench, self.dialogue.window)).orientation()
