"""Decodes the picture that is named as an argument, and prints its pixels as one line of JSON."""

import base64
import json
import math
import sys
import zlib
from pathlib import Path

from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from apodex_cli.documents.document import Unreadable, one_line
from apodex_cli.documents.parsers.stand_ins import refuse_stand_ins

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")
# An encoder cuts a picture into patches of up to 32 pixels, and Qwen's refuses sides beyond 200 to 1.
_SHORTEST_SIDE, _LONGEST_SIDE = 32, 4096
_LIGHT = 200


def main() -> None:
    path, most_pixels = sys.argv[1:]
    print(json.dumps(_answer(Path(path), int(most_pixels))))


def _answer(path: Path, most_pixels: int) -> object:
    """The pixels, or the reason why there are none."""
    try:
        refuse_stand_ins(path)
        with Image.open(path, formats=_FORMATS) as file:
            # A camera's JPEG may hold a preview as a second frame.
            frames = 1 if file.format == "MPO" else getattr(file, "n_frames", 1)
            picture = _plain(file, most_pixels)
    except Unreadable as error:
        return str(error)
    except PermissionError:
        return "may not be read. Check its permissions."
    except UnidentifiedImageError:
        return f"is not a picture in one of these formats: {', '.join(_FORMATS)}. Save it as one."
    except (Image.DecompressionBombError, MemoryError):
        return "has too many pixels to decode. Save a smaller copy."
    except Exception as error:
        # On a damaged file the decoders raise errors of every type.
        return f"is damaged ({one_line(str(error))[:160] or type(error).__name__})."
    pixels = base64.b64encode(zlib.compress(picture.tobytes(), 1)).decode()
    return {"width": picture.width, "height": picture.height, "pixels": pixels, "frames": frames}


def _plain(file: Image.Image, most_pixels: int) -> Image.Image:
    """Upright, opaque and in 8-bit RGB."""
    scale = min(math.sqrt(most_pixels / (file.width * file.height)), _LONGEST_SIDE / max(file.size), 1)
    longest = int(max(file.size) * scale)
    file.draft(None, (math.ceil(file.width * scale), math.ceil(file.height * scale)))
    picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith(("I", "F")):
        picture = _in_8_bits(picture.convert("F"))
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    alpha = picture.getchannel("A") if picture.mode == "RGBA" else None
    # White strokes on nothing would vanish on white.
    drawn = ImageStat.Stat(picture.convert("L"), alpha)
    is_light = alpha and drawn.count[0] and drawn.mean[0] > _LIGHT
    size = max(picture.width, _SHORTEST_SIDE), max(picture.height, _SHORTEST_SIDE)
    canvas = Image.new("RGB", size, "gray" if is_light else "white")
    canvas.paste(picture, mask=alpha)
    return canvas


def _in_8_bits(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion makes every value above 255 white."""
    brightest = picture.getextrema()[1]
    factor = 255 / brightest if isinstance(brightest, float) and brightest > 0 else 1
    return picture.point(lambda value: value * factor).convert("L")
