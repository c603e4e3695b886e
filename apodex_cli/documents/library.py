"""A session's documents. Each is parsed once, and again only when it has changed."""

import shlex
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from apodex_cli.documents import kinds
from apodex_cli.documents.document import Document
from apodex_cli.documents.index import Index
from apodex_cli.documents.passages import Passage
from apodex_cli.documents.reader import Reader
from apodex_cli.session.jail_paths import short_name
from sandbox.errors import FileError
from sandbox.jail import Jail
from sandbox.plan import Access
from sandbox.secrets.jail import WITHHELD, MaskingJail

_BATCH_FILES = 200
_BATCH_BYTES = 4 << 20
OCR_SECONDS = 20
_STAT = r"xargs -0 stat -L --printf '%f %d:%i %s %.9Y/%.9Z %n\0' -- 2>/dev/null"


@dataclass(frozen=True)
class DocumentFile:
    path: str
    size: int
    stamp: str
    """Differs after any change."""


@dataclass(frozen=True)
class Findings:
    passages: list[Passage]
    gaps: list[str]
    """A sentence for each thing that was not searched."""


class Library:
    def __init__(self, jail: Jail, reader: Reader, index: Index) -> None:
        self._jail = jail
        self._reader = reader
        self._index = index

    async def entries(self, paths: Sequence[str]) -> list[DocumentFile]:
        """Those that the model's jail shows now, which no hidden file is. One file counts once."""
        if not paths:
            return []
        parts: list[str] = []
        command = f"printf '%s\\0' {shlex.join(paths)} | {_STAT}"
        await self._jail.run(command, timeout=60, access=Access(read_only=True), on_output=parts.append)
        found: dict[str, DocumentFile] = {}
        for record in "".join(parts).split("\0")[:-1]:
            mode, identity, size, times, path = record.split(" ", 4)
            if stat.S_ISREG(int(mode, 16)):
                found.setdefault(identity, DocumentFile(path, int(size), f"{identity} {size} {times}"))
        return list(found.values())

    async def open(
        self, path: str, *, ocr_seconds: float = OCR_SECONDS, pages: Sequence[int] | None = None
    ) -> Document:
        """Raises FileError with the cause. OCR goes on from where it last stopped, or reads those `pages`."""
        entry = await self.entry(path)
        await self._refresh([entry], float("inf"))
        await self._recognise([entry], ocr_seconds, pages)
        return _or_cause(path, self._index.get(entry.path))

    async def cells(self, path: str, cell_range: str) -> Document:
        """Of a workbook. They may lie beyond what `open` gives."""
        entry = await self.entry(path)
        (answer,) = await self._reader.parse([entry.path], cell_range)
        return _or_cause(path, self._masked(entry.path, answer))

    async def parsed(
        self, entries: Sequence[DocumentFile], seconds: float, ocr_seconds: float = 0
    ) -> dict[str, Document | str]:
        """As many as the time allows: the document, or why there is none."""
        paths = await self._refresh(entries, seconds)
        await self._recognise(entries, ocr_seconds)
        return {path: self._index.get(path) for path in paths}

    async def search(
        self, question: str, entries: Sequence[DocumentFile], most: int, seconds: float, *, ocr: bool = True
    ) -> Findings:
        deadline = time.monotonic() + seconds
        pictures = [entry for entry in entries if kinds.is_picture(entry.path)]
        others = [entry for entry in entries if not kinds.is_picture(entry.path)]
        paths = await self._refresh(others, seconds)
        await self._recognise(others if ocr else (), deadline - time.monotonic())
        # Most pictures hold no text, so they do not get all the time.
        deadline = min(deadline, time.monotonic() + OCR_SECONDS)
        paths += await self._refresh(pictures, (deadline - time.monotonic()) / 2)
        await self._recognise(pictures if ocr else (), deadline - time.monotonic())
        known = self._index.gaps()
        gaps = [f"{short_name(path)} {known[path]}" for path in paths if path in known]
        if waiting := len(entries) - len(paths):
            gaps.insert(0, f"{waiting} of {len(entries)} files are not indexed yet. Search again for them.")
        return Findings(self._index.search(question, paths, most), gaps)

    async def entry(self, path: str) -> DocumentFile:
        """Raises FileError with the cause."""
        entries = await self.entries([await self._jail.resolve(path)])
        if not entries:
            # The jail knows the words for missing, hidden and not a file.
            await self._jail.read(path, limit=0)
            raise FileError(f"{path} is not a regular file.")
        return entries[0]

    async def _recognise(
        self, entries: Sequence[DocumentFile], seconds: float, pages: Sequence[int] | None = None
    ) -> None:
        """No page starts after the time is up. Each is kept, so a long scan is read over several calls."""
        deadline, jail = time.monotonic() + seconds, self._jail
        while (left := deadline - time.monotonic()) > 0:
            unread = self._index.unread()
            wanted = (
                (path, page)
                for path, document in self._current([entry for entry in entries if entry.path in unread])
                for page in document.unread
                if pages is None or page in pages
            )
            if not (batch := list(islice(wanted, _BATCH_FILES))):
                return
            found = defaultdict[str, dict[int, str | None]](dict)
            for (path, page), text in zip(batch, await self._reader.recognise(batch, left), strict=False):
                found[path][page] = jail.mask(text) if text and isinstance(jail, MaskingJail) else text
            read = {entry.path: entry for entry in entries if entry.path in found}
            # Meanwhile another agent may have read other pages, or a newer file.
            for path, document in self._current(read.values()):
                self._index.put(path, read[path].stamp, document.with_ocr(found[path]))

    def _current(self, entries: Iterable[DocumentFile]) -> Iterator[tuple[str, Document]]:
        stamps = self._index.stamps()
        for path in (entry.path for entry in entries if stamps.get(entry.path) == entry.stamp):
            if isinstance(document := self._index.get(path), Document):
                yield path, document

    async def _refresh(self, entries: Sequence[DocumentFile], seconds: float) -> list[str]:
        """The paths that are up to date. No batch starts after the time is up."""
        deadline, stamps = time.monotonic() + seconds, self._index.stamps()
        stale = [entry for entry in entries if stamps.get(entry.path) != entry.stamp]
        while stale and time.monotonic() < deadline:
            batch = _batch(stale)
            answers = await self._reader.parse([entry.path for entry in batch])
            for entry, answer in zip(batch, answers, strict=False):
                self._index.put(entry.path, entry.stamp, self._masked(entry.path, answer))
            del stale[: len(answers)]
        waiting = set(stale)
        return [entry.path for entry in entries if entry not in waiting]

    def _masked(self, path: str, answer: Document | str) -> Document | str:
        """The parsers' own jail masks nothing."""
        jail = self._jail
        if not isinstance(jail, MaskingJail) or isinstance(answer, str):
            return answer
        if jail.is_secret(path):
            return WITHHELD
        sections = [
            replace(each, place=jail.mask(each.place), header=jail.mask(each.header))
            for each in answer.sections
        ]
        lines = jail.mask("\n".join(answer.lines)).split("\n") if answer.lines else []
        return replace(answer, summary=jail.mask(answer.summary), lines=lines, sections=sections)


def _or_cause(path: str, parsed: Document | str) -> Document:
    if isinstance(parsed, str):
        raise FileError(f"{path} {parsed}")
    return parsed


def _batch(entries: Sequence[DocumentFile]) -> list[DocumentFile]:
    batch, size = [], 0
    for entry in entries[:_BATCH_FILES]:
        batch.append(entry)
        if (size := size + entry.size) > _BATCH_BYTES:
            break
    return batch
