import json
import os
import re
import unicodedata
from datetime import date, datetime

import docx
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from apodex_cli.documents.reader import Reader
from apodex_cli.documents.views import opening, page
from sandbox.errors import FileError
from tests.apodex_cli.documents.samples import (
    COMPOUND_FILE,
    handbook,
    locked_pdf,
    pdf,
    results,
    save_workbook,
)
from tests.apodex_cli.scripted import bash, create, edit, read, say


async def test_paging_reaches_every_line_within_the_room_and_parses_once(library, reader, project):
    (project / "book.pdf").write_bytes(handbook())
    start, seen = 1, []
    while start:
        text = page("book.pdf", await library.open("book.pdf"), 4000, start, None).text
        assert len(text) <= 4000
        assert re.match(r"\[book.pdf: PDF, 40 pages]\n\[page \d+", text)
        seen += re.findall(r"Rule \S+", text)
        start = int(more[1]) if (more := re.search(r"start_line=(\d+)", text)) else 0
    assert seen == [f"Rule {number}.{line}:" for number in range(2, 41) for line in range(20)]
    assert reader.calls == 1
    (project / "book.pdf").write_bytes(pdf("New", ""))
    assert (await library.open("book.pdf")).lines[1:] == ["New", "[page 2: no text]"]


async def test_a_word_file_keeps_its_order_and_reads_as_if_changes_were_accepted(library, project):
    word = docx.Document()
    word.add_heading("Costs")
    paragraph = word.add_paragraph("Before: ")
    for tag, text, words in (("del", "delText", "old"), ("ins", "t", "new")):
        paragraph._p.append(
            parse_xml(f"<w:{tag} {nsdecls('w')}><w:r><w:{text}>{words}</w:{text}></w:r></w:{tag}>")
        )
    table = word.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Item"
    for (row, column), text in {(0, 2): "Cost", (1, 0): "Tea", (1, 1): "green", (1, 2): "3"}.items():
        table.cell(row, column).text = text
    word.add_paragraph("After")
    word.sections[0].footer.paragraphs[0].text = "Draft"
    word.save(project / "a.docx")
    assert (await library.open("a.docx")).lines == [
        *('[section "Costs"]', "Before: new", "Item | | Cost", "Tea | green | 3", "After"),
        *("[footer]", "Draft"),
    ]


async def test_slides_and_notebook_cells_are_numbered(library, project):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6])
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Growth"
    slide.notes_slide.notes_text_frame.text = "Smile"
    deck.save(project / "a.pptx")
    assert (await library.open("a.pptx")).lines == [
        "[slide 1: no text]",
        "[slide 2]",
        "Growth",
        "Notes: Smile",
    ]
    outputs = [
        {"output_type": "stream", "text": ["2\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA" * 9999}},
    ]
    cells = [{"cell_type": "code", "source": ["x = 2\n", "print(x)"], "outputs": outputs}]
    (project / "a.ipynb").write_text(json.dumps({"nbformat": 4, "cells": cells}), encoding="utf-8-sig")
    lines = (await library.open("a.ipynb")).lines
    assert lines == ["[cell 1: code]", "x = 2", "print(x)", "Output:", "2", "[image/png]"]


async def test_cells_read_as_a_spreadsheet_shows_them(library, project):
    rows = [["Sales"], [], ["day", "at", "sum"], [date(2026, 3, 1), datetime(2026, 3, 1, 9, 30), "=1+2"]]
    save_workbook(project / "a.xlsx", March=rows, Blank=[])
    assert (await library.open("a.xlsx")).lines == [
        '[sheet "March": 1 row below the header in row 3, columns A-C]',
        *("row 1: Sales", "row 3: day | at | sum"),
        "row 4: 2026-03-01 | 2026-03-01 09:30:00 | =1+2 (not calculated)",
        '[sheet "Blank": empty]',
    ]
    with xlsxwriter.Workbook(project / "b.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_formula("A1", "=1+2", value=3)
        sheet.write_formula("B1", "=2+2")
        sheet.write("C1", 0.07, book.add_format({"num_format": "0%"}))
        sheet.write("D1", 501, book.add_format({"num_format": "00000"}))
        sheet.write("E1", 0.1 + 0.2)
    assert (await library.open("b.xlsx")).lines[1] == "row 1: 3 | =2+2 (not calculated) | 7% | 00501 | 0.3"


async def test_a_large_workbook_gives_the_shape_and_first_rows_of_each_sheet(library, project):
    save_workbook(project / "a.xlsx", One=[["n", "m"], *([n, n] for n in range(900))], Two=[["k"], ["last"]])
    text = opening("a.xlsx", await library.open("a.xlsx"), 2000).text
    assert all(part in text for part in ("900 rows below", "row 2: 0 | 0", "start_line=9", "row 2: last"))
    assert ("The last: row 901: 899 | 899" in text, len(text) < 600) == (True, True)


@pytest.mark.parametrize(
    ("text", "encoding", "summary"),
    [
        ("a,b\r\n1,2\r\n\r\n3,4\r\n", "utf-8-sig", "2 rows below the header, 2 columns, separated by commas"),
        (
            "é;b\n1,5;2,5\n",
            "cp1252",
            "1 row below the header, 2 columns, separated by semicolons, read as cp1252",
        ),
        (
            "é\tb\r\n1\t2\r\n",
            "utf-16",
            "1 row below the header, 2 columns, separated by tabs, read as utf-16",
        ),
        ('a,b\r"x\ry",2\r', "utf-8", "1 row below the header, 2 columns, separated by commas"),
        (",b\n0,2\n", "utf-8", "1 row below the header, 2 columns, separated by commas"),
        (
            "Title;;\n\na;b;c\n1;2;3\n",
            "utf-8",
            "1 row below the header, 3 columns, separated by semicolons, header on line 3",
        ),
        (
            "sep=;\na;b\n1;2\n",
            "utf-8",
            "1 row below the header, 2 columns, separated by semicolons, header on line 2",
        ),
    ],
)
async def test_a_table_has_its_shape_however_it_was_saved(library, project, text, encoding, summary):
    (project / "a.CSV").write_bytes(text.encode(encoding))
    table = await library.open("a.CSV")
    assert (table.summary, table.flaw) == (f"table, {summary}", "")


def test_a_table_over_the_text_limit_gives_its_shape_and_first_rows(user, project):
    (project / "big.csv").write_text("name;note\n" + f"Zoë;{'é' * 200}\n" * 50_000)
    first, later = results(user, read("big.csv"), read("big.csv", start_line=100, end_line=100))
    assert first.startswith(
        "[big.csv: table, 50000 rows below the header, 2 columns, separated by semicolons]\nname;note\nZoë;é"
    )
    assert ("name;note\nZoë;" in later, "[lines 100-100 of the first" in later) == (True, True)


def test_what_cannot_be_read_says_why(user, project):
    causes = {
        "blank.pdf": (pdf("", ""), "2 pages, with no text"),
        "locked.pdf": (locked_pdf(), "encrypted with a password"),
        "locked.xlsx": (COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), "encrypted with a password"),
        "torn.pdf": (pdf("text")[:60], "is damaged"),
        "text.docx": (b"# Report", "not a real DOCX"),
        "old.doc": (COMPOUND_FILE, "is damaged"),
        "renamed.docx": (COMPOUND_FILE, "old Office format"),
        "empty.pptx": (b"", "is empty"),
        "pointer.pdf": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        "wide.csv": ("a,b\n".encode("utf-16-le"), "UTF-16 with no byte order mark"),
        "notes.doc": (b"plain words", "plain words"),
    }
    for name, (data, _) in causes.items():
        (project / name).write_bytes(data)
    for result, (_, cause) in zip(results(user, *map(read, causes)), causes.values(), strict=True):
        assert cause in result


