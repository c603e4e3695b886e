"""The figures, words and quotations in a text, in forms that can be compared."""

import re
import unicodedata
from decimal import Decimal

from apodex_cli.documents.numbers import Figure, figures_in, readings

FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*[\w-]\.[A-Za-z]\w{0,7}\b")
_PLACE = re.compile(r"\b(?:lines?|pages?|rows?|steps?|tasks?|slides?) \d+(?:-\d+)?", re.IGNORECASE)
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]{2,}")
# Only for comparing a model's statements, never for a search. Rarity cannot tell "there were" from
# "annual fee" in a source of a few lines, and a true statement would be refuted for sharing them.
_COMMON = frozenset(
    _WORD.findall(
        "the an of in on at to for from by with and or but is are was were be been has have had it its this "
        "that these those as there which what will would according says said states file "
        "txt md csv json inputs"
    )
)
_STEM = 5
_QUOTATION = re.compile(r'(?<!\w)"([^"\n]+)"|“([^“”\n]+)”')
_LEAST_QUOTED = 3


def figures(statement: str) -> list[Figure]:
    """The figures that a statement asserts. Their signs are left to the reviewer."""
    return figures_in(_without_references(statement))


def values(text: str) -> set[Decimal]:
    """Every way to read the numbers of a source."""
    return readings(_without_references(text))


def words(text: str) -> set[str]:
    return {_stem(word) for word in _WORD.findall(text.casefold()) if word not in _COMMON}


def stemmed(text: str) -> str:
    return _WORD.sub(lambda word: f" {_stem(word[0])} ", text.casefold())


def quotations(statement: str) -> list[str]:
    quoted = (straight or curly for straight, curly in _QUOTATION.findall(re.sub(r"`[^`]*`", "", statement)))
    return [each for each in quoted if len(each.split()) >= _LEAST_QUOTED]


def flat(text: str) -> str:
    """Without the case, punctuation and line breaks that quoting may change."""
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))


def _stem(word: str) -> str:
    """The start of a word, so that "renews" meets "renewal" in any language."""
    return word[:_STEM].removesuffix("s")


def _without_references(text: str) -> str:
    """The digits of a file's name or of a line number assert nothing."""
    return _PLACE.sub(" ", FILE_NAME.sub(" ", text))
