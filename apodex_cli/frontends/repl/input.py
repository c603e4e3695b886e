"""What the user types: an instruction, or the answer to a question. The one never becomes the other."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from apodex_cli.frontends.repl.commands import COMMANDS

_SETTLE_SECONDS = 0.1


class Actions(Protocol):
    def submit(self, line: str) -> None: ...

    def interrupt(self) -> bool:
        """False if nothing was running."""

    def leave(self) -> None: ...

    def show_thinking(self) -> None: ...


class _PrivateHistory(FileHistory):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._path = path

    def store_string(self, string: str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch(0o600)
        super().store_string(string)


class InputLine:
    def __init__(
        self, actions: Actions, history: Path, completer: Completer, changed: Callable[[], None]
    ) -> None:
        self.draft = Buffer(
            completer=completer,
            complete_while_typing=True,
            history=_PrivateHistory(history),
            tempfile_suffix=".md",
            on_text_changed=lambda buffer: self._turn_to_question_if_free(),
        )
        self.answer = Buffer()
        self.question = ""
        self.answering = False
        self._actions = actions
        self._changed = changed
        self._answered: asyncio.Future[str] | None = None

    async def ask(self, question: str) -> str:
        """Whoever is in the middle of an instruction goes on typing that."""
        # Keys that are already on their way belong to the draft.
        await asyncio.sleep(_SETTLE_SECONDS)
        self._answered = asyncio.get_running_loop().create_future()
        self.question, self.answering = question.strip(), not self.draft.text
        self._changed()
        try:
            return await self._answered
        finally:
            self.question, self.answering, self._answered = "", False, None
            self.give_back(self.answer.text)
            self.answer.reset()
            self._changed()

    def accept(self) -> None:
        if not self.answering:
            line = self.discard()
            if line:
                self._actions.submit(line)
        elif self._answered and not self._answered.done() and (answer := self.answer.text.strip()):
            self.answer.reset()
            if answer.split()[0] in COMMANDS:
                self._actions.submit(answer)
            else:
                self._answered.set_result(answer)

    def discard(self) -> str:
        """Empties the draft into the history."""
        line = self.draft.text.strip()
        self.draft.reset(append_to_history=bool(line))
        self._turn_to_question_if_free()
        return line

    def give_back(self, *unsent: str) -> None:
        if any(unsent):
            self.draft.document = Document("\n".join(filter(None, [*unsent, self.draft.text])))

    def turn_to_question(self) -> None:
        self.draft.cancel_completion()
        self.answering = True
        self._changed()

    def _turn_to_question_if_free(self) -> None:
        if self.question and not self.draft.text:
            self.turn_to_question()
