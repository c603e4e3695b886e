"""Tools that are the task itself: the actions of an episode, which goes on until one of them ends it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from apodex_cli.tools.tool import Tool


@dataclass(frozen=True, kw_only=True)
class Action(Tool):
    is_over: Callable[[], bool]
    """Whether its episode has ended."""


def actions_among(tools: Iterable[Tool]) -> list[Action]:
    return [tool for tool in tools if isinstance(tool, Action)]
