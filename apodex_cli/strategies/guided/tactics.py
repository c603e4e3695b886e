"""What kind of attempt comes next, and the form that its first reply must take."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

from apodex_cli.agent.briefing.leads import words_in
from apodex_cli.agent.loop import Author
from apodex_cli.code.roles import is_check_file, is_named, is_test_file
from apodex_cli.code.source import is_code
from apodex_cli.documents.lines import bare_lines
from apodex_cli.documents.text import decode
from apodex_cli.session.events import CheckKind, Replied
from apodex_cli.session.jail_paths import short_name
from apodex_cli.strategies.guided import intent
from apodex_cli.strategies.guided.attempts import Attempts
from apodex_cli.strategies.guided.computing import Computation
from apodex_cli.strategies.guided.regenerate import Regenerator
from apodex_cli.strategies.guided.revising import revision
from apodex_cli.strategies.guided.rewriting import Rewriter
from apodex_cli.tools.create import CREATE_FILE
from apodex_cli.tools.replace import STR_REPLACE
from inference.conversation import THINKING_TOKENS, Request, RequiredCall

EDITING = (STR_REPLACE.basic_spec(), CREATE_FILE.basic_spec())


class Tactic(Enum):
    EDIT = auto()
    """One edit of a file that has been read."""
    REWRITE = auto()
    """One function, regenerated without sight of its body."""
    REVISE = auto()
    """The functions that must change or be added, regenerated beside the old ones."""
    COMPUTE = auto()
    """One script, regenerated, that makes all of the required files."""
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
_EDIT_TOKENS, _REGENERATED_TOKENS = 400, 900
_MOST_EXTRA_TEMPERATURE = 0.3
_MOST_QUOTABLE = 8000


@dataclass(frozen=True)
class Plan:
    """How a reply is to be written."""

    form: RequiredCall | None
    tactic: Tactic = Tactic.FREE
    author: Author | None = None


FREE = Plan(RequiredCall())


class Tactics:
    def __init__(self, attempts: Attempts, task: str, computation: Computation | None) -> None:
        self.task = task
        self.regenerator = Regenerator(attempts.agent.dialogue)
        self._attempts = attempts
        self._rewriter = Rewriter(self.regenerator, attempts)
        self._computation = computation

    def next(self) -> Plan:
        """For an attempt from the best state."""
        attempts, files = self._attempts, self._editable()
        authors = self._authors(files) if attempts.was_failing else {}
        order = (
            _COMPUTING if Tactic.COMPUTE in authors else _CHANGING if intent.changes(self.task) else _MENDING
        )
        tactic = next(
            (each for each in order[attempts.failures % len(order)] if each in authors), Tactic.FREE
        )
        return Plan(opening(tactic, attempts.failures, files), tactic, authors.get(tactic))

    def request(self, plan: Plan) -> Request:
        """Each failure raises the temperature and allows more thinking."""
        agent, failures = self._attempts.agent, self._attempts.failures
        thinking = agent.config.settings.thinking_tokens or THINKING_TOKENS * min(1 + failures, 4)
        most = agent.budget.reply_tokens
        if plan.tactic is not Tactic.FREE:
            # One reply that runs on would take the time of many attempts.
            thinks = any(isinstance(event, Replied) and event.thinking for event in agent.log.events)
            most = (_EDIT_TOKENS if plan.tactic is Tactic.EDIT else _REGENERATED_TOKENS) + thinking * thinks
        extra_temperature = min(0.1 * failures, _MOST_EXTRA_TEMPERATURE)
        return Request(most, plan.form, thinking if failures else None, extra_temperature)

    def _authors(self, files: Mapping[str, str]) -> dict[Tactic, Author]:
        # To rename, move or remove takes a command, or edits of code. Nothing that works is written anew.
        chore = intent.ordered(self.task) == "action" and not intent.mends(self.task)
        authors: dict[Tactic, Author] = {}
        if any(is_code(path) or not chore for path in files):
            authors[Tactic.EDIT] = self._attempts.agent.dialogue.reply
        if not chore and (function := self._rewriter.suspect(files, self.task)):
            authors[Tactic.REWRITE] = partial(self._rewriter.reply, function)
        if not chore and (change := revision(files, self.task)):
            authors[Tactic.REVISE] = partial(
                self.regenerator.calls,
                CREATE_FILE.name,
                change.merged,
                "revise",
                "the change",
                files=change.files,
            )
        if self._computation:
            authors[Tactic.COMPUTE] = partial(self._computation.reply, self.regenerator)
        return authors

    def _editable(self) -> dict[str, str]:
        """The files that have been read, less the tests unless they may have to follow the task.

        There are none if the task names a program that has yet to be read or written, or if only a
        deliverable is missing, which no edit of what it is made from will help.
        """
        attempts, task = self._attempts, self.task
        seen, checks = attempts.mark.seen.files, attempts.checks
        unread = any(
            is_code(word) and not any(is_named(path, word) for path in seen) for word in words_in(task)
        )
        if unread or all(check.kind is CheckKind.FILE for check in checks.failing):
            return {}
        tests_too = intent.ordered(task) == "action" and not intent.mends(task)
        return {
            path: read.text
            for path, sight in seen.items()
            if (read := decode(sight.data or b""))
            and (tests_too or not is_test_file(path))
            and not is_check_file(path, "\n".join(checks.commands))
            and attempts.agent.workspace.may_write(path)
        }


def opening(tactic: Tactic, failures: int, files: Mapping[str, str]) -> RequiredCall:
    """Left to itself, a small model quotes a fragment that occurs many times, or a line that is not there."""
    prose = _PROSE_TOKENS[min(failures, len(_PROSE_TOKENS) - 1)]
    if tactic is Tactic.FREE or not files:
        return RequiredCall(prose)
    names = {path: list(dict.fromkeys((short_name(path), path))) for path in files}
    edit = STR_REPLACE.basic_spec(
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
