"""What passes between apodex and the engine in the jail. It needs only the standard library."""

import base64
import json
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from apodex_cli.documents import blocks

Cell = str | None
DRAWN = (".png", ".svg")
SAVED_AS = (".csv", ".tsv", ".json", ".md", ".txt", *DRAWN, *blocks.WRITTEN)
_PLACEHOLDER = re.compile(r"\{([^{}\n]+)\}")


@dataclass(frozen=True)
class TableFile:
    path: str
    size: int
    stamp: str
    name: str
    """Of its table, and the start of those of its sheets."""
    group: str = ""
    """Of a view of all the files in its folder, if they have the same columns."""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    heading: str
    """As the file has it."""
    examples: Sequence[str] = ()
    is_listed: bool = False
    """Whether the examples are all of its values."""
    has_gaps: bool = False
    note: str = ""
    """How it was read, where that bears on a figure."""
    doubt: str = ""
    """Why a figure from it may be wrong."""


@dataclass(frozen=True)
class Table:
    name: str
    source: str
    rows: int
    columns: Sequence[Column]
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()
    members: Sequence[str] = ()
    """Of a view of several files: their own tables."""


@dataclass(frozen=True)
class Result:
    columns: Sequence[str] = ()
    is_numeric: Sequence[bool] = ()
    rows: Sequence[Sequence[Cell]] = ()
    """The first ones."""
    count: int = 0
    error: str = ""
    tables: Sequence[str] = ()
    """Those that the query reads."""
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()
    saved: str = ""
    """The file's bytes, in Base64. For a document, those of all the rows as JSON."""


@dataclass(frozen=True)
class Export:
    suffix: str
    template: str = ""
    chart: str = ""


@dataclass(frozen=True)
class Findings:
    tables: Sequence[Table] = ()
    unreadable: Sequence[str] = ()
    """A sentence for each file."""
    results: Sequence[Result] = field(default_factory=tuple)


def saved_table(result: Result) -> blocks.Table:
    return blocks.Table(json.loads(base64.b64decode(result.saved)), result.is_numeric)


def filled(template: str, columns: Sequence[str], row: Sequence[Cell]) -> str:
    """With the row's value for each {column}. Raises Unwritable if there is no such column."""
    values = dict(zip(columns, row, strict=True))
    if unknown := set(_PLACEHOLDER.findall(template)) - values.keys():
        raise blocks.Unwritable(f"The result has no column {min(unknown)}. It has: {', '.join(columns)}.")
    return _PLACEHOLDER.sub(lambda found: values[found[1]] or "", template)


def identifier(heading: str, taken: Collection[str], fallback: str) -> str:
    """A name that needs no quotes, and is none of those that are `taken`, which are in lower case."""
    spelt = unicodedata.normalize("NFC", heading).replace("%", " percent ").replace("#", " number ")
    name = re.sub(r"\W+", "_", spelt).strip("_")[:60] or fallback
    name = f"{fallback[0]}_{name}" if name[0].isdigit() else name
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, f"{name}_", *numbered) if each.lower() not in taken)


def words_of(sql: str) -> set[str]:
    return set(re.findall(r"\w+", sql.lower()))


def telling_numbers(text: str) -> list[str]:
    """The whole numbers of three digits or more that stand alone. A smaller one is in any table."""
    return re.findall(r"(?<![\w.,/-])-?\d{3,12}(?![\w%/-]|[.,]\w)", text)
