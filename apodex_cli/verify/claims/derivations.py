"""Computes again a figure that follows from others."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import permutations

from apodex_cli.documents.numbers import Figure

# With more terms, or fewer digits, some formula would give any figure.
_MOST_TERMS, _FEWEST_DIGITS = 8, 2


def derivation(figure: Figure, groups: Sequence[Sequence[Decimal]]) -> str | None:
    """As a formula of the figures in one of the groups."""
    formulas = (each for terms in groups if len(terms) > 1 for each in _formulas(figure, terms))
    return next((formula for value, formula in formulas if figure.is_among({value}, scaled=False)), None)


def _formulas(figure: Figure, terms: Sequence[Decimal]) -> Iterator[tuple[Decimal, str]]:
    total, added = sum(terms, Decimal()), " + ".join(map(str, terms))
    yield total, added
    if len(terms) > _MOST_TERMS or len(figure.value.as_tuple().digits) < _FEWEST_DIGITS:
        return
    if figure.text.endswith("%"):
        yield from ((term / total, f"{term} / ({added})") for term in terms if total)
    else:
        yield total / len(terms), f"({added}) / {len(terms)}"
    for one, other in permutations(dict.fromkeys(filter(None, terms)), 2):
        yield one / other, f"{one} / {other}"
        if figure.text.endswith("%"):
            yield abs(one - other) / other, f"({one} - {other}) / {other}"
        else:
            yield from (
                (one + other, f"{one} + {other}"),
                (one - other, f"{one} - {other}"),
                (one * other, f"{one} * {other}"),
            )
