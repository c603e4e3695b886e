"""Runs the parsers in a read-only jail of their own."""

import json
import signal
from collections.abc import Sequence

from pydantic import TypeAdapter

from apodex_cli.documents.document import Document
from apodex_cli.documents.python_jail import PythonJail
from sandbox.choice import Choice
from sandbox.plan import Access, Layout

SECONDS_PER_FILE = 60
_ANSWER: TypeAdapter[Document | str | None] = TypeAdapter(Document | str | None)


class Reader:
    def __init__(self, layout: Layout, backend: Choice, seconds: int = SECONDS_PER_FILE) -> None:
        self._jail = PythonJail(layout, backend)
        self._seconds = seconds

    async def parse(self, paths: Sequence[str], cell_range: str = "") -> list[Document | str]:
        """For each path, its document or why it has none. A file that ends the parser ends the list."""
        result, lines = await self._jail.run(
            "apodex_cli.documents.parsers.main",
            [str(self._seconds), cell_range, *paths],
            timeout=self._seconds * (len(paths) + 1),
            access=Access(read_only=True),
        )
        answers = [_ANSWER.validate_json(line) for line in lines if line.startswith(("{", '"', "null"))]
        if None in answers:
            raise self._jail.lacking()
        parsed = [answer for answer in answers if answer is not None]
        if len(parsed) == len(paths):
            return parsed
        if result.timed_out or result.exit_code == 128 + signal.SIGALRM:
            return [*parsed, f"takes over {self._seconds} seconds to read. Split it into smaller files."]
        return [*parsed, "is damaged or too large: the parser crashed or ran out of memory."]

    async def recognise(self, pages: Sequence[tuple[str, int]], seconds: float) -> list[str | None]:
        """The text of the first page, and of those that start in time. None for one that OCR failed on."""
        result, lines = await self._jail.run(
            "apodex_cli.documents.parsers.scans",
            [str(self._seconds), str(seconds)],
            timeout=seconds + 2 * self._seconds,
            access=Access(read_only=True),
            stdin=json.dumps(pages),
        )
        if "null" in lines:
            raise self._jail.lacking()
        texts: list[str | None] = [json.loads(line) for line in lines if line.startswith('"')]
        return texts if texts and result.exit_code == 0 else [*texts, None][: len(pages)]
