"""Scans and pictures of text, with the real OCR."""

import io
import subprocess
import sys

import pytest
from PIL import ExifTags, Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from apodex_cli.documents import views
from apodex_cli.documents.parsers import pdf, picture
from apodex_cli.documents.parsers.reading_order import Piece, in_reading_order
from tests.apodex_cli.documents.samples import printed, results, scan
from tests.apodex_cli.scripted import bash, call, read, say

LETTER = "Le café de Besançon coûte 1 234,50 €.\nGrüße aus Köln"


@pytest.fixture(scope="module")
def recogniser():
    from apodex_cli.documents.parsers.ocr import Recogniser

    return Recogniser()


def mixed():
    """Typed, scanned with a stamp, scanned with a scanner's own text, blank, and typed with a logo."""
    canvas = Canvas(saved := io.BytesIO(), (360, 120))
    for text, image, mode in (
        ("Typed cover", None, 0),
        ("Exhibit 7", (printed("The deposit is 2,400 euros", (720, 240)), 360, 120), 0),
        ("Signed in Lyon", (printed("Signed in Lyon"), 360, 120), 3),
        ("", None, 0),
        ("Typed end", (printed("Logo"), 40, 10), 0),
    ):
        if image:
            canvas.drawImage(ImageReader(image[0]), 0, 0, *image[1:])
        if text:
            canvas.drawString(250, 10, text, mode=mode)
        canvas.showPage()
    canvas.save()
    return saved.getvalue()


def test_only_the_scanned_pages_are_read_by_ocr_and_marked_wherever_they_are_shown(user, project):
    (project / "lease.pdf").write_bytes(mixed())
    hits, text = results(user, call("search_documents", query="deposit"), read("lease.pdf"))
    assert hits.startswith("[lease.pdf, page 2, by OCR, start_line=4]\nThe deposit is 2,400 euros")
    assert text.splitlines() == [
        "[lease.pdf: PDF, 5 pages, 1 with no text; text by OCR may have mistakes]",
        *("[page 1]", "Typed cover", "[page 2, by OCR]", "The deposit is 2,400 euros", "Exhibit 7"),
        *("[page 3, by OCR]", "Signed in Lyon", "[page 4: no text]", "[page 5]", "Typed end"),
    ]


@pytest.mark.slow
async def test_a_long_scan_keeps_what_was_read_in_time_and_goes_on_from_there(library, project):
    (project / "a.pdf").write_bytes(scan(*(printed(f"Sheet {name}") for name in ("one", "two", "three"))))
    first = await library.open("a.pdf", ocr_seconds=0.2)
    assert views.page("a.pdf", first, 2000, 1, None, until_unread=True).text.splitlines()[1:] == [
        *("[page 1, by OCR]", "Sheet one", "[lines 1-2 of 4 so far. For more, use start_line=3.]")
    ]
    assert views.page("a.pdf", first, 2000, 3, None).unread == (2, 3)
    found = await library.search("one", await library.entries(["/workspace/a.pdf"]), 5, 0)
    assert found.gaps == ["a.pdf has 2 pages that OCR has not read yet. Search again for more."]
    later = await library.open("a.pdf", pages=[3])
    assert (later.lines[1], later.lines[-1], later.unread) == ("Sheet one", "Sheet three", [2])


def test_pictures_are_not_read_at_the_start_or_for_a_requirement(user, project, monkeypatch):
    async def recognise(*_):
        pytest.fail("OCR ran")

    monkeypatch.setattr("apodex_cli.documents.reader.Reader.recognise", recognise)
    for number in range(12):
        printed("Receipt").save(project / f"{number}.png")
    flags = ("--yes", "--require", "chart.png")
    assert user.task(bash("cp 1.png chart.png"), say("Done."), flags=flags)["status"] == "done"


