"""Opens pictures for a model. They are decoded in the parsers' jail, and only their pixels leave it."""

import base64
import zlib
from contextlib import suppress
from dataclasses import dataclass

from pydantic import PositiveInt, TypeAdapter

from apodex_cli.documents.library import Library
from apodex_cli.documents.python_jail import PythonJail
from apodex_cli.documents.reader import SECONDS_PER_FILE
from inference.picture import Picture
from sandbox.errors import FileError
from sandbox.plan import Access
from sandbox.secrets.jail import WITHHELD, MaskingJail

MOST_PIXELS = 1920 * 1080


@dataclass(frozen=True)
class _Decoded:
    width: PositiveInt
    height: PositiveInt
    pixels: str
    frames: int


_ANSWER: TypeAdapter[_Decoded | str] = TypeAdapter(_Decoded | str)


class Pictures:
    def __init__(self, jail: MaskingJail, library: Library, parsers: PythonJail) -> None:
        self._jail = jail
        self._library = library
        self._parsers = parsers

    async def open(self, path: str, most_pixels: int) -> tuple[Picture, int]:
        """Its first frame, shrunk if need be, and how many it has. Raises FileError with the cause."""
        file = await self._library.entry(path)
        if self._jail.is_secret(file.path):
            raise FileError(f"{path} {WITHHELD}")
        result, lines = await self._parsers.run(
            "apodex_cli.documents.parsers.pixels",
            [file.path, str(min(most_pixels, MOST_PIXELS))],
            timeout=SECONDS_PER_FILE,
            access=Access(read_only=True),
        )
        if result.timed_out:
            raise FileError(f"{path} takes over {SECONDS_PER_FILE} seconds to decode. Save a smaller copy.")
        with suppress(ValueError, zlib.error):
            if isinstance(answer := _ANSWER.validate_json("".join(lines)), str):
                raise FileError(f"{path} {answer}")
            # The padding of a thin picture may go beyond the limit.
            pixels = zlib.decompressobj().decompress(base64.b64decode(answer.pixels), 4 * MOST_PIXELS)
            return Picture.of(answer.width, answer.height, pixels), answer.frames
        raise FileError(f"{path} is damaged or too large: the decoder crashed or ran out of memory.")
