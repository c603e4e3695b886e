"""Turns a file's bytes into text, and back into the same bytes."""

import codecs
import json
import re
from contextlib import suppress
from dataclasses import dataclass

# The first that fits is taken.
_UNICODE = (
    ("utf-32-le", codecs.BOM_UTF32_LE),
    ("utf-32-be", codecs.BOM_UTF32_BE),
    ("utf-16-le", codecs.BOM_UTF16_LE),
    ("utf-16-be", codecs.BOM_UTF16_BE),
    ("utf-8", codecs.BOM_UTF8),
    ("utf-8", b""),
)
_WESTERN = "cp1252"
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4}")
# Given all that it knows, the detector takes short texts for rare code pages.
_LEGACY = [
    *(_WESTERN, "cp1250", "iso8859_2", "cp1251", "koi8_r", "cp866", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp1257", "cp874", "cp932", "euc_jp", "gb18030", "big5", "cp949"),
]


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str = "utf-8"
    mark: bytes = b""

    @property
    def guessed(self) -> bool:
        """Whether the encoding is a legacy one, which no bytes can prove."""
        return not self.encoding.startswith("utf")

    def encode(self, text: str) -> bytes:
        """Other text, saved the way this was."""
        return self.mark + text.encode(self.encoding)


def decode(data: bytes) -> Decoded | None:
    """None for a file that is not text."""
    # A PDF can be all ASCII, but it counts its own bytes, so any edit breaks it.
    return None if data.startswith(b"%PDF-") else _as_unicode(data) or _as_legacy(data)


def _as_unicode(data: bytes) -> Decoded | None:
    for encoding, mark in _UNICODE:
        with suppress(UnicodeDecodeError):
            if data.startswith(mark) and "\0" not in (text := data[len(mark) :].decode(encoding)):
                return Decoded(text, encoding, mark)
    return None


def _as_legacy(data: bytes) -> Decoded | None:
    if b"\0" in data:
        return None
    candidates = [_WESTERN]
    # The detector takes a lone £ or é for another alphabet's letter, so it gets only texts with whole words.
    if _FOREIGN_WORD.search(data):
        from charset_normalizer import from_bytes

        if best := from_bytes(data, cp_isolation=_LEGACY).best():
            candidates.insert(0, best.encoding)
    for encoding in candidates:
        with suppress(UnicodeError):
            # Some have two spellings of a character, and saving would change one into the other.
            if (text := data.decode(encoding)).encode(encoding) == data:
                return Decoded(text, encoding)
    # It gives every byte a character, so the ASCII parts can still be edited.
    return Decoded(data.decode("latin-1"), "latin-1")


def decode_start(data: bytes) -> Decoded | None:
    """For the first bytes of a file, which may end inside a character."""
    readings = filter(None, (_as_unicode(data[: len(data) - spare]) for spare in range(4)))
    if not data.startswith(b"%PDF-") and (reading := next(readings, None)):
        return reading
    # In none of the legacy encodings is a line feed part of another character.
    return decode(data[: data.rfind(b"\n") + 1] or data)


def json_lines(data: bytes) -> list[tuple[int, bytes]]:
    """The numbered records of JSONL in UTF-8, where a stray byte spoils only its own. Raises UnicodeError."""
    text = data.decode(json.detect_encoding(data), "surrogateescape")
    lines = text.encode(errors="surrogateescape").split(b"\n")
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