async def test_a_parser_that_never_ends_is_stopped_and_the_next_file_is_read(layout, project):
    os.mkfifo(project / "endless.pdf")
    (project / "a.pdf").write_bytes(pdf("Fine"))
    reader = Reader(layout, "bwrap", seconds=3)
    (stopped,) = await reader.parse(["/workspace/endless.pdf", "/workspace/a.pdf"])
    assert stopped.startswith("takes over 3 seconds")
    assert (await reader.parse(["/workspace/a.pdf"]))[0].lines == ["[page 1]", "Fine"]


async def test_a_document_that_gets_hidden_is_not_served_from_the_index(library, project):
    (project / "pay.pdf").write_bytes(pdf("Salaries"))
    await library.open("pay.pdf")
    (project / "link.pdf").symlink_to("pay.pdf")
    (project / ".apodexignore").write_text("pay.pdf\n")
    for name in ("pay.pdf", "link.pdf"):
        with pytest.raises(FileError, match="apodexignore"):
            await library.open(name)


def test_the_projects_modules_do_not_shadow_the_parsers(user, project):
    (project / "a.pdf").write_bytes(pdf("Real text"))
    for name in ("json", "pypdfium2", "sitecustomize", "apodex_cli"):
        (project / f"{name}.py").write_text("raise SystemExit('shadowed')\n")
    assert results(user, read("a.pdf")) == ["[a.pdf: PDF, 1 page]\n[page 1]\nReal text"]


def test_commands_do_not_get_apodexs_python(user, project):
    user.env["PATH"] = "/usr/bin:/bin"
    (project / "a.pdf").write_bytes(pdf("Text"))
    _, where = results(user, read("a.pdf"), bash(f"command -v python3; ls {docx.__file__}"))
    assert (where.splitlines()[0], "No such file" in where) == ("/usr/bin/python3", True)


def test_editing_tools_leave_documents_alone(user, project):
    (project / "a.pdf").write_bytes(pdf("Text"))
    (project / "unnamed").write_bytes(pdf("Text"))
    (project / "a.ipynb").write_text('{"nbformat": 4, "cells": []}')
    before = user.files()
    calls = edit("a.pdf", "Font", "F"), edit("unnamed", "Helvetica", "H"), edit("a.ipynb", "4", "5")
    answers = results(user, *calls, create("new.xlsm", "# Report"))
    assert (all(answer.startswith("Error") for answer in answers), user.files()) == (True, before)


def test_a_name_is_found_however_its_accents_are_stored(user, server, project, tmp_path):
    stored = tmp_path / unicodedata.normalize("NFD", "-mon résumé's $(x).pdf")
    stored.write_bytes(pdf("Baker"))
    notes = project / unicodedata.normalize("NFD", "café.txt")
    notes.write_text("old\n")
    calls = read("/inputs/-mon résumé's $(x).pdf"), read("café.txt"), edit("café.txt", "old", "new")
    task = 'Read @"-mon résumé\'s $(x).pdf"'
    user.task(*calls, say("Done."), flags=("--yes", "--input", stored), text=task)
    assert (server.messages[1]["content"].count("Baker") > 0, "Baker" in server.results[0]) == (True, True)
    assert (server.results[1], notes.read_text()) == ("old", "new\n")
