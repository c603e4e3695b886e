"""Matches a quotation whose characters only look like the file's, such as a space for a no-break one."""

import re
import unicodedata
from difflib import SequenceMatcher

_PUNCTUATION = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u02bc", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-"),
    "\r": "",
}
_MOST_NAMED = 4


def as_in_file(text: str, old: str, new: str) -> tuple[str, str] | None:
    """The quotation as the file spells it, and a replacement that keeps that spelling where it copies."""
    if text.isascii() and old.isascii():
        return None
    looks = [_look(char) for char in text]
    origins = [at for at, look in enumerate(looks) for _ in look]
    wanted = "".join(map(_look, old))
    starts = (match.start() for match in re.finditer(re.escape(wanted), "".join(looks))) if wanted else ()
    spellings = {text[origins[at] : origins[at + len(wanted) - 1] + 1] for at in starts}
    if len(spellings) != 1 or "".join(map(_look, real := spellings.pop())) != wanted or real == old:
        return None
    # What stands in the file for each character of the quotation.
    own, left = [], list(real)
    for char in old:
        taken = ""
        while left and (len("".join(map(_look, taken))) < len(_look(char)) or not _look(left[0])):
            taken += left.pop(0)
        own.append(taken)
    if any("".join(map(_look, taken)) != _look(char) for char, taken in zip(old, own, strict=True)):
        return real, new
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return real, "".join("".join(own[a:b]) if tag == "equal" else new[c:d] for tag, a, b, c, d in opcodes)


def unusual_characters(lines: str, quotation: str) -> str:
    """A sentence that names those of the lines' characters that the quotation may have mistaken."""
    odd = [char for char in dict.fromkeys(lines) if not char.isascii() and char not in quotation]
    names = ", ".join(f"U+{ord(char):04X} {unicodedata.name(char, '')}".strip() for char in odd[:_MOST_NAMED])
    return f" The file has characters that old_str lacks: {names}." if odd else ""


def _look(char: str) -> str:
    if char in _PUNCTUATION:
        return _PUNCTUATION[char]
    return {"Cf": "", "Zs": " "}.get(unicodedata.category(char), unicodedata.normalize("NFD", char))
