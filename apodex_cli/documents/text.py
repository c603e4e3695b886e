"""Turns a file's bytes into text, and back into the same bytes."""

import codecs
from dataclasses import dataclass

import charset_normalizer

# In order of preference. Latin-1 gives every byte a character, so a file in any other
# encoding can still be edited in its ASCII parts and keep the rest.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "latin_1"]
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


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
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        return None
    mark = next((mark for mark in _MARKS if match.bom and data.startswith(mark)), b"")
    decoded = Decoded(str(match), _MARKS.get(mark, match.encoding), mark)
    return decoded if decoded.encode(decoded.text) == data else None


def decode_start(data: bytes) -> Decoded | None:
    """For the first bytes of a file, which may end inside a character."""
    readings = filter(None, (decode(data[: len(data) - spare]) for spare in range(4)))
    return min(readings, key=lambda reading: not reading.encoding.startswith("utf"), default=None)
