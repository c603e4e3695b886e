"""The word error rate of OCR on pages of the PDFs that Debian ships in bzip2-doc and libtasn1-doc.

Usage: python benchmarks/ocr_errors.py [--pages N] [CONDITION...]

Each page is rendered, spoilt, saved as a PDF of one picture, and read as a scan is. The rate is the edit
distance in words from the page's own text, over that text's length. Case and word order count, and
punctuation does not.
"""

import argparse
import io
import re
import tempfile
import time
import unicodedata
from pathlib import Path

import numpy as np
import pypdfium2
from PIL import Image, ImageFilter
from real_documents import files

from apodex_cli.documents.parsers import ocr, pdf


def office(page):
    """Askew, soft and grainy, as from a copier."""
    grey = page.rotate(2, Image.Resampling.BICUBIC, fillcolor=255).filter(ImageFilter.GaussianBlur(0.7))
    grain = np.random.default_rng(0).normal(0, 12, grey.size[::-1])
    Image.fromarray((np.asarray(grey) * 0.8 + 25 + grain).clip(0, 255).astype(np.uint8)).save(
        saved := io.BytesIO(), "JPEG", quality=40
    )
    return Image.open(saved)


# Dots an inch, and what happens to the page.
CONDITIONS = {
    "clean": (300, lambda page: page),
    "copier": (150, office),
    "sideways": (150, lambda page: office(page).rotate(90, expand=True)),
    "black-and-white": (100, lambda page: page.point(lambda level: 255 * (level > 160)).convert("1")),
}


def words(text):
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text))


def distance(truth, found):
    row = range(len(found) + 1)
    for count, word in enumerate(truth, 1):
        above, row = row, [count]
        for at, other in enumerate(found):
            row.append(min(above[at] + (word != other), above[at + 1] + 1, row[at] + 1))
    return row[-1]


def pages(count, folder):
    """Evenly spread over each manual, with their text."""
    for name in ("bzip2.pdf", "libtasn1.pdf"):
        (path := folder / name).write_bytes(files()[name])
        document, source = pdf.parse(path), pypdfium2.PdfDocument(path)
        for step in range(1, count + 1):
            number = len(source) * step // (count + 1)
            yield source[number - 1], "\n".join(document.only([number]).lines[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=4, help="of each manual")
    parser.add_argument("conditions", nargs="*", default=CONDITIONS)
    arguments, recogniser = parser.parse_args(), ocr.Recogniser()
    for name in arguments.conditions:
        (dpi, spoil), errors, total, seconds = CONDITIONS[name], 0, 0, []
        with tempfile.TemporaryDirectory() as folder:
            for page, text in pages(arguments.pages, Path(folder)):
                scan = Path(folder, "scan.pdf")
                spoil(page.render(dpi / 72).to_pil().convert("L")).save(scan, resolution=dpi)
                started = time.monotonic()
                found = recogniser.read(pdf.rendered(scan, 1))
                seconds.append(time.monotonic() - started)
                errors, total = errors + distance(words(text), words(found)), total + len(words(text))
        print(f"{name}: {errors / total:.1%} of {total} words, {np.median(seconds):.1f} s a page", flush=True)


if __name__ == "__main__":
    main()