@pytest.mark.slow
def test_pictures_are_searched_and_a_page_that_fails_costs_only_itself(user, project, tmp_path):
    (folder := tmp_path / "post").mkdir()
    pages = [printed("First sheet"), printed("Parking costs 14 euros"), printed("Last sheet")]
    pages[0].save(folder / "fax.tiff", save_all=True, append_images=pages[1:])
    (folder / "fax.tiff").write_bytes((folder / "fax.tiff").read_bytes()[:-1000])
    printed("Parking is free").save(folder / "sign.jpg")
    (hits,) = results(user, call("search_documents", query="parking"), flags=("--yes", "--input", folder))
    for part in ("fax.tiff, page 2, by OCR", "sign.jpg, picture, by OCR", "1 page that OCR failed on"):
        assert part in hits


@pytest.mark.slow
@pytest.mark.parametrize("degrees", [0, -6, 90, 183, 270])
def test_a_page_is_read_however_it_lies(recogniser, degrees):
    turned = printed(LETTER).rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    assert recogniser.read(turned) == LETTER


@pytest.mark.slow
def test_a_long_screenshot_has_each_line_once(recogniser):
    text = "\n".join(f"Message number {number}" for number in range(50))
    assert recogniser.read(printed(text, (400, 1950), paper="#202020", ink="white")) == text


@pytest.mark.slow
def test_an_alphabet_that_ocr_lacks_is_not_passed_over_in_silence(recogniser):
    lines = recogniser.read(
        printed("\n".join(["Договор аренды на три года", "Цена всего 500 рублей"]))
    ).splitlines()
    assert len(lines) == 2 and all(line.endswith(("[illegible]", "[?]")) for line in lines)


@pytest.mark.parametrize("name", ["a.jpg", "a.tiff", "a.webp"])
def test_a_photograph_is_turned_as_its_camera_says(tmp_path, name):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    printed("x").rotate(90, expand=True).save(tmp_path / name, exif=exif)
    upright = picture.rendered(tmp_path / name, 1)
    assert (upright.size, upright.crop((0, 0, 60, 60)).convert("L").getextrema()[0] < 99) == (
        (720, 160),
        True,
    )


@pytest.mark.parametrize(
    ("mode", "paper", "ink"),
    [("RGBA", (0, 0, 0, 0), "black"), ("RGBA", (255, 255, 255, 0), "white"), ("I;16", 60_000, 9_000)],
)
def test_ink_stands_out_from_paper_that_is_transparent_or_has_16_bits(tmp_path, mode, paper, ink):
    page = Image.new(mode, (40, 40), paper)
    page.paste(Image.new(mode, (9, 9), ink))
    page.save(tmp_path / "a.png")
    darkest, lightest = picture.rendered(tmp_path / "a.png", 1).convert("L").getextrema()
    assert lightest - darkest > 200


def test_a_scan_that_is_wrapped_in_a_form_is_found(tmp_path):
    canvas = Canvas(str(tmp_path / "a.pdf"), (360, 80))
    canvas.beginForm("page")
    canvas.drawImage(ImageReader(printed("Words")), 0, 0, 360, 80)
    canvas.endForm()
    canvas.doForm("page")
    canvas.drawString(9, 9, "12")
    canvas.save()
    assert pdf.parse(tmp_path / "a.pdf").unread == [1]


def test_prose_is_read_by_columns_and_a_table_by_rows():
    def row(number, *texts):
        return [
            Piece(text, 400 * at, 20 * number, 400 * at + 10 * len(text), 20 * number + 18)
            for at, text in enumerate(texts)
        ]

    left, right = (
        [f"The {side} column has this as line {n}" for n in range(5)] for side in ("left", "right")
    )
    heading = "A heading that is long enough to run across both of the columns"
    pieces = [piece for n in range(5) for piece in row(n, left[n], right[n])]
    pieces += [*row(5, heading), *row(6, "Tea", "3"), *row(7, "A word is hyphen-"), *row(8, "ated here")]
    assert in_reading_order(pieces).splitlines() == [
        *left,
        *right,
        heading,
        "Tea | 3",
        "A word is hyphenated here",
    ]


def test_loading_ocr_opens_no_socket():
    program = """import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and print(event))
from apodex_cli.documents.parsers.ocr import Recogniser
Recogniser()
print("urllib3" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True\n"
