"""The user's standing answers about commands, MCP tools and web hosts, such as `Bash(npm test)`.

An allow is read narrowly and a deny widely, so that a doubt ends in a question or a refusal.
"""

import glob
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter

from apodex_cli.session.status import UsageError
from sandbox.readonly import simple_commands

Verdict = Literal["allow", "deny"]

_RULE = re.compile(r"(?s)(Bash|Mcp|Web)\((.*\S.*)\)")
_NAMES = {
    "Mcp": re.compile(r"[\w-]+(\.[\w./-]+)?"),
    # As a question spells a host: in small ASCII letters, and without a port.
    "Web": re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|([0-9a-f]*:){2,7}[0-9a-f]*"),
}
_ANY_ARGUMENTS = ":*"
_STAYING = ["cd", "/workspace"]
_LONGEST_SAVED = 300


@dataclass(frozen=True)
class Call:
    kind: Literal["Bash", "Mcp", "Web"]
    text: str
    """The command, the tool as server.name, or the host."""


@dataclass(frozen=True)
class Rule:
    kind: str
    text: str
    is_prefix: bool

    @classmethod
    def parse(cls, spelt: str) -> Self:
        """Raises ValueError."""
        if found := _RULE.fullmatch(spelt):
            kind, text = found[1], found[2].strip(" \t\n")
            is_prefix = kind == "Bash" and text.endswith(_ANY_ARGUMENTS)
            if is_prefix and len(simple_commands(text := text.removesuffix(_ANY_ARGUMENTS))) != 1:
                raise ValueError(f"in {spelt}, only one plain command may stand before {_ANY_ARGUMENTS}")
            if _NAMES[kind].fullmatch(text) if kind in _NAMES else _loosely(text) and text != "*":
                return cls(kind, text, is_prefix)
        raise ValueError(
            f"{spelt!r} is no rule. Write Bash(npm test), Bash(npm test:*), Mcp(server.tool) or Web(host)"
        )

    def __str__(self) -> str:
        return f"{self.kind}({self.text}{_ANY_ARGUMENTS * self.is_prefix})"

    def names_tool(self, tool: str) -> bool:
        return self.kind == "Mcp" and self.text in (tool, tool.partition(".")[0])

    def forbids(self, call: Call) -> bool:
        if call.kind == "Web":
            return f".{call.text}".endswith(f".{self.text}")
        return self.names_tool(call.text) if call.kind == "Mcp" else self.occurs_in(call.text)

    def covers(self, words: list[str]) -> bool:
        """Quotes count, since they decide whether a * is expanded."""
        own = simple_commands(self.text)
        return len(own) == 1 and own[0] == (words[: len(own[0])] if self.is_prefix else words)

    def occurs_in(self, command: str) -> bool:
        """Each of its commands does, as words in the same order, whatever stands between them."""
        found = _loosely(command)
        return all(any(_in_order(own, words) for words in found) for own in _loosely(self.text))


class _Lists(BaseModel):
    model_config = ConfigDict(extra="forbid")

    allow: list[str] = []
    deny: list[str] = []


_BY_PROJECT = TypeAdapter(dict[str, _Lists])


@dataclass(frozen=True)
class SavedRules:
    """A project's entry in a file of the user's. It is read for each call, so an edit counts at once."""

    file: Path
    project: Path

    def read(self, verdict: Verdict) -> list[Rule]:
        try:
            lists = self._all().get(str(self.project), _Lists())
            return [*map(Rule.parse, getattr(lists, verdict))]
        except (OSError, ValueError) as error:
            reason = " ".join(str(error).split())[:200]
            raise UsageError(f"Cannot read the rules in {self.file} ({reason}). Mend or remove it.") from None

    def add(self, verdict: Verdict, rule: Rule) -> None:
        from filelock import FileLock

        self.file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.file.with_suffix(".lock")):
            projects = self._all()
            if str(rule) not in (rules := getattr(projects.setdefault(str(self.project), _Lists()), verdict)):
                rules.append(str(rule))
            draft = self.file.with_suffix(".new")
            draft.write_text(json.dumps(_BY_PROJECT.dump_python(projects), indent=2) + "\n")
            draft.replace(self.file.resolve())

    def _all(self) -> dict[str, _Lists]:
        return _BY_PROJECT.validate_python(json.loads(self.file.read_bytes())) if self.file.exists() else {}


@dataclass(frozen=True)
class Saving:
    rule: Rule
    saved: SavedRules

    def save(self, verdict: Verdict) -> str:
        """Returns a line for the user, also if it could not be saved."""
        try:
            self.saved.add(verdict, self.rule)
        except (OSError, ValueError) as error:
            return f"This answer holds only once, since {self.saved.file} cannot be written: {error}"
        return f"Saved in {self.saved.file} for this project: {verdict} {self.rule}"


class Rules:
    def __init__(
        self, allow: Sequence[str] = (), deny: Sequence[str] = (), saved: SavedRules | None = None
    ) -> None:
        self._given = {"allow": [*map(Rule.parse, allow)], "deny": [*map(Rule.parse, deny)]}
        self._saved = saved
        # A damaged file is reported before the model has spent any time.
        self._rules("allow", "Bash")
        self._rules("deny", "Bash")

    def allow(self, call: Call) -> bool:
        rules = self._rules("allow", call.kind)
        if call.kind == "Mcp":
            return any(rule.names_tool(call.text) for rule in rules)
        if call.kind == "Web":
            return any(rule.text == call.text for rule in rules)
        if any(rule.text == call.text.strip(" \t\n") for rule in rules):
            return True
        commands = [words for words in simple_commands(call.text) if words != _STAYING]
        return bool(commands) and all(any(rule.covers(words) for rule in rules) for words in commands)

    def denial(self, call: Call) -> str | None:
        """What to tell the model, if a rule forbids the call."""
        for rule in self._rules("deny", call.kind):
            if rule.forbids(call):
                return f"The user's rule {rule} forbids this. Do without it, and seek no way round."
        return None

    def saving(self, call: Call) -> Saving | None:
        """None unless a rule can say just this call."""
        try:
            rule = Rule.parse(f"{call.kind}({call.text})")
        except ValueError:
            return None
        is_exact = not rule.is_prefix and len(rule.text) <= _LONGEST_SAVED
        return Saving(rule, self._saved) if self._saved and is_exact else None

    def _rules(self, verdict: Verdict, kind: str) -> list[Rule]:
        saved = self._saved.read(verdict) if self._saved else []
        return [rule for rule in (*self._given[verdict], *saved) if rule.kind == kind]


def _loosely(text: str) -> list[list[str]]:
    """The words of whatever might be a command, also in quotes and substitutions."""
    bare = re.sub(r"""\\\n|["'\\]|\d?>&\d|&(?=>)""", "", text)
    parts = (re.findall(r"[^\s<>]+", part) for part in re.split(r"[;&|`()\n]", bare))
    return [words for words in parts if words]


def _in_order(wanted: Sequence[str], words: Sequence[str]) -> bool:
    """A * stands for anything, as it does in other programs' rules, which users copy."""
    program, *arguments = ("*".join(map(glob.escape, word.split("*"))) for word in wanted)
    rest = iter(words)
    is_run = any(fnmatchcase(word, program) or fnmatchcase(word, f"*/{program}") for word in rest)
    return is_run and all(any(fnmatchcase(word, each) for word in rest) for each in arguments if each != "*")
