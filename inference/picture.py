"""A picture as a model is given it. It is built here from plain pixels, and no foreign file is decoded."""

import hashlib
import struct
import zlib
from dataclasses import dataclass, field
from functools import cached_property

PIXELS_PER_TOKEN = 28 * 28
"""Qwen2.5-VL's. Later models of that kind take fewer tokens."""
_LEAST_TOKENS = 256
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB_8_BITS = bytes([8, 2, 0, 0, 0])
_SIZE = slice(16, 24)
_ROWS = slice(41, -16)


@dataclass(frozen=True)
class Picture:
    png: bytes = field(repr=False)
    """Only ever one that `of` made."""

    @classmethod
    def of(cls, width: int, height: int, pixels: bytes) -> "Picture":
        """From rows of 8-bit RGB. Pillow could write the PNG, but it stays in the jail."""
        if min(width, height) < 1 or len(pixels) != 3 * width * height:
            raise ValueError(f"{len(pixels)} bytes are not {width} by {height} pixels.")
        rows = b"".join(b"\0" + pixels[at : at + 3 * width] for at in range(0, len(pixels), 3 * width))
        chunks = [
            b"IHDR" + struct.pack(">II", width, height) + _RGB_8_BITS,
            b"IDAT" + zlib.compress(rows),
            b"IEND",
        ]
        framed = (
            struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
        )
        return cls(_SIGNATURE + b"".join(framed))

    @property
    def size(self) -> tuple[int, int]:
        width, height = struct.unpack(">II", self.png[_SIZE])
        return width, height

    @property
    def pixels(self) -> bytes:
        rows, stride = zlib.decompress(self.png[_ROWS]), 1 + 3 * self.size[0]
        return b"".join(rows[at + 1 : at + stride] for at in range(0, len(rows), stride))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.png).hexdigest()

    @property
    def estimated_tokens(self) -> int:
        width, height = self.size
        return max(width * height // PIXELS_PER_TOKEN, _LEAST_TOKENS)
