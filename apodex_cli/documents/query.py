"""Turns text into what the index holds, and any question into FTS5 queries."""

import re
import unicodedata
from itertools import pairwise

_MOST_WORDS = 100
_SHORT = 3
# Written without spaces, so each character is indexed as a word, and a query asks for neighbours.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])")
# A line of a table of contents has a question's words and never its answer.
_CONTENTS_LINE = re.compile(r"^.*(?:\. ?){6}\s*\d+$", re.MULTILINE)
# Unicode does not count these as accented letters.
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})


def searchable(text: str) -> str:
    return folded(_CONTENTS_LINE.sub("", text))


def folded(text: str) -> str:
    return _UNSPACED.sub(r" \1 ", unicodedata.normalize("NFKC", text).casefold().translate(_STROKED))


def match_expressions(question: str, hints: str = "") -> tuple[str, str]:
    """Two queries that any word matches: the major terms of a question, and its minor terms with the hints.

    BM25 discounts the words that the documents use often, but "how" and "I" are frequent only in questions.
    Such words are short in most languages, so short words are minor. So are pairs of neighbours.
    """
    words = _words(question)
    major = [word for word in words if len(word) > _SHORT]
    minor = [word for word in words if len(word) <= _SHORT]
    pairs = [" ".join(pair) for pair in pairwise(words) if not all(map(_is_particle, pair))]
    return _any_of(major), _any_of(minor, pairs, _words(hints))


def _words(text: str) -> list[str]:
    return "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in folded(text[:4000])).split()


def _is_particle(word: str) -> bool:
    """A number is none, and nor is a character of a script without case, which may be half a word."""
    return len(word) <= _SHORT and word.islower()


def _any_of(*groups: list[str]) -> str:
    terms = [term for group in groups for term in [*dict.fromkeys(group)][:_MOST_WORDS]]
    return " OR ".join(f'"{term}"' for term in terms or [""])
