"""Reads from plain English whether an action is due, and of what kind.

Only small models need this: they describe work unless they are made to do it.
"""

import re
from typing import Literal

_START = r"(?:^|[.,:;]\s++|\n|\b(?:please|then|now|and)\s++)"
_EDIT = re.compile(
    _START + r"(?:(?:add|change|create|edit|fix|implement|insert|replace|update)\b|write \S+\.\w)",
    re.IGNORECASE,
)
_ACT = re.compile(
    _START + r"(?:run|rename|move|remove|delete|count|compute|calculate|convert)\b", re.IGNORECASE
)
_ANNOUNCEMENT = re.compile(
    r"\b(?:I will|I'll|let me|let's|(?:I|we) (?:need to|can|should))(?: now| first| then)? "
    r"(?:run|use|execute|write|create|edit|read|check|search|load)\b",
    re.IGNORECASE,
)
_FIGURES = re.compile(
    r"\b(?:totals?|sums?|counts?|how many|means?|medians?|averages?|chart|plot"
    r"|comput\w+|calculat\w+|aggregat\w+|(?:row|line) (?:for each|per))\b",
    re.IGNORECASE,
)
_FAULT = re.compile(
    r"\b(?:fix\w*|bugs?|fail\w*|wrong|broken|errors?|(?:tests?|checks?) pass)\b", re.IGNORECASE
)


def computes(task: str) -> bool:
    return bool(_FIGURES.search(task))


def mends(task: str) -> bool:
    return bool(_FAULT.search(task))


def changes(task: str) -> bool:
    return ordered(task) == "edit" and not mends(task)


def ordered(task: str) -> Literal["edit", "action"] | None:
    """None for a question, and wherever it is not clear."""
    if task.rstrip().endswith("?"):
        return None
    return "action" if _ACT.search(task) else "edit" if _EDIT.search(task) else None


def announces(reply: str) -> bool:
    return bool(_ANNOUNCEMENT.search(reply))
