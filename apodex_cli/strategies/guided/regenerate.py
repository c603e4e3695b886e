"""Has code written outside the conversation, as plain Markdown, and turns it into the model's next calls.

A small model writes worse code inside a call's quotes, and copies whatever wrong code it has read.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import Notice, Task
from apodex_cli.session.jobs import jobs
from apodex_cli.tools.clipping import clip
from inference.conversation import Reply, Request, ToolCall

_OUTPUT_CHARS = 400
_REMEMBERED = 4
_FENCED = re.compile(r"^[ \t]*```.*\n((?s:.*?))^[ \t]*```", re.MULTILINE)
_NOISE = re.compile(r'[\s~^=-]*$|\s*File "|Traceback |\[exit code|Ran \d+ test|FAILED \(')


class Regenerator:
    def __init__(self, dialogue: Dialogue) -> None:
        self._dialogue = dialogue
        self._failures: list[str] = []

    def failed(self, outputs: Iterable[str]) -> None:
        """Each way of failing shows the next try one more case."""
        for output in outputs:
            telling = [line for line in output.splitlines() if not _NOISE.match(line)]
            test = [line for line in telling[:-3] if line.startswith(("FAIL: ", "ERROR: "))][-1:]
            if (gist := clip("\n".join(test + telling[-3:]), _OUTPUT_CHARS)) and gist not in self._failures:
                self._failures.append(gist)

    def start_from(self, outputs: Iterable[str]) -> None:
        """The failures of a worse state say nothing of this one."""
        self._failures.clear()
        self.failed(outputs)

    async def calls(
        self,
        tool: str,
        arguments_from: Callable[[str], Sequence[Mapping[str, str]]],
        template: str,
        subject: str,
        request: Request,
        **values: object,
    ) -> Reply:
        """The reply has no call if the code could not be used."""
        log = self._dialogue.log
        log.append(Notice(text=f"Regenerating {subject}."))
        task = jobs(log.events)[-1].words.strip()
        if (begun := history.last(log.events, Task)) and begun.advice:
            task += f"\n\n{prompt('advice', advice=begun.advice)}"
        text = prompt(template, task=task, failures=self._failures[-_REMEMBERED:], **values)
        written = await self._dialogue.consult(
            text, replace(request, form=None), lambda speech: bool(_FENCED.search(speech))
        )
        if not (arguments := arguments_from(code_in(written.text))):
            return Reply(broken_call=tool, usage=written.usage)
        calls = [ToolCall(f"call_{log.head}_{index}", tool, each) for index, each in enumerate(arguments)]
        return replace(self._dialogue.adopt(calls), usage=written.usage)


def code_in(reply: str) -> str:
    return textwrap.dedent(fenced[1] if (fenced := _FENCED.search(reply)) else reply)
