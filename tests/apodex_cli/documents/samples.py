"""Small documents, made on the spot."""

import io
import zipfile
from pathlib import Path

import openpyxl
from PIL import Image, ImageDraw, ImageFont

from tests.apodex_cli.scripted import say

COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)


def pdf(*pages, trailer=""):
    """All ASCII. Each page is its lines of text."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>", font]
    for page in pages:
        lines = " ".join(f"<{line.encode('cp1252').hex()}> '" for line in page.splitlines())
        stream = f"BT /F 9 Tf 12 TL 20 780 Td {lines} ET"
        objects.append(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            f"/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode()


def locked_pdf():
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"
    return pdf("secret", trailer=lock)


def handbook():
    """Forty pages, of which one says how long a refund takes."""
    pages = [
        "\n".join(
            f"Rule {page}.{line}: the customer is greeted, and the order is taken." for line in range(20)
        )
        for page in range(1, 41)
    ]
    pages[0] = "Contents\nHow long a refund takes . . . . . . . . . . . 27"
    pages[26] += "\nRefunds are paid within 14 days by the café in Besançon."
    return pdf(*pages)


def printed(text, size=(720, 160), mode="RGB", paper="white", ink="black"):
    """A picture of some lines."""
    from matplotlib import get_data_path

    picture = Image.new(mode, size, paper)
    font = ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", 24)
    ImageDraw.Draw(picture).multiline_text((20, 20), text, ink, font, spacing=14)
    return picture


def scan(*pages):
    """A PDF of nothing but those pictures."""
    pages[0].save(saved := io.BytesIO(), "PDF", save_all=True, append_images=pages[1:])
    return saved.getvalue()


def converted(name):
    """The archive has lease.docx, deck.pptx and sales.xlsx, and what LibreOffice 7.4 saves them as."""
    with zipfile.ZipFile(Path(__file__).with_name("converted.zip")) as archive:
        return archive.read(name)


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def results(user, *calls, flags=("--yes",)):

    outcome = user.task(*calls, say("Done."), flags=flags)
    assert outcome["status"] == "done", outcome
    return user.server.results
