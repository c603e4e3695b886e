"""Decodes the picture that is named as an argument, and prints its pixels as one line of JSON."""

import base64
import json
import math
import sys
import zlib
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from apodex_cli.documents.document import Unreadable, one_line
from apodex_cli.documents.kinds import PICTURE_FORMATS
from apodex_cli.documents.parsers.picture import rendered
from apodex_cli.documents.parsers.stand_ins import refuse_stand_ins

# An encoder cuts a picture into patches of up to 32 pixels, and Qwen's refuses sides beyond 200 to 1.
_SHORTEST_SIDE, _LONGEST_SIDE = 32, 4096


def main() -> None:
    path, most_pixels = sys.argv[1:]
    print(json.dumps(_answer(Path(path), int(most_pixels))))


def _answer(path: Path, most_pixels: int) -> object:
    """The pixels, or the reason why there are none."""
    try:
        refuse_stand_ins(path)
        with Image.open(path, formats=PICTURE_FORMATS) as file:
            # A camera's JPEG may hold a preview as a second frame.
            frames = 1 if file.format == "MPO" else getattr(file, "n_frames", 1)
        picture = _fitted(rendered(path, 1), most_pixels)
    except Unreadable as error:
        return str(error)
    except PermissionError:
        return "may not be read. Check its permissions."
    except UnidentifiedImageError:
        return f"is not a picture in one of these formats: {', '.join(PICTURE_FORMATS)}. Save it as one."
    except (Image.DecompressionBombError, MemoryError):
        return "has too many pixels to decode. Save a smaller copy."
    except Exception as error:
        # On a damaged file the decoders raise errors of every type.
        return f"is damaged ({one_line(str(error))[:160] or type(error).__name__})."
    pixels = base64.b64encode(zlib.compress(picture.tobytes(), 1)).decode()
    return {"width": picture.width, "height": picture.height, "pixels": pixels, "frames": frames}


def _fitted(picture: Image.Image, most_pixels: int) -> Image.Image:
    longest = min(int(max(picture.size) * math.sqrt(most_pixels / math.prod(picture.size))), _LONGEST_SIDE)
    picture.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    canvas = Image.new(
        "RGB", (max(picture.width, _SHORTEST_SIDE), max(picture.height, _SHORTEST_SIDE)), "white"
    )
    canvas.paste(picture)
    return canvas
