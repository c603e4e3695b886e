"""What a format holds beside its text, and that changes a number or a meaning."""

import docx
import openpyxl
import pptx
from openpyxl.comments import Comment
from openpyxl.styles import Font

from apodex_cli.documents.parsers import delimited, pdf, slides, word, workbook
from tests.apodex_cli.documents import samples


def test_a_workbook(tmp_path):
    samples.save_workbook(
        path := tmp_path / "a.xlsx", S=[["Field", "Kg"], ["North", 4], [None, 9], ["Old", 1]]
    )
    sheet = (book := openpyxl.load_workbook(path)).active
    sheet.merge_cells("A2:A3")
    sheet["B2"].number_format, sheet["B3"].comment = '0.0 "t"', Comment("A guess", "")
    sheet.row_dimensions[4].hidden, sheet["A4"].font = True, Font(strike=True)
    book.save(path)
    rows = ["row 2: North | 4 t", "row 3: North | 9", "row 4 (hidden): ~~Old~~ | 1"]
    assert workbook.parse(path).lines[2:] == [*rows, '[comments of sheet "S"]', "Comment on B3: A guess"]


def test_a_word_file(tmp_path):
    paragraph = (document := docx.Document()).add_paragraph("10")
    paragraph.add_run("3").font.superscript = True
    paragraph.add_run("old").font.strike = True
    paragraph.add_run("aside").font.hidden = True
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(1, 0)).text, table.cell(0, 1).text, table.cell(1, 1).text = (
        "N",
        "4",
        "9",
    )
    document.save(path := tmp_path / "a.docx")
    assert word.parse(path).lines[1:] == ["10^3~~old~~[hidden: aside]", "N | 4", "N | 9"]


def test_slides(tmp_path):
    slide = (deck := pptx.Presentation()).slides.add_slide(deck.slide_layouts[6])
    slide.element.set("show", "0")
    table = slide.shapes.add_table(2, 2, 0, 0, 99, 99).table
    table.cell(0, 0).merge(table.cell(1, 0))
    table.cell(0, 0).text, table.cell(0, 1).text, table.cell(1, 1).text = "N", "4", "10"
    power = table.cell(1, 1).text_frame.paragraphs[0].add_run()
    power.text = "3"
    power.font._element.set("baseline", "30000")
    deck.save(path := tmp_path / "a.pptx")
    assert slides.parse(path).lines == ["[slide 1: hidden]", "N | 4", "N | 10^3"]


def test_a_pdf(tmp_path):
    notes = (
        b"/Annots[<</Subtype/Widget/FT/Tx/T(variety)/V(Kohlrabi)/Rect[0 0 9 9]>>"
        b"<</Subtype/Text/Contents(Not agreed)/Rect[0 0 9 9]>>]/Contents "
    )
    data = samples.pdf("In 2019 10").replace(b"/Contents ", notes).replace(b" ET", b" /F 6 Tf 4 Ts (3) Tj ET")
    (path := tmp_path / "a.pdf").write_bytes(data)
    assert pdf.parse(path).lines[1:] == [
        "In 2019 10^3",
        "[Form field variety: Kohlrabi]",
        "[Comment: Not agreed]",
    ]


def test_rows_that_are_all_wider_than_the_header_are_a_flaw(tmp_path):
    (path := tmp_path / "a.csv").write_text("region,total\nNorth,1,234,567.00\nSouth,2,345,678.00\n")
    assert delimited.parse(path).flaw == "line 2 has 4 fields, the header 2"
