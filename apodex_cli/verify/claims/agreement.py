"""Reads the labelled figures of deliverables, and finds those on which they disagree."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

from apodex_cli.documents import kinds
from apodex_cli.documents.numbers import Figure
from apodex_cli.session.records import Claim, Evidence
from apodex_cli.verify.claims.sources import Source
from apodex_cli.verify.claims.statements import key_statements
from apodex_cli.verify.claims.wording import figures

_LABELLED = re.compile(r"\W*+(.{1,60}?)\s*[:=|]\W*+(\d.{0,20})")
_MOST_ROWS = 2000


@dataclass(frozen=True)
class LabelledFigure:
    source: Source
    statement: str
    label: frozenset[str]
    figure: Figure


def statements_in(source: Source) -> list[str]:
    """For a table or JSON, each figure with its label."""
    if kinds.suffix(source.name) in (".json", *kinds.DELIMITED):
        return [f"{label}: {value}" for label, value in _fields(source) if figures(value)]
    return key_statements("\n".join(source.lines), every_sentence=False)


def disagreements(deliverables: Sequence[Source]) -> Iterator[Claim]:
    """Files of one type are taken for siblings, such as one for each region, which may well differ."""
    entries = defaultdict[frozenset[str], defaultdict[str, list[LabelledFigure]]](lambda: defaultdict(list))
    for entry in (entry for source in deliverables for entry in _entries(source)):
        entries[entry.label][kinds.suffix(entry.source.name)].append(entry)
    for by_type in entries.values():
        for one, other in combinations((found[0] for found in by_type.values() if len(found) == 1), 2):
            same = one.figure.is_among({other.figure.value}) or other.figure.is_among({one.figure.value})
            if not same and one.figure.text.endswith("%") == other.figure.text.endswith("%"):
                yield Claim(
                    statement=one.statement,
                    origin=one.source.name,
                    verdict="refuted",
                    reason=f"{other.source.name} has {other.figure.text} for it.",
                    evidence=(Evidence(source=other.source.name, place="", text=other.statement),),
                )


def _entries(source: Source) -> Iterator[LabelledFigure]:
    two_columns = kinds.suffix(source.name) in kinds.DELIMITED and len(next(_rows(source), ())) == 2
    sections = sum(line.startswith("#") for line in source.lines) > 1
    for statement in statements_in(source):
        if (found := _LABELLED.fullmatch(statement)) and len(stated := figures(found[2])) == 1:
            label = re.findall(r"[^\W_]+", found[1].casefold())
            # Under a heading, a label of one word is only that section's.
            if not (sections and len(label) == 1):
                yield LabelledFigure(source, statement, frozenset(label), stated[0])
            if two_columns:
                # A report lists such a table by its rows' names alone.
                column = re.findall(r"[^\W_]+", next(_rows(source))[1].casefold())
                yield LabelledFigure(source, statement, frozenset(label) - set(column), stated[0])


def _fields(source: Source) -> Iterator[tuple[str, str]]:
    with suppress(ValueError, RecursionError, csv.Error):
        if kinds.suffix(source.name) == ".json":
            yield from _leaves(json.loads("\n".join(source.lines)), "")
            return
        rows = _rows(source)
        header = next(rows, [])
        for row in rows:
            yield from (
                (f"{row[0]} {column}", cell) for column, cell in zip(header[1:], row[1:], strict=False)
            )


def _rows(source: Source) -> Iterator[list[str]]:
    return csv.reader(source.lines[:_MOST_ROWS], delimiter="\t" if source.name.endswith(".tsv") else ",")


def _leaves(value: object, label: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{label} {key}".strip())
    elif isinstance(value, list):
        for inner in value:
            names = (
                [each for each in inner.values() if isinstance(each, str)] if isinstance(inner, dict) else []
            )
            yield from _leaves(inner, " ".join([label, *names[:1]]).strip())
    else:
        yield label, str(value)
