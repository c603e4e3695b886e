"""A picture: that it is whole, and its pixels for OCR. Of a TIFF, page by page."""

from pathlib import Path
from typing import cast

from PIL import Image, ImageOps, ImageStat

from apodex_cli.documents import kinds
from apodex_cli.documents.document import Document, Unreadable, counted

_MOST_PIXELS = 16_000_000


def parse(path: Path) -> Document:
    try:
        picture = Image.open(path, formats=kinds.PICTURE_FORMATS)
    except Image.DecompressionBombError:
        raise Unreadable("has too many pixels to be read. Save a smaller copy.") from None
    with picture:
        picture.load()
        document = Document(f"picture, {picture.width} by {picture.height}")
        # A camera's MPO is a JPEG with previews in it.
        actual, frames = str(picture.format).replace("MPO", "JPEG"), getattr(picture, "n_frames", 1)
    if Image.registered_extensions()[kinds.suffix(path.name)] != actual:
        document.flaw = f"it is a {actual} file, despite its name"
    if frames > 1 and actual == "TIFF":
        document.summary += f", {counted(frames, 'page')}"
        for number in range(1, frames + 1):
            document.add(f"page {number}", [], page=number, unread=True)
    else:
        document.summary += ", animated, with only its first frame read" * (frames > 1 and actual != "JPEG")
        document.add("picture", [], page=1, unread=True)
    return document


def rendered(path: Path, page: int) -> Image.Image:
    """In RGB, as a viewer shows it."""
    with Image.open(path, formats=kinds.PICTURE_FORMATS) as file:
        file.seek(page - 1)
        across, down = map(float, file.info.get("dpi", (1, 1)))
        picture = file.copy() if file.format == "TIFF" else ImageOps.exif_transpose(file)
    if picture.mode.startswith(("I", "F")):
        # Pillow would clip 16 bits to 8, and leave a white page.
        levels = picture.convert("F")
        brightest = max(cast("float", levels.getextrema()[1]), 1)
        picture = levels.point(lambda level: level * (255 / brightest))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        ink = ImageStat.Stat(picture.convert("L"), picture.getchannel("A"))
        paper = "black" if ink.count[0] and ink.mean[0] > 200 else "white"
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, paper), picture)
    picture = picture.convert("RGB")
    # A fax has half as many dots down as across.
    if down and 1.5 < across / down < 3:
        picture = picture.resize((picture.width, round(picture.height * across / down)))
    return ImageOps.scale(picture, min(1, (_MOST_PIXELS / picture.width / picture.height) ** 0.5))
