"""Reads the numbers in a text, however its language writes them."""

import re
from dataclasses import dataclass
from decimal import Decimal

# Bounded, since arithmetic on a million digits overflows.
NUMERAL = r"(?:\d{1,3}(?:,\d{3}){1,99}(?!\d)|\d{1,300})(?:\.\d{1,300})?"
_WITH_COMMA = r"(?:\d{1,3}(?:[. '\u00a0\u202f]\d{3}){1,99}(?!\d)|\d{1,300})(?:,\d{1,300})?"
_START = re.compile(r"(?<![A-Za-z_\d.])\d")
_POINT, _COMMA, _AFTER = re.compile(NUMERAL), re.compile(_WITH_COMMA), re.compile(r"\s?(%|[^\W\d_])")


@dataclass(frozen=True)
class Figure:
    text: str
    value: Decimal
    rival: Decimal | None = None
    """The other reading of one like 1.234."""
    scales: tuple[int, ...] = (0,)
    """The powers of ten that a percent sign after it stands for, or that a word may, such as "million"."""

    def is_among(self, values: set[Decimal], *, scaled: bool = True) -> bool:
        """Rounding is allowed for, to the figure's last digit."""
        return any(
            abs(value.scaleb(-scale) - own) <= rounding_error(own)
            for own in (self.value, self.rival)
            if own is not None
            for scale in self.scales
            if scaled or scale <= 0
            for value in values
            if value or not own
        )


def value_of(numeral: str) -> Decimal:
    return Decimal(numeral.replace(",", ""))


def rounding_error(value: Decimal) -> Decimal:
    """Half a unit of the value's last digit."""
    return Decimal(5).scaleb(int(value.as_tuple().exponent) - 1)


def figures_in(text: str) -> list[Figure]:
    """The numbers that are written in digits, without their signs. The longer reading of each wins."""
    found, at = [], 0
    while start := _START.search(text, at):
        point, comma = (each.match(text, start.start()) for each in (_POINT, _COMMA))
        assert point and comma
        at = max(point.end(), comma.end())
        values = [value_of(point[0])] * (point.end() == at)
        values += [Decimal(re.sub(r"[^\d,]", "", comma[0]).replace(",", "."))] * (comma.end() == at)
        after = _AFTER.match(text, at)
        is_percent = bool(after and after[1] == "%")
        scales = (0, -2) if is_percent else (0, 6, 9) if after else (0,)
        found.append(Figure(text[start.start() : at] + "%" * is_percent, values[0], values[-1], scales))
    return found


def readings(text: str) -> set[Decimal]:
    """Every way to read the numbers of a text, where 3,400 may be one number, or two cells."""
    figures = [*figures_in(text), *figures_in(re.sub(r"[,\s]", ";", text))]
    return {
        value.scaleb(scale)
        for figure in figures
        for value in (figure.value, figure.rival)
        if value is not None
        for scale in figure.scales
        if scale <= 0
    }
