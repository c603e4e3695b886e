"""A user's picture, made fit to embed."""

import io

from PIL import Image, ImageOps

from apodex_cli.documents.blocks import Picture, Unwritable
from apodex_cli.documents.kinds import PICTURE_FORMATS

_MOST_PIXELS = 2400
_POINTS_A_PIXEL = 0.75


def fitted(picture: Picture, width: float, height: float) -> tuple[io.BytesIO, float, float]:
    """With its size in points. Only the pixels are kept, and so not where a photograph was taken."""
    data = io.BytesIO()
    try:
        with Image.open(io.BytesIO(picture.data), formats=PICTURE_FORMATS) as opened:
            is_photo = opened.format == "JPEG"
            image = ImageOps.exif_transpose(opened).convert("RGB" if is_photo else "RGBA")
    except (OSError, ValueError, Image.DecompressionBombError):
        raise Unwritable(
            f"{picture.path} is damaged, too large, or not one of {', '.join(PICTURE_FORMATS)}."
        ) from None
    image.thumbnail((_MOST_PIXELS, _MOST_PIXELS))
    image.info.clear()
    image.save(data, "JPEG" if is_photo else "PNG", quality=90)
    data.seek(0)
    scale = min(_POINTS_A_PIXEL, width / image.width, height / image.height)
    return data, image.width * scale, image.height * scale
