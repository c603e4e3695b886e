"""What kind of attempt comes next, and the form that its first reply must take."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from apodex_cli.code.roles import is_check_file, is_named, is_test_file
from apodex_cli.code.source import is_code
from apodex_cli.documents.lines import bare_lines
from apodex_cli.documents.text import decode
from apodex_cli.session.jail_paths import short_name
from apodex_cli.strategies.guided import intent
from apodex_cli.tools.replace import StrReplace
from apodex_cli.tools.seen import Seen
from apodex_cli.verify.tampering.wishes import asks_to_change_tests, reshapes
from inference.conversation import THINKING_TOKENS, RequiredCall


class Tactic(Enum):
    EDIT = auto()
    """One edit of a file that has been read."""
    REWRITE = auto()
    """One function, written afresh without sight of its body."""
    REVISE = auto()
    """The functions that must change or be added, written afresh beside the old ones."""
    COMPUTE = auto()
    """One script, written afresh, that makes all of the required files."""
    FREE = auto()
    """Any tools, for as long as it gets somewhere."""


# Each attempt takes the first of its choices that the task and the files allow.
_EDIT, _FREE = (Tactic.EDIT, Tactic.FREE), (Tactic.FREE,)
_REVISE, _COMPUTE = (Tactic.REVISE, *_EDIT), (Tactic.COMPUTE,)
_REWRITE, _REWRITE_OR_EDIT = (Tactic.REWRITE, *_REVISE), (Tactic.REWRITE, *_EDIT)
_REWRITE_OR_FREE = (Tactic.REWRITE, Tactic.REVISE, Tactic.FREE)
# For a fault a small edit comes first, because it is what the user would rather read.
_MENDING = [_EDIT, _REWRITE_OR_EDIT, _REWRITE, _REWRITE_OR_FREE] * 2 + [_EDIT, _REWRITE, _REWRITE, _FREE]
_CHANGING = [_REVISE, _REVISE, _REWRITE, _REWRITE_OR_FREE, _REVISE, _REWRITE, _EDIT, _FREE]
_COMPUTING = [_COMPUTE] * 5 + [_FREE]
_PROSE_TOKENS = (40, 60, 60, 80, 80, 80, 80, 120)
_MOST_WARMTH = 0.3
_MOST_QUOTABLE = 8000


@dataclass(frozen=True)
class Style:
    most_attempts: int
    restarts: bool
    """A small model that repairs a wrong edit digs in deeper, and does better from a clean start."""
    seed: int | None
    thinking_tokens: int | None

    def tactic(self, failures: int, task: str, possible: Collection[Tactic]) -> Tactic:
        plan = _COMPUTING if Tactic.COMPUTE in possible else _CHANGING if intent.changes(task) else _MENDING
        choices = plan[failures % len(plan)] if self.restarts else ()
        return next((tactic for tactic in choices if tactic in possible), Tactic.FREE)

    def thinking(self, failures: int) -> int | None:
        """More after each failure, unless the user set a cap."""
        return self.thinking_tokens or (THINKING_TOKENS * min(1 + failures, 4) if failures else None)


def extra_temperature(failures: int) -> float:
    return min(0.1 * failures, _MOST_WARMTH)


def editable(seen: Seen, task: str, commands: Sequence[str]) -> dict[str, str]:
    """The files that have been read, less the tests unless they may have to follow the task.

    None where the task names a program that has yet to be read or written.
    """
    if any(
        is_code(word) and not any(is_named(path, word) for path in seen.files) for word in intent.words(task)
    ):
        return {}
    tests_too = asks_to_change_tests(task) or reshapes(task)
    texts = {path: decode(sight.data or b"") for path, sight in seen.files.items()}
    return {
        path: read.text
        for path, read in texts.items()
        if read and (tests_too or not is_test_file(path)) and not is_check_file(path, "\n".join(commands))
    }


def opening(tactic: Tactic, failures: int, files: Mapping[str, str]) -> RequiredCall:
    """Left to itself, a small model quotes a fragment that occurs many times, or a line that is not there."""
    prose = _PROSE_TOKENS[min(failures, len(_PROSE_TOKENS) - 1)]
    if tactic is Tactic.FREE or not files:
        return RequiredCall(prose)
    names = {path: list(dict.fromkeys((short_name(path), path))) for path in files}
    edit = StrReplace.spec(
        path={"type": "string", "enum": [name for each in names.values() for name in each]}
    )
    parameters = dict(edit.parameters)
    if all(map(str.strip, files.values())) and sum(map(len, files.values())) <= _MOST_QUOTABLE:
        parameters["anyOf"] = [
            {"properties": {"path": {"enum": names[path]}, "old_str": {"pattern": _whole_lines(text)}}}
            for path, text in files.items()
        ]
    return RequiredCall(prose, (replace(edit, parameters=parameters),))


def _whole_lines(text: str) -> str:
    lines = sorted({line.strip() for line in bare_lines(text)} - {""})
    line = rf"[ \t]{{0,40}}(?:{'|'.join(map(re.escape, lines))})"
    return rf"^{line}(?:\n{{1,3}}{line})*\n?$"
