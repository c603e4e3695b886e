"""Chooses the type of each column of `raw`, from all of its cells. What could mean two things stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from apodex_cli.documents.document import counted
from apodex_cli.tables.engine.connection import Connection, literal
from apodex_cli.tables.engine.notations import MISSING, Notation, notations

_SAMPLED_ROWS, _SAMPLED_VALUES = 5000, 200
_NEARLY_ALL = 0.8
_RIVALS = {"point": "comma", "comma": "point", "day": "month", "month": "day"}
_IS_MISSING = f"(length(@) < 5 AND lower(@) IN ({', '.join(map(literal, MISSING))}))"


@dataclass(frozen=True)
class Typed:
    sql: str
    note: str = ""
    doubt: str = ""
    loses_text: bool = False
    """Whether some cells are not of its type, and become NULL."""


@dataclass(frozen=True)
class _Fit:
    notation: Notation
    misfits: int
    example: str
    """One with a digit, if there is any."""


def usual_notation(database: Connection, column: str) -> Notation | None:
    """The one that most of the column's first values have."""
    sample = _sample(database, column)
    best = max(notations(sample), key=lambda each: sum(map(each.fits, sample)))
    return best if 2 * sum(map(best.fits, sample)) >= len(sample) > 0 else None


def typed(database: Connection, columns: Sequence[str], separator: str) -> list[Typed]:
    """A convention that one column proves holds for the others."""
    samples = [_sample(database, column) for column in columns]
    fits = [_best_fits(database, *each) for each in zip(columns, samples, strict=True)]
    proven = {
        each[0].notation.convention
        for each, sample in zip(fits, samples, strict=True)
        if len(each) == 1 and _has_marks(sample)
    }
    return [_settled(*each, proven, separator) for each in zip(columns, samples, fits, strict=True)]


def _sample(database: Connection, column: str) -> list[str]:
    query = (
        f"SELECT DISTINCT @ FROM (SELECT @ FROM raw WHERE NOT {_IS_MISSING} LIMIT {_SAMPLED_ROWS})"
        f" ORDER BY hash(@) LIMIT {_SAMPLED_VALUES}"
    )
    return [text for (text,) in database.execute(query.replace("@", column)).fetchall()]


def _has_marks(sample: Sequence[str]) -> bool:
    return any(re.search(r"\d[-.,/]\d", text) for text in sample)


def _best_fits(database: Connection, column: str, sample: Sequence[str]) -> list[_Fit]:
    """None, one, or two that fit as well as each other and give other values."""
    counts = {each: sum(map(each.fits, sample)) for each in notations(sample)}
    most = max(counts.values())
    best: list[_Fit] = []
    for notation in (each for each, count in counts.items() if count == most and 2 * most >= len(sample) > 0):
        is_rival = len(best) == 1 and _RIVALS.get(best[0].notation.convention) == notation.convention
        if best and not best[0].misfits and not is_rival:
            continue
        misfits, filled, example = _misfits(database, column, notation)
        if misfits > (1 - _NEARLY_ALL) * filled + 1e-9 or example.lstrip("+-").isdigit():
            continue
        if not best or misfits < best[0].misfits:
            best = [_Fit(notation, misfits, example)]
        elif (
            misfits == best[0].misfits and is_rival and _differ(database, column, notation, best[0].notation)
        ):
            best.append(_Fit(notation, misfits, example))
    return best


def _misfits(database: Connection, column: str, notation: Notation) -> tuple[int, int, str]:
    query = (
        "SELECT count(*), (SELECT count(@) FROM raw),"
        " coalesce(arg_max(@, regexp_matches(@, '[0-9]')::INT), '')"
        f" FROM raw WHERE NOT {_IS_MISSING} AND "
    )
    (row,) = database.execute(f"{query.replace('@', column)} {notation.sql(column)} IS NULL").fetchall()
    return row[0], row[1], row[2]


def _differ(database: Connection, column: str, one: Notation, other: Notation) -> bool:
    query = f"SELECT 1 FROM raw WHERE {one.sql(column)} != {other.sql(column)} LIMIT 1"
    return bool(database.execute(query).fetchall())


def _settled(
    column: str, sample: Sequence[str], fits: Sequence[_Fit], proven: set[str], separator: str
) -> Typed:
    if not fits:
        return Typed(column, _remark(sample), _mixture(sample))
    example = next((text for text in sample if _has_marks([text])), sample[0])
    note = ""
    if fits[1:] and len(agreed := [each for each in fits if each.notation.convention in proven]) == 1:
        fits = agreed
    elif fits[1:] and not fits[0].notation.is_number:
        return Typed(
            column,
            doubt=f"is text, since {example!r} may have the day or the month first",
        )
    elif fits[1:]:
        # Decimals come all with three places or with any number, but seldom with three or none.
        looks_grouped = "." in example and not all(_has_marks([text]) for text in sample)
        if separator == ";" or (separator and looks_grouped):
            return Typed(
                column,
                doubt=f"is text, since the mark in {example!r} may stand for thousands or for decimals",
            )
        note = f"{example!r} is read with a separator of thousands" if "," in example else ""
    fit = fits[0]
    notes = [note, fit.notation.note]
    lost = (
        f"what is like {fit.example[:40]!r} counts as empty ({counted(fit.misfits, 'cell')})"
        if fit.misfits
        else ""
    )
    if is_doubtful := any(map(str.isdigit, fit.example)):
        lost = f"has mixed notations, and {lost}"
    return Typed(
        fit.notation.sql(column),
        "; ".join(filter(None, notes if is_doubtful else [*notes, lost])),
        lost if is_doubtful else "",
        loses_text=bool(fit.misfits),
    )


def _remark(sample: Sequence[str]) -> str:
    """On a column that stays text."""
    others = [text for text in sample if not re.fullmatch(r"[-+]?[0-9.,]+", text)]
    if others and 2 * len(others) < len(sample):
        return f"values are text, since some such as {others[0][:40]!r} are no numbers"
    return "some values differ only in case" if len({text.lower() for text in sample}) < len(sample) else ""


def _mixture(sample: Sequence[str]) -> str:
    """For a column whose values are all numbers or all dates, but in no one notation."""
    kinds = [{each.is_number for each in notations([text]) if each.fits(text)} for text in sample[:20]]
    is_mixed = kinds[1:] and set.intersection(*kinds) and not all(map(str.isdigit, sample[:20]))
    return (
        f"is text, since it mixes notations or units, as in {', '.join(map(repr, sample[:3]))}"
        if is_mixed
        else ""
    )
