"""Runs a session's tasks, and names how each one ended."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from apodex_cli.agent.asking import conforming, structured_answer
from apodex_cli.agent.briefing.orientation import news, survey
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.compaction import Compactor
from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.looking import read_kept
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.task import TaskSpec
from apodex_cli.app.outcome import Outcome
from apodex_cli.app.settings import Settings
from apodex_cli.session import history
from apodex_cli.session.events import Checked, CheckKind, Choice, Ended, Replied, Rewound, Task
from apodex_cli.session.failures import as_stop
from apodex_cli.session.session import Session
from apodex_cli.session.status import Status, Stop, Unverified, timed_out
from apodex_cli.strategies.episode import play
from apodex_cli.strategies.solo import work
from apodex_cli.strategies.table import STRATEGIES
from apodex_cli.tools.actions import actions_among
from apodex_cli.tools.build_output import ignored_output
from apodex_cli.tools.clipping import describe
from apodex_cli.tools.registry import ToolRegistry
from apodex_cli.tools.seen import Seen
from apodex_cli.tools.services import running_background
from apodex_cli.tools.view_image import VIEW_IMAGE
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.best_checkpoint import Checkpoint, best_seen, last_passing
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.claims.delivery import require_reviewed
from apodex_cli.verify.tampering import policy
from apodex_cli.verify.tampering.policy import Policy, Ruling
from inference.conversation import Model
from sandbox.errors import JailError


class Runner:
    def __init__(
        self,
        session: Session,
        workspace: Workspace,
        model: Model,
        tools: ToolRegistry,
        settings: Settings,
        advice: str = "",
    ) -> None:
        self.workspace = workspace
        if model.why_blind and tools.get(VIEW_IMAGE.name) is VIEW_IMAGE:
            del tools[VIEW_IMAGE.name]
        self.config = AgentConfig(
            model, tools, settings, settings.seed, settings.allow_net, partial(read_kept, workspace)
        )
        self.dialogue = Dialogue.with_tools(session.log, self.config)
        self._session = session
        self._settings = settings
        self._advice = advice
        self._compactor = Compactor(self.dialogue, workspace, self.config.summary_tokens)

    async def run(
        self,
        text: str,
        commands: Sequence[str],
        steering: list[str],
        *,
        planning: bool,
        timed: bool,
        choice: Choice | None = None,
    ) -> Outcome:
        settings, config, workspace = self._settings, self.config, self.workspace
        was_planning, planning = planning, planning and choice != "ask"
        workspace.read_only = planning or choice == "ask"
        budget = Budget(settings.max_turns, config.reply_tokens, settings.budget_tokens)
        agent = Agent(config, workspace, self.dialogue, budget, steering)
        self._compactor = agent.compactor
        demands = ((), ()) if workspace.read_only else (commands, settings.require)
        checks = Checks(*demands, workspace, self._policy(agent), config.check_chars, settings.timeout)
        task, passing = self._begin(Task.worded(text), planning, choice), None

        async def see_through() -> str:
            nonlocal passing
            try:
                return await self._work(agent, task, text, checks)
            except Exception as failure:
                if as_stop(failure).status is Status.BUDGET:
                    passing = await self._look_back(checks, task)
                raise

        outcome = await self._finish(task, see_through, settings.timeout if timed else None)
        workspace.read_only = was_planning
        best = (passing or best_seen(workspace.ledger, task.id)) if outcome.stop else None
        return replace(outcome, checks=checks.results, best=best)

    async def shell(self, command: str) -> Outcome:
        """The user's own command: jailed, checkpointed, and shown to the model. The answer is its output."""

        async def run() -> str:
            opening = (await self._introduced("")).opening
            result = await self.workspace.users_command(command)
            output = describe(result, self.workspace.command_timeout, self.dialogue.char_budget)
            self.dialogue.say(f"{opening}\n\n{prompt('user_ran', command=command, output=output)}".lstrip())
            return output

        return await self._finish(
            self._begin(f"!{command}", self.workspace.read_only), run, self._settings.timeout
        )

    async def check(self, commands: Sequence[str]) -> Sequence[Checked]:
        """Outside a task, where nobody is asked about changed tests."""
        ruling = Ruling.ACCEPTED if self._settings.accept_test_changes else Ruling.TRY_AGAIN
        checks = Checks(
            commands, self._settings.require, self.workspace, policy.always(ruling), self.config.check_chars
        )
        if checks.commands or checks.required:
            self._session.begin()
            async with running_background(self.workspace):
                await checks.run()
        return checks.results

    async def compact(self) -> None:
        self.dialogue.close_calls()
        await self._compactor.compact()

    def close(self) -> None:
        self.dialogue.close()

    def _begin(self, text: str, planning: bool, choice: Choice | None = None) -> Task:
        log = self._session.log
        self._session.begin()
        self.dialogue.close_calls()
        previous = history.last(log.events, Task)
        since = history.since(log.events, previous.id if previous else 0)
        if any(isinstance(event, Rewound) and event.by_user for event in since):
            self.workspace.seen = Seen()
        return log.append(Task(text=text, planning=planning, advice=self._advice, choice=choice))

    async def _finish(self, task: Task, work: Callable[[], Awaitable[str]], timeout: float | None) -> Outcome:
        """Cancelling ends the task as interrupted; it does not raise."""
        log = self._session.log
        stop: Stop | None = None
        answer = ""
        try:
            async with running_background(self.workspace):
                with _time_limit(timeout):
                    answer = await work()
        except (Exception, asyncio.CancelledError) as failure:
            stop = as_stop(failure)
            answer = stop.answer if isinstance(stop, Unverified) and not self._settings.output_schema else ""
        try:
            self.dialogue.close_calls()
        except OSError as failure:
            stop = as_stop(failure)
        log.append(Ended.of(stop))
        usage = history.usage(history.since(log.file.events, task.id))
        steps = [each for each in history.work_by_task(log.events)[-1].steps if each.kind != "check"]
        ignored: frozenset[str] = frozenset()
        # The task has ended, so nothing may keep its outcome from being told.
        with suppress(JailError, asyncio.CancelledError):
            ignored = await ignored_output(self.workspace, steps)
        changed = len(self._session.ledger.changes(steps)) - len(ignored)
        return Outcome(stop, answer, usage=usage, changed=changed, ignored=ignored)

    async def _work(self, agent: Agent, begun: Task, text: str, checks: Checks) -> str:
        await checks.run_commands()
        await agent.compactor.make_room()
        task, schema = await self._introduced(text), self._settings.output_schema
        if begun.planning:
            return await work(agent, replace(task, cites=False), checks)
        task = replace(task, choice=begun.choice, schema=schema)
        strategy = STRATEGIES["react" if begun.choice == "ask" else self._settings.mode]
        answer = await (play if actions_among(self.config.tools.values()) else strategy)(agent, task, checks)
        if not schema:
            return answer
        # The guided strategy may have held the answer to it already.
        with suppress(ValueError):
            if self.config.guided:
                return json.dumps(conforming(answer, schema), ensure_ascii=False)
        await agent.compactor.make_room()
        structured = await structured_answer(self.dialogue, agent.budget, schema)
        if self._settings.reviews:
            require_reviewed(structured, f"{answer}\n{text}\n{json.dumps(schema)}")
        return structured

    async def _introduced(self, text: str) -> TaskSpec:
        """The orientation goes in the first message, whether a task or a command writes it."""
        session, workspace, window = self._session, self.workspace, self.dialogue.window
        inputs = session.unannounced_inputs()
        project = None if history.context(session.log.events) else await survey(workspace, window, text)
        return TaskSpec(
            text,
            project.orientation() if project else await news(workspace, window, inputs),
            inputs,
            follow_up=session.opened.interactive and bool(history.last(session.log.events, Replied)),
            project=project,
            cites=self._settings.reviews and not self.config.guided,
        )

    def _policy(self, agent: Agent) -> Policy:
        if self._settings.accept_test_changes:
            return policy.always(Ruling.ACCEPTED)
        return (policy.ask_the_user if self._session.opened.interactive else policy.ask_the_model)(agent)

    async def _look_back(self, checks: Checks, task: Task) -> Checkpoint | None:
        """For a task that runs out: brings the checks up to date, and seeks a state that they pass in."""
        steps = history.steps(history.since(self._session.log.events, task.id))
        if self.config.guided or not checks.commands or not any(step.by_model for step in steps):
            return None
        await checks.run_commands()
        fails = any(check.kind is CheckKind.COMMAND for check in checks.failing)
        return await last_passing(self.workspace, checks, task.id) if fails else None


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    """Unlike `asyncio.timeout`, it cancels with the reason, which strategies and workers act on."""
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    timer = loop.call_later(seconds, task.cancel, timed_out(seconds)) if task and seconds else None
    try:
        yield
    except asyncio.CancelledError as cancelled:
        if task and timer and as_stop(cancelled).status is Status.BUDGET:
            task.uncancel()
        raise
    finally:
        if timer:
            timer.cancel()
