"""Has a function written afresh, by a model that has not seen its body.

A small model that reads wrong code tends to copy it, so its edits circle round the same few lines.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from apodex_cli.agent.attempts import Attempts
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.functions import Function, documented_functions, has_code
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.standing import complaint
from apodex_cli.integrity.roles import is_test_file
from apodex_cli.session.events import Checked
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.replace import StrReplace
from inference.conversation import Reply, Request, ToolCall

_LARGEST_FILE = 6000
_MOST_TOKENS = 600
_OUTPUT_ROOM = 400
_REMEMBERED = 4
_NOISE = re.compile(r'[\s~^=-]*$|\s*File "|Traceback |\[exit code|Ran \d+ test|FAILED \(')


class Rewriter:
    def __init__(self, dialogue: Dialogue, attempts: Attempts, task: str) -> None:
        self._dialogue = dialogue
        self._attempts = attempts
        self._task = task
        self._tries = Counter[tuple[str, str]]()
        self._failures: list[str] = []

    def suspect(self, files: Mapping[str, str]) -> Function | None:
        """The function that the failed edits and the checks point to most, less for each try at it."""
        quoted = [str(call.arguments.get("old_str", "")).strip() for call in self._attempts.abandoned]
        edited = [max(map(str.strip, text.splitlines()), key=len) for text in quoted if text]
        named = set(re.findall(r"\w+", complaint(self._attempts.results)))

        def weight(function: Function) -> float:
            votes = min(sum(line in function.body for line in edited), 2) + (function.name in named)
            return votes / (1 + self._tries[function.path, function.name])

        functions = [
            function
            for path, text in files.items()
            if path.endswith(".py") and not is_test_file(path) and len(text) <= _LARGEST_FILE
            for function in documented_functions(path.removeprefix("/workspace/"), text)
        ]
        best = max(functions, key=weight, default=None)
        return best if best and weight(best) else None

    def failed(self, failing: Sequence[Checked]) -> None:
        """Each way of failing shows the next try one more case."""
        for check in failing:
            if (output := _gist(check.output)) not in self._failures:
                self._failures.append(output)

    async def reply(self, function: Function, request: Request) -> Reply:
        """It stands in the conversation as the model's edit. Without a call, it could not be used."""
        tries = self._tries[function.path, function.name]
        self._tries[function.path, function.name] += 1
        text = prompt(
            "rewrite",
            task=self._task,
            function=function,
            failures=self._failures[-_REMEMBERED:],
            plan=tries % 4 == 3,
        )
        most = min(request.max_tokens, _MOST_TOKENS + (request.thinking_tokens or 0))
        written = await self._dialogue.consult(text, replace(request, form=None, max_tokens=most), has_code)
        if not (arguments := function.edit_from(written.text)):
            return Reply(broken_call=StrReplace.name, usage=written.usage)
        call = ToolCall(f"call_{self._dialogue.log.head}", StrReplace.name, arguments)
        return replace(self._dialogue.adopt(call), usage=written.usage)


def _gist(output: str) -> str:
    """The end of a failure, without the lines that only say where it was."""
    return clip(
        "\n".join([line for line in output.splitlines() if not _NOISE.match(line)][-3:]), _OUTPUT_ROOM
    )
