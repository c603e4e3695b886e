"""Old Office and OpenDocument files read as the same document does in today's formats."""

import zipfile

import pytest

from apodex_cli.documents.document import Unreadable
from apodex_cli.documents.parsers import cell_range, old_office, opendocument, slides, workbook
from tests.apodex_cli.documents.binary_workbook import binary_workbook
from tests.apodex_cli.documents.samples import converted, pdf, results, save_workbook
from tests.apodex_cli.scripted import call, create, edit, read


@pytest.fixture
def saved(project):
    def saved(name, data=None):
        (project / name).write_bytes(data or converted(name))
        return project / name

    return saved


@pytest.mark.parametrize("name", ["sales.xls", "sales.ods"])
def test_a_workbook_reads_as_its_xlsx(saved, name):
    document = workbook.parse(saved(name))
    assert document == workbook.parse(saved("sales.xlsx"))
    assert "row 6 (hidden): Nîmes | 2026-03-02 | 4 | 0.25 € | 12.5% | 00007" in document.lines


def test_a_binary_workbook_has_its_formats_and_layout(saved):
    assert workbook.parse(saved("a.xlsb", binary_workbook())).lines == [
        '[sheet "Sales": 2 rows below the header in row 3, columns A-D, merged A4:A5]',
        *("row 1: Sales in March", "row 3: Region | Day | Share | Amount"),
        "row 4: Nîmes | 2026-03-01 | 7% | 1200.5 €",
        "row 5 (hidden): Nîmes | 2026-03-02 | 12.5% | 0.25 €",
    ]


@pytest.mark.parametrize(
    ("parser", "name", "hidden"),
    [(old_office, "lease.doc", ""), (opendocument, "lease.odt", " [hidden: unseen]")],
)
def test_a_letter_reads_as_if_changes_were_accepted(saved, parser, name, hidden):
    document = parser.parse(saved(name))
    assert {each.place: document.lines[span.start + 1 : span.stop] for each, span in document.spans()} == {
        'section "Costs"': [
            *("The rent is 950 € in Besançon.", f"Area 10^3 ~~void~~{hidden}", "Pay monthly", "- Keys"),
            *("Item | | Cost", "Tea | green | 3", "Tea | black | 4"),
        ],
        'section "Notice"': ["Three months."],
        "header": ["Lease"],
        "footer": ["Draft"],
        "comments": ["Check this"],
    }


def test_a_doc_says_that_it_has_hidden_text(saved):
    shown = converted("lease.doc").replace(b"\x3c\x08\x01", b"\x3c\x08\x00")
    assert old_office.parse(saved("lease.doc")).summary == "Word document, with hidden text not read"
    document = old_office.parse(saved("shown.doc", shown))
    assert (document.summary, "Area 10^3 ~~void~~ unseen" in document.lines) == ("Word document", True)


@pytest.mark.parametrize(("parser", "name"), [(old_office, "deck.ppt"), (opendocument, "deck.odp")])
def test_slides_have_the_words_numbers_and_notes_of_their_pptx(saved, parser, name):
    def words(document):
        return [word for line in document.lines for word in line.split() if word not in "-|"]

    found = parser.parse(saved(name))
    assert words(found) == words(slides.parse(saved("deck.pptx")))
    assert {"[slide 3: hidden]", "Notes: Smile", "Area 10^3"} < set(found.lines)


def test_every_format_gives_a_query_the_same_figures(user, saved):
    for kind in ("xlsx", "xls", "ods"):
        saved(f"{kind}.{kind}", converted(f"sales.{kind}"))
    saved("binary.xlsb", binary_workbook())
    saved("modern.xls", converted("sales.xlsx"))
    saved("export.xls", "Region\tDay\tShare\nNîmes\t2026-03-02\t19.5%\n".encode("utf-16"))
    tables = ("xlsx_Sales", "xls_Sales", "ods_Sales", "modern_Sales", "binary_", "export")
    sql = " UNION ALL ".join(
        f"SELECT sum(Share), max(Day) + 1 FROM {t} WHERE Region = 'Nîmes'" for t in tables
    )
    (result,) = results(user, call("query_tables", sql=sql))
    assert result.count("| 19.5 | 2026-03-03 |") == len(tables), result


