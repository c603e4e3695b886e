"""Chooses a function to be regenerated, by a model that has not seen its body."""

import re
from collections import Counter
from collections.abc import Mapping

from apodex_cli.code.functions import Function, documented_functions
from apodex_cli.code.roles import is_test_file
from apodex_cli.session.jail_paths import short_name
from apodex_cli.strategies.guided.attempts import Attempts
from apodex_cli.strategies.guided.regenerate import Regenerator
from apodex_cli.tools.replace import STR_REPLACE
from apodex_cli.verify.score import failure_signature
from inference.conversation import Reply, Request

_LARGEST_FILE = 6000
_PLAN_EVERY = 4


class Rewriter:
    def __init__(self, regenerator: Regenerator, attempts: Attempts) -> None:
        self._regenerator = regenerator
        self._attempts = attempts
        self._tries = Counter[tuple[str, str]]()

    def suspect(self, files: Mapping[str, str], task: str) -> Function | None:
        """The function that the failed edits, the task and the checks point to most, less for each try."""
        quoted = [str(call.arguments.get("old_str", "")).strip() for call in self._attempts.abandoned]
        edited = [max(map(str.strip, text.splitlines()), key=len) for text in quoted if text]
        named = set(re.findall(r"\w+", f"{task}\n{failure_signature(self._attempts.failing_at_best)}"))

        def weight(function: Function) -> float:
            votes = min(sum(line in function.body for line in edited), 2) + (function.name in named)
            return votes / (1 + self._tries[function.path, function.name])

        functions = [
            function
            for path, text in files.items()
            if path.endswith(".py") and not is_test_file(path) and len(text) <= _LARGEST_FILE
            for function in documented_functions(short_name(path), text)
        ]
        best = max(functions, key=weight, default=None)
        return best if best and weight(best) else None

    async def reply(self, function: Function, request: Request) -> Reply:
        self._tries[function.path, function.name] += 1
        plan = self._tries[function.path, function.name] % _PLAN_EVERY == 0
        return await self._regenerator.calls(
            STR_REPLACE.name,
            function.edit_from,
            "rewrite",
            f"`{function.name}`",
            request,
            function=function,
            plan=plan,
        )
