"""Runs a session's tasks: puts the loop and its policies together, and names how each task ended."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from apodex_cli.agent.briefing import briefing
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.checks import Checks
from apodex_cli.agent.coach import Coach
from apodex_cli.agent.compaction import Compactor
from apodex_cli.agent.computing import computation
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.leads import Leads
from apodex_cli.agent.loop import Loop
from apodex_cli.agent.orientation import news, orientation
from apodex_cli.agent.outcome import Outcome
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.search import Search
from apodex_cli.agent.tactics import Style
from apodex_cli.failures import as_stop
from apodex_cli.session import history
from apodex_cli.session.events import Ended, Replied, Rewound, Task
from apodex_cli.session.session import Session
from apodex_cli.settings import Settings
from apodex_cli.status import Status, Stop
from apodex_cli.tools.clipping import describe
from apodex_cli.tools.seen import Seen
from apodex_cli.tools.tool import Tool
from apodex_cli.tools.workbench import Workbench
from inference.conversation import Model, Usage

_SMALL_MODEL = 4e9
_ATTEMPTS, _QUICK_ATTEMPTS = 12, 24


class Runner:
    def __init__(
        self,
        session: Session,
        bench: Workbench,
        model: Model,
        tools: Sequence[type[Tool]],
        settings: Settings,
    ) -> None:
        self.bench = bench
        self._session = session
        self._tools = tools
        self._settings = settings
        small = model.parameters is not None and model.parameters < _SMALL_MODEL
        restarts = small if settings.restarts is None else settings.restarts
        self._search: Search | None = None
        self._style = Style(
            settings.attempts or (_QUICK_ATTEMPTS if restarts else _ATTEMPTS),
            restarts=restarts,
            seed=settings.seed,
            thinking_tokens=settings.thinking_tokens,
        )
        system = prompt("system", network=settings.allow_net)
        self.dialogue = Dialogue(
            session.log, model, system, [tool.spec() for tool in tools], settings.thinking
        )
        self._compactor = Compactor(self.dialogue, bench, self._orientation)

    async def run(
        self, task: str, commands: Sequence[str], steering: list[str], *, planning: bool, timed: bool
    ) -> Outcome:
        self.bench.read_only = planning
        demands = ((), ()) if planning else (commands, self._settings.require)
        checks = Checks(*demands, self.bench, self._settings.timeout)
        return await self._task(task, checks, lambda: self._work(task, checks, steering), timed=timed)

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
        await self._compactor.compact()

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
        since = log.events[previous.id if previous else 0 :]
        if any(isinstance(event, Rewound) and event.by_user for event in since):
            self.bench.seen = Seen()
        started = log.append(Task(text=text, planning=self.bench.read_only))
        stop, answer, self._search = None, "", None
        try:
            async with asyncio.timeout(settings.timeout if timed else None):
                answer = await work()
        except TimeoutError:
            stop = Stop(Status.BUDGET, f"Stopped after {settings.timeout:g} seconds (--timeout).")
        except (Exception, asyncio.CancelledError) as failure:
            stop = as_stop(failure)
        self.dialogue.close_calls()
        if stop and stop.status in (Status.BUDGET, Status.UNVERIFIED):
            stop = await self._settle() or stop
        log.append(Ended(status=stop.status if stop else Status.DONE, error=str(stop) if stop else None))
        usage = sum(
            (event.usage for event in log.events[started.id :] if isinstance(event, Replied)), Usage()
        )
        steps = [each.step for each in history.work_by_task(log.events)[-1].steps if each.kind != "check"]
        return Outcome(
            stop, answer, checks.results, usage, len(self._session.ledger.checkpoints.changes(steps))
        )

    async def _settle(self) -> Stop | None:
        try:
            if self._search:
                await self._search.settle()
        except (Exception, asyncio.CancelledError) as failure:
            return as_stop(failure)
        return None

    async def _work(self, task: str, checks: Checks, steering: list[str]) -> str:
        settings, dialogue, bench = self._settings, self.dialogue, self.bench
        await checks.run_commands()
        await self._compactor.make_room()
        # At the prompt, a later message may be a question, which must be free to get an answer.
        follow_up = self._session.opened.interactive and history.last(dialogue.log.events, Replied)
        confirm = (lambda: bench.ask_to_go_on(checks.failing[0].command)) if follow_up else None
        dialogue.say(
            await briefing(
                task,
                bench,
                checks,
                await self._opening(),
                self._session.unannounced_inputs(),
                dialogue.room,
                insist=bool(checks.failing) and not follow_up,
            )
        )
        strict = self._style.restarts and not bench.read_only
        job = await computation(task, checks.required, bench) if strict and not follow_up else None
        if job:
            await checks.run()
        self._search = Search(dialogue, bench, checks, self._style, task, job, network=settings.allow_net)
        coach = Coach(dialogue, checks, self._search, Leads(bench), confirm, task=task, strict=strict)
        budget = Budget(settings.max_turns, settings.max_tokens, settings.budget_tokens)
        answer = await Loop(dialogue, bench, self._tools, coach, budget, self._compactor, steering).work()
        if settings.output_schema and not bench.read_only:
            # jsonschema is slow to import, and few runs need it.
            from apodex_cli.agent.answer import structured_answer

            await self._compactor.make_room()
            return await structured_answer(dialogue, budget, settings.output_schema)
        return answer

    async def _opening(self) -> str:
        """The orientation goes in the first message, whether a task or a command writes it."""
        if history.context(self.dialogue.log.events):
            return await news(self.bench, self.dialogue.window, self._session.unannounced_inputs())
        return await self._orientation()

    async def _orientation(self) -> str:
        return await orientation(self.bench, self.dialogue.window)
