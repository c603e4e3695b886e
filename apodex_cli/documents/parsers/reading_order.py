"""Puts the pieces of text that OCR found into lines: prose column by column, and a table row by row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

_PROSE_LENGTH = 25
_FEWEST_LINES = 4
_HYPHENATED = re.compile(r"(?<=[^\W\d_]{2})-\n(?=[a-zß-öø-ÿ][^|\n]*$)", re.MULTILINE)


@dataclass(frozen=True)
class Piece:
    text: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


def in_reading_order(pieces: Sequence[Piece]) -> str:
    """A word that runs on to the next line is joined, as it is in a PDF's own text."""
    return _HYPHENATED.sub("", "\n".join(_lines(sorted(pieces, key=lambda piece: piece.middle))))


def _lines(pieces: Sequence[Piece]) -> Iterator[str]:
    edges = [piece.left for piece in pieces if len(piece.text) >= _PROSE_LENGTH]
    gutter = max(edges, key=lambda at: _prose_lines(*_sides(pieces, at)), default=0)
    if _prose_lines(*_sides(pieces, gutter)) < _FEWEST_LINES:
        yield from _rows(pieces)
        return
    pending: list[Piece] = []
    # A heading across the columns ends those above it.
    for _, group in groupby(pieces, lambda piece: _crosses(piece, gutter)):
        sides = _sides(band := list(group), gutter)
        if _prose_lines(*sides) < _FEWEST_LINES or not all(map(_is_prose, sides)):
            pending += band
            continue
        yield from _rows(pending)
        pending = []
        for side in sides:
            yield from _lines(side)
    yield from _rows(pending)


def _crosses(piece: Piece, at: float) -> bool:
    slack = piece.bottom - piece.top
    return piece.left + slack < at < piece.right - slack


def _sides(pieces: Sequence[Piece], at: float) -> tuple[list[Piece], list[Piece]]:
    beside = [piece for piece in pieces if not _crosses(piece, at)]
    return (
        [piece for piece in beside if piece.left + piece.right < 2 * at],
        [piece for piece in beside if piece.left + piece.right >= 2 * at],
    )


def _long(pieces: Sequence[Piece]) -> int:
    return sum(len(piece.text) >= _PROSE_LENGTH for piece in pieces)


def _prose_lines(left: Sequence[Piece], right: Sequence[Piece]) -> int:
    return min(_long(left), _long(right))


def _is_prose(pieces: Sequence[Piece]) -> bool:
    return _long(pieces) > 0.6 * len(pieces)


def _rows(pieces: Sequence[Piece]) -> Iterator[str]:
    rows: list[list[Piece]] = []
    for piece in pieces:
        first = rows[-1][0] if rows else None
        if first and piece.middle - first.middle < min(p.bottom - p.top for p in (first, piece)) / 2:
            rows[-1].append(piece)
        else:
            rows.append([piece])
    for row in rows:
        row.sort(key=lambda piece: piece.left)
        yield row[0].text + "".join(
            (" | " if then.left - piece.right > then.bottom - then.top else " ") + then.text
            for piece, then in pairwise(row)
        )
