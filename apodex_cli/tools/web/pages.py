"""Turns what a server sent into a document, in a jail, and picks what the model is shown of it."""

import asyncio
import json
import mimetypes
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from apodex_cli.documents import kinds, views
from apodex_cli.documents.document import Document
from apodex_cli.documents.index import MemoryIndex
from apodex_cli.documents.library import OCR_SECONDS, Findings
from apodex_cli.documents.passages import Passage, passages
from apodex_cli.documents.reader import Reader
from apodex_cli.tools.web.client import Response
from apodex_cli.tools.web.guard import WebError
from sandbox.choice import Choice
from sandbox.errors import FileError
from sandbox.plan import TMP, Layout

_WHOLE_PER_PASSAGE = 1000
"""A page that is hardly longer than its best passages would be goes whole."""
_UNREAD = "; for all of this scan, use download_file and then read_file"


class PageReader:
    def __init__(self, layout: Layout, backend: Choice) -> None:
        # A /tmp of its own, where the model's commands cannot swap a page for another.
        scratch = layout.scratch / "web"
        self._reader, self._tmp = Reader(replace(layout, scratch=scratch), backend), scratch / "tmp"

    async def read(self, response: Response) -> Document:
        suffix = _document_suffix(response)
        try:
            self._tmp.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile(suffix=suffix or ".webpage", dir=self._tmp) as file:
                if not suffix:
                    head = [str(response.url), response.headers.get("content-type", "")]
                    file.write(f"{json.dumps(head)}\n".encode())
                file.write(response.body)
                file.flush()
                parsed = await self._parse(str(TMP / Path(file.name).name))
        except (FileError, OSError) as error:
            raise WebError(str(error)) from None
        if isinstance(parsed, str):
            raise WebError(f"The page {parsed}")
        # A line that starts with a bracket is then always the runtime's own.
        labels = {section.start for section in parsed.sections if section.place}
        parsed.lines = [
            f" {line}" if line.startswith("[") and at not in labels else line
            for at, line in enumerate(parsed.lines)
        ]
        return parsed

    async def _parse(self, path: str) -> Document | str:
        (parsed,) = await self._reader.parse([path])
        if isinstance(parsed, str) or not parsed.unread:
            return parsed
        texts = await self._reader.recognise([(path, page) for page in parsed.unread], OCR_SECONDS)
        document = parsed.with_ocr(dict(zip(parsed.unread, texts, strict=False)))
        # Nothing is kept of the file, so another call would stop at the same page.
        document.summary += _UNREAD * bool(document.unread)
        return document


def _document_suffix(response: Response) -> str | None:
    """Servers often call a document a mere stream of bytes, and a sign-in page can end in .pdf."""
    if response.body.startswith(b"%PDF-"):
        return ".pdf"
    if response.media_type.startswith("text/"):
        return None
    suffixes = (mimetypes.guess_extension(response.media_type), kinds.suffix(response.url.path))
    return next((each for each in suffixes if each in kinds.RENDERED), None)


async def shown(name: str, document: Document, question: str, start: int | None, char_budget: int) -> str:
    if start and start > len(document.lines):
        raise WebError(f"The page has only {len(document.lines)} lines.")
    most = views.most_passages(char_budget)
    is_long = sum(map(len, document.lines)) > min(most * _WHOLE_PER_PASSAGE, char_budget * 3 // 4)
    narrows = question.strip() and is_long and not start
    if narrows and (best := await asyncio.to_thread(_best, document, question, most)):
        head = views.title(name, document)
        note = f"These passages match best. The page has {len(document.lines)} lines: use start_line."
        return f"{head}\n{views.hits(Findings(best, [note]), char_budget - len(head))}"
    return views.page(name, document, char_budget, start or 1, None).text


def _best(document: Document, question: str, most: int) -> list[Passage]:
    found = [*passages("passage", document)]
    ranked = MemoryIndex((each.text, each.place) for each in found).search(question, "")
    return [found[at] for at in ranked[:most]]
