"""Finds a font to embed for each character of a PDF, or refuses it. None is dropped or drawn as a box."""

import unicodedata
from functools import cache

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFError, TTFont

from apodex_cli.documents.blocks import Run, Unwritable
from apodex_cli.documents.writers import fonts


@cache
def register(name: str, path: str) -> frozenset[int]:
    """Returns its characters, which are none if the library cannot embed it."""
    try:
        font = TTFont(name, path)
    except TTFError:
        return frozenset()
    pdfmetrics.registerFont(font)
    return frozenset(font.face.charToGlyph)


def face(run: Run) -> str:
    weight = "Bold" * run.bold + "Oblique" * run.italic
    return f"{fonts.OWN}{'Mono' * run.code}{'-' * bool(weight)}{weight}"


@cache
def font_for(character: str, wanted: str) -> str:
    code, remedy = ord(character), "Use .docx, or leave it out."
    # The library neither reorders nor joins letters, and maps none above the basic plane back to text.
    if unicodedata.bidirectional(character) not in ("R", "AL") and code <= 0xFFFF:
        for name in (wanted, fonts.OWN):
            if code in register(name, fonts.own_font(name)) or character.isspace():
                return name
        if not unicodedata.category(character).startswith("M"):
            for number, path in enumerate(fonts.installed()):
                if code in fonts.characters_of(path) and code in register(f"installed{number}", path):
                    return f"installed{number}"
            remedy = "Use .docx, or install a TrueType font that has it."
    name = unicodedata.name(character, f"U+{code:04X}")
    raise Unwritable(f"A PDF made here cannot show {character!r} ({name}). {remedy}")
