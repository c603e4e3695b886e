"""The figures, words and quotations in a text, in forms that can be compared."""

import re
import unicodedata
from decimal import Decimal

from apodex_cli.documents.numbers import Figure, figures_in, readings
from apodex_cli.tools.web_results import URL

FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*[\w-]\.[A-Za-z]\w{0,7}\b")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]{3,}")
_STEM = 5
_QUOTATION = re.compile(r'(?<!\w)"([^"\n]+)"|[“„«「]([^“”„«»「」\n]+)[”“»」]')
_LEAST_QUOTED = 3


def without_names(text: str) -> str:
    """Those of files and of web pages."""
    return FILE_NAME.sub(" ", URL.sub(" ", text))


def file_names(text: str) -> list[str]:
    return FILE_NAME.findall(URL.sub(" ", text))


def figures(statement: str) -> list[Figure]:
    """The figures that a statement asserts. A name has none, and signs are left to the reviewer."""
    return figures_in(without_names(statement))


def values(text: str) -> set[Decimal]:
    """Every way to read the numbers of a source."""
    return readings(FILE_NAME.sub(" ", text))


def words(text: str) -> set[str]:
    return {_stem(word) for word in _WORD.findall(text.casefold())}


def quotations(statement: str) -> list[str]:
    quoted = (straight or curly for straight, curly in _QUOTATION.findall(re.sub(r"`[^`]*`", "", statement)))
    return [each for each in quoted if len(each.split()) >= _LEAST_QUOTED]


def flat(text: str) -> str:
    """Without the case, punctuation and line breaks that quoting may change."""
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))


def _stem(word: str) -> str:
    """The start of a word, so that "renews" meets "renewal" in any language."""
    return word[:_STEM].removesuffix("s")
