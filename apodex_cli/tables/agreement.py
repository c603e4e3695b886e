"""Whether two queries have given the same answer."""

from collections.abc import Sequence
from decimal import Decimal

from apodex_cli.tables.records import Cell, Result

_FEWEST_DECIMALS = 2


def agree(one: Result, other: Result) -> bool:
    """Names, order and rounding do not count, and one may have columns that the other lacks."""
    if one.count != other.count:
        return False
    narrow, wide = sorted((one, other), key=lambda result: len(result.columns))
    places: list[int] = []
    for at in range(len(narrow.columns)):
        free = (place for place in range(len(wide.columns)) if place not in places)
        if (place := next((p for p in free if _same_rows(narrow, [at], wide, [p])), None)) is None:
            return False
        places.append(place)
    # Sharing a column of labels says nothing of the figures beside them.
    has_figures = any(narrow.is_numeric) or narrow.count == 1 or len(places) == len(wide.columns)
    return has_figures and _same_rows(narrow, range(len(places)), wide, places)


def _same_rows(one: Result, ours: Sequence[int], other: Result, theirs: Sequence[int]) -> bool:
    first, second = (
        sorted(([_value(row[at], result.is_numeric[at]) for at in places] for row in result.rows), key=_order)
        for result, places in ((one, ours), (other, theirs))
    )
    return all(_same(a, b) for x, y in zip(first, second, strict=True) for a, b in zip(x, y, strict=True))


def _value(cell: Cell, is_numeric: bool) -> Decimal | str:
    number = Decimal(cell) if cell and is_numeric else None
    return number if number is not None and number.is_finite() else cell or ""


def _order(row: Sequence[Decimal | str]) -> tuple[list[str], list[Decimal]]:
    return [each for each in row if isinstance(each, str)], [
        each for each in row if isinstance(each, Decimal)
    ]


def _same(one: Decimal | str, other: Decimal | str) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return str(one) == str(other)
    last = min(max(int(each.as_tuple().exponent) for each in (one, other)), -_FEWEST_DECIMALS)
    return abs(one - other) <= Decimal(5).scaleb(last - 1)
