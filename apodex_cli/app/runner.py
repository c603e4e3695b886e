"""Runs a session's tasks, alone or with a team, and names how each one ended."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing

from apodex_cli.agent.answer import structured_answer
from apodex_cli.agent.briefing.briefing import TaskSpec
from apodex_cli.agent.briefing.orientation import Survey, news, survey
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.loop import Loop
from apodex_cli.agent.prompting import prompt
from apodex_cli.app.outcome import Outcome
from apodex_cli.session import history
from apodex_cli.session.events import Ended, Replied, Rewound, Task
from apodex_cli.session.failures import as_stop
from apodex_cli.session.session import Session
from apodex_cli.session.status import Stop, timed_out
from apodex_cli.strategies.actor import Actor, AgentConfig
from apodex_cli.strategies.team.handover import Handover
from apodex_cli.strategies.team.team import Team
from apodex_cli.tools.clipping import describe
from apodex_cli.tools.seen import Seen
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.claims.delivery import Refuted, reviewed_answer
from apodex_cli.verify.claims.review import Review


class Runner:
    def __init__(self, session: Session, workspace: Workspace, config: AgentConfig, advice: str = "") -> None:
        self.workspace = workspace
        self._session = session
        self._config = config
        self._settings = config.settings
        self._advice = advice
        self._actor = Actor(workspace, config)
        self.dialogue = self._actor.dialogue
        self._clock: asyncio.Timeout | None = None

    async def run(
        self, task: str, commands: Sequence[str], steering: list[str], *, planning: bool, timed: bool
    ) -> Outcome:
        self.workspace.read_only = planning
        demands = ((), ()) if planning else (commands, self._settings.require)
        checks = Checks(*demands, self.workspace, self._settings.timeout)
        return await self._task(
            Task.worded(task), checks, lambda: self._work(task, checks, steering), timed=timed
        )

    async def shell(self, command: str) -> Outcome:
        """The user's own command: jailed, checkpointed, and shown to the model. The answer is its output."""

        async def run() -> str:
            opening = await self._opening()
            result = await self.workspace.users_command(command)
            output = describe(result, self.workspace.command_timeout, self.dialogue.char_budget)
            self.dialogue.say(f"{opening}\n\n{prompt('user_ran', command=command, output=output)}".lstrip())
            return output

        return await self._task(f"!{command}", Checks((), (), self.workspace), run)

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
            self.workspace.seen = Seen()
        started = log.append(Task(text=text, planning=self.workspace.read_only, advice=self._advice))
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
        settings, actor, workspace = self._settings, self._actor, self.workspace
        budget = Budget(settings.max_turns, settings.max_tokens, settings.budget_tokens)
        await checks.run_commands()
        await actor.compactor.make_room()
        follow_up = self._session.opened.interactive and history.last(self.dialogue.log.events, Replied)
        reviewed = settings.reviews and not workspace.read_only
        in_team = settings.mode == "agent_team" and not workspace.read_only
        project = await survey(workspace, self.dialogue.window) if in_team else None
        order = TaskSpec(
            task,
            await self._opening(project),
            self._session.unannounced_inputs(),
            follow_up=bool(follow_up),
            cites=reviewed and not self._config.small,
        )
        with closing(Review(workspace, self._config, budget)) as review:
            handover = None
            if project:
                team = Team(actor, self._config, checks, budget, review if reviewed else None, project)
                handover = await team.work(order, steering, self._explain)
            if handover:
                await checks.run_commands()
                order = handover.last_part(order)
            loop = await actor.begin(order, checks, budget, steering)
            answer = await self._conclude(handover, loop) if handover else await loop.work()
            if reviewed:
                doubts = handover.doubts if handover else ()
                answer = await reviewed_answer(answer, review, loop, checks.required, doubts)
        if settings.output_schema and not workspace.read_only:
            await actor.compactor.make_room()
            return await structured_answer(self.dialogue, budget, settings.output_schema)
        return answer

    async def _conclude(self, handover: Handover, loop: Loop) -> str:
        # Given the floor when nothing is left, a small model would do it all again.
        ready = await handover.conclusion() if self._config.small else None
        answer = ready or await loop.work()
        handover.require_no_open_task()
        return answer

    async def _opening(self, project: Survey | None = None) -> str:
        """The orientation goes in the first message, whether a task or a command writes it."""
        if history.context(self.dialogue.log.events):
            return await news(self.workspace, self.dialogue.window, self._session.unannounced_inputs())
        return (project or await survey(self.workspace, self.dialogue.window)).orientation()