def test_a_file_under_another_formats_name_gives_its_text_or_the_cause(user, saved):
    with zipfile.ZipFile(saved("locked.odt", b"PK"), "w") as archive:
        archive.writestr("META-INF/manifest.xml", "<manifest:encryption-data/>")
    expected = {
        "modern.doc": (converted("lease.docx"), "it is a .docx file, despite its name]\n[section"),
        "sheet.doc": (converted("sales.xls"), "row 5: Nîmes"),
        "bank.xls": (b"\xef\xbb\xbf\r\n<TABLE><tr><td>1,5", "is a web page (HTML), despite its name"),
        "old.xls": (b'<?xml version="1.0"?><Workbook><Table/>', "is XML, despite its name"),
        "letter.doc": (b"{\\rtf1 Dear Sir}", "is rich text (RTF), despite its name"),
        "torn.xls": (converted("sales.xls")[:3000], "is damaged"),
        "torn.odp": (converted("deck.odp")[:3000], "is damaged"),
    }
    for name, (data, _) in expected.items():
        saved(name, data)
    locked, *found = results(user, read("locked.odt"), *map(read, expected))
    assert "encrypted with a password" in locked
    for result, (_, words) in zip(found, expected.values(), strict=True):
        assert words in result


def test_editing_tools_refuse_them(user, saved):
    saved("lease.doc")
    before = user.files()
    answers = results(
        user, edit("lease.doc", "Costs", "Rent"), create("new.odt", "text"), create("a.xls", "1")
    )
    assert (all("is not plain text" in answer for answer in answers), user.files()) == (True, before)


@pytest.mark.parametrize(
    ("wanted", "rows"),
    [
        ("'It''s!'!B2:C3", ["row 2: a | b | 3", "row 3: c"]),
        ("it's!!$c$2", ["row 2: 3"]),
        ("'It''s!'!3:3", ["row 3: 4 | c"]),
        ("'It''s!'!C:C", ["row 1: z", "row 2: 3"]),
        ("Other!F9:D7", []),
    ],
)
def test_a_cell_range_gives_those_cells(project, wanted, rows):
    save_workbook(
        project / "a.xlsx", **{"It's!": [["x", "y", "z"], [1, "a | b", 3], [4, "c"]], "Other": [[1]]}
    )
    assert cell_range.parse(project / "a.xlsx", wanted).lines[1:] == rows


@pytest.mark.parametrize(
    ("wanted", "cause"), [("A1", '"Odd"'), ("No!A1", '"Odd"'), ("Sales!all cells", "like")]
)
def test_a_cell_range_that_is_unclear_is_refused(saved, wanted, cause):
    with pytest.raises(Unreadable, match=cause):
        cell_range.parse(saved("sales.ods"), wanted)


def offered(user):
    tools = user.server.requests[-1]["tools"]
    (parameters,) = (
        each["function"]["parameters"] for each in tools if each["function"]["name"] == "read_file"
    )
    return {"pages", "cell_range"} & set(parameters["properties"])


def test_pages_and_cell_range_are_offered_and_taken_only_where_they_apply(user, saved):
    (refusal,) = results(user, read("calc.py", pages="1"))
    assert ("pages is only for" in refusal, offered(user)) == (True, set())
    saved("sales.xls")
    saved("a.pdf", pdf("one", "two", "three", "four"))
    calls = (read("a.pdf", pages=pages) for pages in ("1, 3-", "9", "last"))
    some, beyond, unclear, cells = results(user, *calls, read("sales.xls", cell_range="Sales!C5:D5"))[-4:]
    assert some == "[a.pdf: PDF, 4 pages]\n[page 1]\none\n[page 3]\nthree\n[page 4]\nfour"
    assert ("It is a PDF, 4 pages" in beyond, "must be like" in unclear) == (True, True)
    assert (cells.splitlines()[-1], offered(user)) == ("row 5: 3 | 1200.5 €", {"pages", "cell_range"})
