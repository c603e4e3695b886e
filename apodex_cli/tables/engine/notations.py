"""The ways in which numbers and dates are written, each with the SQL that reads it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from apodex_cli.tables.engine.connection import literal

MISSING = ("na", "n/a", "nan", "null", "none", "#n/a", "n.a.", "-", "--", "\u2013", "\u2014", "?", ".", "..")
"""What programs and statistics offices write for no value, in a column of numbers or dates."""

_WHOLE = r"(?:0|[1-9][0-9]{0,17})"
_SPACES = " '\u00a0\u202f\u2009\u2019"
_MINUS = "-\u2212\u2013"
_SYMBOL = "[$€£¥₹₽₩₺%‰°]"
_UNIT = re.compile(
    rf"[(+{_MINUS}]?((?:[A-Z]{{0,2}}{_SYMBOL}|[A-Z]{{3}}(?=\s))?)\s?[+{_MINUS}]?[0-9.,][0-9.,{_SPACES}]*?"
    rf"((?:{_SYMBOL}\w?|(?<=\s)[^\W\d][\w/²³]{{0,11}})?)[-)]?".replace(f"+{_MINUS}", f"+\\{_MINUS}")
)
_DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y")
_OTHER_DATES = (
    *(
        "%d.%m.%Y",
        "%d.%m.%y",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%Y-%m-%d",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%b-%Y",
        "%d-%b-%y",
    ),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%A, %B %d, %Y", "%a, %d %b %Y", "%Y年%m月%d日"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = r"[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"


@dataclass(frozen=True)
class Notation:
    type: str
    pattern: str
    reading: str = "@"
    """SQL, with @ for a text that fits the pattern."""
    convention: str = ""
    """Where a text can be read in two ways: which one this is."""
    note: str = ""
    date_format: str = ""

    @property
    def is_number(self) -> bool:
        return self.type in ("BIGINT", "DOUBLE")

    def fits(self, text: str) -> bool:
        return bool(re.fullmatch(self.pattern, text)) and (
            not self.date_format or _is_date(text, self.date_format)
        )

    def sql(self, column: str) -> str:
        """NULL for a text that does not fit."""
        value = f"try_cast({self.reading.replace('@', column)} AS {self.type})"
        return f"CASE WHEN regexp_full_match({column}, {literal(self.pattern)}) THEN {value} END"


def notations(sample: Collection[str]) -> Iterator[Notation]:
    """Those that the texts might have, the plainest first."""
    yield Notation("BIGINT", rf"[-+]?{_WHOLE}")
    plain = rf"[-+]?(?:{_WHOLE}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
    yield Notation("DOUBLE", plain, convention="point")
    units = {found.groups() for found in map(_UNIT.fullmatch, sample) if found and any(found.groups())}
    before, after = next(iter(units)) if len(units) == 1 else ("", "")
    yield _number(".", ",", before, after, "point")
    yield _number(",", ".", before, after, "comma")
    yield Notation("BOOLEAN", "(?i:true|false)")
    yield Notation("DATE", _ISO_DATE)
    yield Notation("TIMESTAMP", rf"{_ISO_DATE}(?:{_ISO_TIME})?")
    zoned = rf"{_ISO_DATE}{_ISO_TIME} ?(?:Z|[-+][0-9]{{2}}(?::?[0-9]{{2}})?)"
    yield Notation("TIMESTAMP", zoned, "try_cast(@ AS TIMESTAMPTZ)", note="times are in UTC")
    dated = [text for text in sample if re.search(r"\d\D+\d", text) and 5 < len(text) < 40]
    for convention, dates in (("day", _DAY_FIRST), ("month", _MONTH_FIRST), ("", _OTHER_DATES)):
        for form, time in ((date + time, time) for date in dates for time in _TIMES):
            if 2 * len(dated) > len(sample) and any(
                _is_date(text, form) for text in dated[:: len(dated) // 3 + 1]
            ):
                kind, years = "TIMESTAMP" if time else "DATE", ".*[0-9]{4}.*" if "%Y" in form else ".*"
                yield Notation(kind, years, f"try_strptime(@, {literal(form)})", convention, date_format=form)


def _number(decimal: str, thousands: str, before: str, after: str, convention: str) -> Notation:
    mark = f"[{thousands}{_SPACES}]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+{mark}[0-9]{{3}}"
    digits = rf"(?:(?:{grouped}|{_WHOLE})(?:[{decimal}][0-9]+)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    sign, gap = f"[{_MINUS}+]?", "[ \u00a0\u202f]?"
    lead, unit = (f"(?:{each.replace('$', '[$]')})?" for each in (before, after))
    figure = f"{lead}{gap}{sign}{digits}{gap}{unit}"
    bare = f"regexp_replace(regexp_extract(@, {literal(digits)}), {literal(mark)}, '', 'g')"
    is_negative = f"regexp_matches(@, {literal(f'^[^0-9]*[{_MINUS}(]|-$')})"
    return Notation(
        "DOUBLE",
        rf"{sign}{figure}|{figure}-|{lead}{gap}\({figure}\)",
        f"if({is_negative}, '-', '') || replace({bare}, ',', '.')",
        convention,
        f"values are in {before or after}" if before or after else "",
    )


def _is_date(text: str, form: str) -> bool:
    try:
        return bool(datetime.strptime(text, form))
    except ValueError:
        return False
