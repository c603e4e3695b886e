"""One agent, alone or in a team: puts the loop and its policies together."""

from collections.abc import Sequence
from dataclasses import dataclass

from apodex_cli.agent.briefing.briefing import TaskSpec, briefing
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.compaction import Compactor
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.loop import Loop
from apodex_cli.agent.prompting import prompt
from apodex_cli.app.settings import Settings
from apodex_cli.session.log import Log
from apodex_cli.session.status import Status, Stop
from apodex_cli.strategies.guided import intent
from apodex_cli.strategies.guided.coach import Coach, Handling
from apodex_cli.strategies.guided.computing import computation
from apodex_cli.strategies.guided.dictation import written_by_hand
from apodex_cli.strategies.guided.search import Search
from apodex_cli.strategies.guided.tactics import Style
from apodex_cli.tools.tool import Tool
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.deliverables import shortfall
from inference.conversation import Model

_SMALL_MODEL = 4e9
_ATTEMPTS, _QUICK_ATTEMPTS, _WORKERS_ATTEMPTS = 12, 24, 4


@dataclass(frozen=True)
class AgentConfig:
    """What the agents of a session have in common."""

    model: Model
    tools: Sequence[type[Tool]]
    settings: Settings

    @property
    def small(self) -> bool:
        """Whether the model gets the help that would hold a capable one back."""
        if self.settings.restarts is not None:
            return self.settings.restarts
        return self.model.parameters is not None and self.model.parameters < _SMALL_MODEL

    def dialogue(self, log: Log) -> Dialogue:
        system = prompt("system", network=self.settings.allow_net)
        specs = [tool.spec() for tool in self.tools]
        return Dialogue(log, self.model, system, specs, self.settings.thinking)


class Actor:
    def __init__(self, workspace: Workspace, config: AgentConfig) -> None:
        self.workspace = workspace
        self.dialogue = config.dialogue(workspace.ledger.log)
        self.compactor = Compactor(self.dialogue, workspace)
        self._config = config
        self._search: Search | None = None

    async def begin(self, order: TaskSpec, checks: Checks, budget: Budget, steering: list[str]) -> Loop:
        """Tells the model its task. The checks' commands have been run."""
        dialogue, workspace, config = self.dialogue, self.workspace, self._config
        first = await briefing(order, workspace, checks, dialogue.char_budget)
        dialogue.say(first.text)
        strict = config.small and not workspace.read_only
        missing, job = list(checks.required), None
        if order.role == "coordinator":
            missing = [path for path in missing if await shortfall(workspace, path)]
        if strict and not order.follow_up:
            job = await computation(order, missing, workspace)
        if job:
            await checks.run()
        network = config.settings.allow_net
        self._search = Search(
            dialogue, workspace, checks, self._style(order), order.gist, job, network=network
        )
        dictates = strict and first.suffices and not (job or checks.failing or order.follow_up)
        handling = Handling(
            strict,
            order=None if order.role == "coordinator" else intent.ordered(order.task),
            dictated=await written_by_hand(order.gist, missing, workspace) if dictates else (),
            terse=strict and order.role == "worker",
        )
        # At the prompt, a later message may be a question, which must be free to get an answer.
        confirm = (lambda: workspace.ask_to_go_on(checks.failing[0].command)) if order.follow_up else None
        coach = Coach(dialogue, checks, self._search, confirm, handling)
        return Loop(dialogue, workspace, config.tools, coach, budget, self.compactor, steering)

    async def end(self, stop: Stop | None) -> None:
        """An unfinished task is left at the best state that a check has seen."""
        search, self._search = self._search, None
        self.dialogue.close_calls()
        if search and stop and stop.status in (Status.BUDGET, Status.UNVERIFIED):
            await search.settle()

    def _style(self, order: TaskSpec) -> Style:
        settings, small = self._config.settings, self._config.small
        attempts = settings.attempts or (_QUICK_ATTEMPTS if small else _ATTEMPTS)
        return Style(
            min(attempts, _WORKERS_ATTEMPTS) if order.role == "worker" else attempts,
            restarts=small,
            seed=settings.seed,
            thinking_tokens=settings.thinking_tokens,
        )
