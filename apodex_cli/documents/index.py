"""The parsed documents of a session and their full-text index, and the same search over texts in memory."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath

from pydantic import TypeAdapter

from apodex_cli.documents.document import OCR_FAILED, Document, counted
from apodex_cli.documents.passages import Passage, passages
from apodex_cli.documents.query import folded, match_expressions, searchable
from sandbox.errors import FileError

_SCHEMA = """
CREATE TABLE IF NOT EXISTS documents (path TEXT PRIMARY KEY, stamp TEXT, gap TEXT, parsed BLOB);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(
    words, title, path UNINDEXED, place UNINDEXED, line UNINDEXED, text UNINDEXED, header UNINDEXED,
    tokenize = 'porter unicode61 remove_diacritics 2'
);
"""
_SCORES = """(
SELECT id, sum(part) AS score FROM (
    SELECT rowid AS id, 3 * rank AS part FROM passages WHERE passages MATCH ?
    UNION ALL SELECT rowid, rank FROM passages WHERE passages MATCH ?
) GROUP BY id
)"""
"""BM25 for each passage that matches, where lower is better. A major term counts as three minor ones."""
_UNREAD = "that OCR has not read yet. Search again for more."
_PARSED: TypeAdapter[Document | str] = TypeAdapter(Document | str)


class Index:
    def __init__(self, file: Path) -> None:
        self._file = file

    def stamps(self) -> dict[str, str]:
        with self._open() as database:
            return dict(database.execute("SELECT path, stamp FROM documents"))

    def gaps(self) -> dict[str, str]:
        """For each file that a search does not cover whole, why."""
        with self._open() as database:
            return dict(database.execute("SELECT path, gap FROM documents WHERE gap != ''"))

    def unread(self) -> set[str]:
        """The files that have pages for OCR."""
        with self._open() as database:
            rows = database.execute("SELECT path FROM documents WHERE gap GLOB ?", (f"* {_UNREAD}",))
            return {path for (path,) in rows}

    def get(self, path: str) -> Document | str:
        with self._open() as database:
            (parsed,) = database.execute("SELECT parsed FROM documents WHERE path = ?", (path,)).fetchone()
        return _PARSED.validate_json(parsed)

    def put(self, path: str, stamp: str, parsed: Document | str) -> None:
        found = passages(path, parsed) if isinstance(parsed, Document) else ()
        name = PurePosixPath(path).stem
        rows = (
            (searchable(p.text), searchable(f"{name} {p.place}"), path, p.place, p.line, p.text, p.header)
            for p in found
        )
        with self._open() as database:
            if database.execute("DELETE FROM documents WHERE path = ?", (path,)).rowcount:
                database.execute("DELETE FROM passages WHERE path = ?", (path,))
            database.execute(
                "INSERT INTO documents VALUES (?, ?, ?, ?)",
                (path, stamp, _gap(parsed), _PARSED.dump_json(parsed)),
            )
            database.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def search(self, question: str, paths: Sequence[str], most: int) -> list[Passage]:
        with self._open() as database:
            rows = database.execute(
                f"SELECT path, place, line, text, header FROM {_SCORES} CROSS JOIN passages"
                " ON passages.rowid = id WHERE path IN (SELECT value FROM json_each(?))"
                " ORDER BY score, id LIMIT ?",
                (*match_expressions(question), json.dumps(paths), most),
            )
            return [Passage(*row) for row in rows]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._file)) as database, database:
                database.executescript(_SCHEMA)
                yield database
        except sqlite3.Error as error:
            raise FileError(
                f"The index of documents failed: {error}. Check the free disk space, or delete {self._file}."
            ) from None


class MemoryIndex:
    """Texts that are not documents, each with a title. One thread at a time may search them."""

    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        rows = ((at, folded(text), folded(title)) for at, (text, title) in enumerate(texts))
        with self._database:
            self._database.executemany("INSERT INTO passages (rowid, words, title) VALUES (?, ?, ?)", rows)

    def search(self, question: str, hints: str) -> list[int]:
        """The positions of the texts that match, best first."""
        query = f"SELECT id FROM {_SCORES} ORDER BY score, id"
        return [at for (at,) in self._database.execute(query, match_expressions(question, hints))]


def _gap(parsed: Document | str) -> str:
    if isinstance(parsed, str):
        return parsed
    if not parsed.lines:
        return f"is a {parsed.summary}."
    if parsed.unread:
        return f"has {counted(len(parsed.unread), 'page')} {_UNREAD}"
    if failed := sum(parsed.lines[each.start].endswith(f": {OCR_FAILED}]") for each in parsed.sections):
        return f"has {counted(failed, 'page')} that OCR failed on."
    return "is so long that only its start is searched." if parsed.cut else ""
