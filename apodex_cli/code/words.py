"""Spells code and requests alike for a full-text search, which then finds a name by its parts."""

import re
from collections.abc import Iterable
from functools import lru_cache

from apodex_cli.documents.query import folded

TOKENIZER = "tokenize = 'porter unicode61 remove_diacritics 2'"
_WORD = re.compile(r"\w{1,80}")
_BLANKED = bytes(byte if byte > 127 or _WORD.match(chr(byte)) else ord(" ") for byte in range(256))
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Not like a word of any human language: snake_case, camelCase, a call, a member, or in backticks.
_NAME = re.compile(r"(?<!\w)(?:(\w*(?:_|[a-z][A-Z])\w*)|(\w+)\()|(?:(?<=\w\.)|`)(\w+)")


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def vocabulary(text: str) -> set[str]:
    """Each of its words once. Splitting first leaves the slower pattern little to read."""
    pieces = set(text.encode(errors="replace").translate(_BLANKED).split())
    return set(words(b" ".join(pieces).decode()))


def spelt(names: Iterable[str]) -> str:
    return " ".join(map(_with_parts, names))


def code_names(text: str) -> list[str]:
    """The words of a request that are written as code."""
    found = ("".join(groups) for word in text.split() for groups in _NAME.findall(word[:200]))
    return list(dict.fromkeys(found))


def whole(name: str) -> str:
    """The one term that stands for a name."""
    return name.replace("_", "").lower()


@lru_cache(maxsize=1 << 18)
def _with_parts(word: str) -> str:
    if not word.isascii():
        return folded(word)
    parts = _PART.findall(word)
    return " ".join([whole(word), *parts]) if len(parts) > 1 else whole(word)
