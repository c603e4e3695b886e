"""Reads the numbers in a text."""

import calendar
import re
from dataclasses import dataclass
from decimal import Decimal

# Bounded, since arithmetic on a million digits overflows.
NUMERAL = r"(?:\d{1,3}(?:,\d{3}){1,99}(?!\d)|\d{1,300})(?:\.\d{1,300})?"
POWERS = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES = POWERS | {"%": -2, "percent": -2, "k": 3, "M": 6, "bn": 9}
_FIGURE = re.compile(
    rf"(?<![A-Za-z_\d.])({NUMERAL})(?: ?(%|(?:percent|{'|'.join(POWERS)})\b)|(k|M|bn)\b)?",
)
_DECIMAL_COMMA = re.compile(r"(\d{1,3}(?:[. '\u00a0\u202f]\d{3}){1,8}|\d{1,30})(?:,(\d{1,30}))?")
_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"
_SPELT = {word: number for number, word in enumerate(_ONES.split())}
_SPELT |= {word: 10 * number for number, word in enumerate(_TENS.split(), 2)}
_SPELT |= {name.lower(): number for number, name in enumerate(calendar.month_name) if name}


@dataclass(frozen=True)
class Figure:
    text: str
    value: Decimal
    scale: int = 0
    """The power of ten that a word or a percent sign after it stands for."""

    def is_among(self, values: set[Decimal]) -> bool:
        """Rounding is allowed for, to the figure's last digit."""
        slack = rounding_error(self.value)
        return any(
            abs(value.scaleb(-scale) - self.value) <= slack for value in values for scale in {0, self.scale}
        )


def value_of(numeral: str) -> Decimal:
    return Decimal(numeral.replace(",", ""))


def rounding_error(value: Decimal) -> Decimal:
    """Half a unit of the value's last digit."""
    return Decimal(5).scaleb(int(value.as_tuple().exponent) - 1)


def figures_in(text: str) -> list[Figure]:
    """The numbers that are written in digits, without their signs."""
    return [
        Figure(found[0], value_of(found[1]), _SCALES.get(found[2] or found[3], 0))
        for found in _FIGURE.finditer(text)
    ]


def readings(text: str) -> set[Decimal]:
    """Every way to read the numbers of a text, where 3,400 may be one number, or two cells."""
    plain = [*figures_in(text), *figures_in(text.replace(",", " "))]
    found = {figure.value.scaleb(scale) for figure in plain for scale in {0, figure.scale}}
    found |= {
        Decimal(re.sub(r"\D", "", whole) + f".{part}")
        for whole, part in _DECIMAL_COMMA.findall(text)
        if part or not whole.isdigit()
    }
    return found | {
        Decimal(_SPELT[word]) for word in re.findall(r"[^\W\d_]+", text.lower()) if word in _SPELT
    }
