"""The strategies that the `mode` setting chooses from."""

from collections.abc import Awaitable, Callable, Mapping

from apodex_cli.agent.loop import Agent
from apodex_cli.agent.task import TaskSpec
from apodex_cli.session.events import Mode
from apodex_cli.strategies.solo import solo
from apodex_cli.strategies.team.team import team
from apodex_cli.verify.checks import Checks

Strategy = Callable[[Agent, TaskSpec, Checks], Awaitable[str]]
"""Sees a task through, once the checks' commands have run. It returns the answer, or raises."""

STRATEGIES: Mapping[Mode, Strategy] = {"react": solo, "agent_team": team}
