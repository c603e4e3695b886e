"""The figures, words and quotations in a text, in forms that can be compared."""

import calendar
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*[\w-]\.[A-Za-z]\w{0,7}\b")
_PLACE = re.compile(r"\b(?:lines?|pages?|rows?|steps?|tasks?|slides?) \d+(?:-\d+)?", re.IGNORECASE)
_FIGURE = re.compile(
    r"(?<![A-Za-z_\d.])(\d{1,3}(?:,\d{3}){1,8}(?!\d)|\d{1,30})(\.\d{1,30})?"
    r"(?: ?(%|percent\b|thousand\b|million\b|billion\b)|(k|M|bn)\b)?"
)
_SCALES = {"%": -2, "percent": -2, "thousand": 3, "k": 3, "million": 6, "M": 6, "billion": 9, "bn": 9}
_DECIMAL_COMMA = re.compile(r"(\d{1,3}(?:[. '\u00a0\u202f]\d{3}){1,8}|\d{1,30})(?:,(\d{1,30}))?")
_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"
_SPELT = {word: number for number, word in enumerate(_ONES.split())}
_SPELT |= {word: 10 * number for number, word in enumerate(_TENS.split(), 2)}
_SPELT |= {name.lower(): number for number, name in enumerate(calendar.month_name) if name}
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]{2,}")
_COMMON = frozenset(
    _WORD.findall(
        "the an of in on at to for from by with and or but is are was were be been has have had it its this "
        "that these those as there which what will would according says said states file "
        "txt md csv json inputs"
    )
)
_STEM = 5
_QUOTATION = re.compile(r'(?<!\w)"([^"\n]+)"|“([^”\n]+)”')
_LEAST_QUOTED = 3


@dataclass(frozen=True)
class Figure:
    text: str
    value: Decimal
    scale: int = 0
    """The power of ten that a word or a percent sign after it stands for."""

    def is_among(self, values: set[Decimal]) -> bool:
        """Rounding is allowed for, to the figure's last digit. Signs are left to the reviewer."""
        slack = Decimal(5).scaleb(int(self.value.as_tuple().exponent) - 1)
        return any(
            abs(value.scaleb(-scale) - self.value) <= slack for value in values for scale in {0, self.scale}
        )


def figures(statement: str) -> list[Figure]:
    """Those that it asserts, which the digits of a file's name or of a line number are not."""
    return [
        Figure(
            found[0],
            Decimal(found[1].replace(",", "") + (found[2] or "")),
            _SCALES.get(found[3] or found[4], 0),
        )
        for found in _FIGURE.finditer(_PLACE.sub(" ", FILE_NAME.sub(" ", statement)))
    ]


def values(text: str) -> set[Decimal]:
    """Every way to read the numbers of a source, where 3,400 may be one number, or two cells."""
    plain = [*figures(text), *figures(text.replace(",", " "))]
    found = {figure.value.scaleb(scale) for figure in plain for scale in {0, figure.scale}}
    found |= {
        Decimal(re.sub(r"\D", "", whole) + f".{part}")
        for whole, part in _DECIMAL_COMMA.findall(text)
        if part or not whole.isdigit()
    }
    return found | {Decimal(_SPELT[word]) for word in _WORD.findall(text.lower()) if word in _SPELT}


def words(text: str) -> set[str]:
    """Cut short, so that "renews" meets "renewal"."""
    return {word[:_STEM].removesuffix("s") for word in _WORD.findall(text.casefold()) if word not in _COMMON}


def quotations(statement: str) -> list[str]:
    quoted = (straight or curly for straight, curly in _QUOTATION.findall(re.sub(r"`[^`]*`", "", statement)))
    return [each for each in quoted if len(each.split()) >= _LEAST_QUOTED]


def flat(text: str) -> str:
    """Without the case, punctuation and line breaks that quoting may change."""
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))
