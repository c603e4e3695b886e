"""Turns a file's bytes into text, and back into the same bytes."""

import codecs
import json
from contextlib import suppress
from dataclasses import dataclass

# The first that fits is taken. Latin-1 gives every byte a character, so a file in any other
# encoding can still be edited in its ASCII parts and keep the rest.
_ENCODINGS = (
    ("utf-32-le", codecs.BOM_UTF32_LE),
    ("utf-32-be", codecs.BOM_UTF32_BE),
    ("utf-16-le", codecs.BOM_UTF16_LE),
    ("utf-16-be", codecs.BOM_UTF16_BE),
    ("utf-8", codecs.BOM_UTF8),
    ("utf-8", b""),
    ("cp1252", b""),
    ("latin-1", b""),
)


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        """Other text, saved the way this was."""
        return self.mark + text.encode(self.encoding)


def decode(data: bytes) -> Decoded | None:
    """None for a file that is not text."""
    # A PDF can be all ASCII, but it counts its own bytes, so any edit breaks it.
    if data.startswith(b"%PDF-"):
        return None
    for encoding, mark in _ENCODINGS:
        with suppress(UnicodeDecodeError):
            if data.startswith(mark) and "\0" not in (text := data[len(mark) :].decode(encoding)):
                return Decoded(text, encoding, mark)
    return None


def decode_start(data: bytes) -> Decoded | None:
    """For the first bytes of a file, which may end inside a character."""
    readings = filter(None, (decode(data[: len(data) - spare]) for spare in range(4)))
    return min(readings, key=lambda reading: not reading.encoding.startswith("utf"), default=None)


def json_lines(data: bytes) -> list[tuple[int, bytes]]:
    """The numbered records of JSONL in UTF-8, where a stray byte spoils only its own. Raises UnicodeError."""
    text = data.decode(json.detect_encoding(data), "surrogateescape")
    lines = text.encode(errors="surrogateescape").split(b"\n")
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
