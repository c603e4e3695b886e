"""Markdown, operations and results as DOCX, XLSX, PPTX and PDF."""

import datetime
import io
import zipfile

import docx
import openpyxl
import pptx
import pypdfium2
import pytest
from PIL import Image

from apodex_cli.documents import markup, operations
from apodex_cli.documents.blocks import Unwritable
from apodex_cli.documents.writers import fonts, pdf, pdf_fonts, slides, word, workbook
from apodex_cli.strategies.guided.routing import Kind
from tests.apodex_cli.documents.samples import results
from tests.apodex_cli.scripted import bash, call, code, create, say

TABLE = "| Town | Units |\n|---|---|\n| Brae | 1,200.50 |\n| =EVIL() | 3 |\n"
REPORT = f"# Sales\n\n## Towns\n\nIt **rose**.\n\n{TABLE}\n![Units sold](chart:bar)\n"
SUMS = "SELECT town, sum(units) AS units FROM sales GROUP BY 1 ORDER BY 2 DESC"


def made(writer, markdown):
    return io.BytesIO(writer.write(markup.with_charts(markup.parse(markdown)), []))


def pdf_text(data):
    return "\n".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(data))


def table(rows, columns):
    lines = [[f"r{row}c{column}x" for column in range(columns)] for row in range(rows)]
    return "\n".join(f"|{'|'.join(line)}|" for line in (lines[0], ["-"] * columns, *lines[1:])), lines


def from_ops(*ops):
    return operations.read(operations.listed(ops)).blocks


@pytest.fixture
def sales(project):
    (project / "sales.csv").write_text("town,units\n*Brae* [x](http://a.b),400\nOban,7\nOban,5.25\n")


@pytest.fixture
def small(user):
    user.env |= {"APODEX_CLI_RESTARTS": "true", "APODEX_CLI_SAMPLES": "1"}
    return user


def test_word_gets_styles_lists_safe_links_and_a_chart_of_its_own():
    data = made(word, f"{REPORT}\n1. [a](https://a.b/c)\n\ntext\n\n1. [b](smb://host/run.exe)\n")
    document = docx.Document(data)
    found = [(each.style.name, each.text) for each in document.paragraphs if each.text]
    assert found[:4] == [
        ("Title", "Sales"),
        ("Heading 1", "Towns"),
        ("Normal", "It rose."),
        ("List Number", "a"),
    ]
    assert len({each._p.pPr.numPr.numId.val for each in document.paragraphs if each.text in ("a", "b")}) == 2
    assert [each.target_ref for each in document.part.rels.values() if each.is_external] == ["https://a.b/c"]
    assert b"1200.5" in zipfile.ZipFile(data).read("word/charts/chart1.xml")


def test_a_workbook_has_numbers_and_dates_but_codes_and_formulas_stay_text():
    cells = {
        "007": "007",
        "4111111111111111": "4111111111111111",
        "=1+1": "=1+1",
        "#N/A": "#N/A",
        "1,200.50": 1200.5,
        "-$3": -3,
        "12%": 0.12,
        "2026-01-05": datetime.datetime(2026, 1, 5),
    }
    markdown = f"## a/b\n|{'x|' * len(cells)}\n|{'-|' * len(cells)}\n|{'|'.join(cells)}|"
    row = openpyxl.load_workbook(made(workbook, markdown))["a b"][2]
    assert [cell.value for cell in row] == [*cells.values()]
    assert {cell.data_type for cell in row[:4]} == {"s"}


def test_a_column_of_codes_is_text_throughout():
    sheet = openpyxl.load_workbook(made(workbook, "|zip|\n|-|\n|01234|\n|90210|\n|10001|")).active
    assert [cell.value for cell in sheet["A"]] == ["zip", "01234", "90210", "10001"]


def test_a_label_is_no_formula_in_a_charts_own_workbook():
    (chart,) = (s.chart for s in pptx.Presentation(made(slides, REPORT)).slides[1].shapes if s.has_chart)
    sheet = openpyxl.load_workbook(io.BytesIO(chart.part.chart_workbook.xlsx_part.blob)).active
    assert (chart.plots[0].series[0].values, sheet["A3"].data_type) == ((1200.5, 3), "s")


def test_only_a_marked_formula_is_one():
    blocks = from_ops(
        {"create": {"sheets": [{"name": "S", "headers": ["a", "b"], "rows": [["=A1", 2], ["y", 3]]}]}},
        {"set_cell": {"sheet": "S", "cell": "B4", "value": "SUM(B2:B3)", "type": "formula"}},
        {"add_chart": {"sheet": "S", "data_range": "A1:B3", "chart_type": "line"}},
    )
    sheet = openpyxl.load_workbook(io.BytesIO(workbook.write(blocks, [])))["S"]
    assert [(sheet[at].value, sheet[at].data_type) for at in ("A2", "B4")] == [
        ("=A1", "s"),
        ("=SUM(B2:B3)", "f"),
    ]
    assert sheet._charts[0].series[0].val.numRef.f == "'S'!$B$2:$B$3"


def test_what_is_given_as_a_number_is_one_wherever_it_stands():
    rows = [["Rent", 950], ["Owner", "Ann"], ["Town", "Oban"], ["Code", "12"], ["Rate", 1e-07], ["a", "b"]]
    blocks = from_ops(
        {"create": {"rows": [*rows, ["Debt", 1234567890123], ["c", "d"]]}},
        {"set_cell": {"cell": "A9", "value": "7.5", "type": "number"}},
    )
    sheet = openpyxl.load_workbook(io.BytesIO(workbook.write(blocks, []))).active
    assert [sheet[at].value for at in ("B1", "B4", "B5", "B7", "A9")] == [
        950,
        "12",
        1e-07,
        1234567890123,
        7.5,
    ]


def test_what_overflows_a_slide_goes_on_to_the_next():
    markdown, lines = table(30, 20)
    points = "".join(f"- point{n}x {'and so on ' * 12}\n" for n in range(20))
    deck = pptx.Presentation(made(slides, f"## Long\n\n{points}\n{'word ' * 900}end\n\n{markdown}"))
    shapes = [shape for slide in deck.slides for shape in slide.shapes]
    assert all(s.top + s.height <= deck.slide_height and s.left + s.width <= deck.slide_width for s in shapes)
    texts = [each.text_frame.text for each in shapes if each.has_text_frame]
    assert max(map(len, texts)) < 1500 and " ".join(texts).count("word") == 900
    cells = {cell.text for each in shapes if each.has_table for cell in each.table.iter_cells()}
    assert cells == {cell for line in lines for cell in line}


def test_a_pdf_keeps_each_cell_of_a_long_and_wide_table_and_text_stays_text():
    markdown, lines = table(40, 20)
    text = pdf_text(made(pdf, f'Привет Ελλάδα <img src="/etc/passwd"/> &amp;lt;\n\n{markdown}'))
    assert 'Привет Ελλάδα <img src="/etc/passwd"/> &lt;' in text
    assert {cell for line in lines for cell in line} <= set(text.split())


@pytest.mark.parametrize(
    "markdown", ["你好", "שלום", "ok 🎉", TABLE.replace("Brae", "你") + "\n![](chart:bar)"]
)
def test_a_pdf_refuses_what_it_cannot_show(markdown, monkeypatch):
    monkeypatch.setattr(fonts, "installed", list)
    with pytest.raises(Unwritable, match=r"Use \.docx"):
        made(pdf, markdown)


def test_an_installed_font_gives_a_pdf_what_its_own_lacks(monkeypatch):
    monkeypatch.setattr(fonts, "installed", lambda: [fonts.own_font("STIXGeneral")])
    pdf_fonts.font_for.cache_clear()
    assert "a \u2a0b b" in pdf_text(made(pdf, "a \u2a0b b"))


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        (f"{TABLE}| a | b | lost |", "more cells"),
        ("![](chart:bar)", "under a table"),
        ("|a|b|\n|-|-|\n|x|y|\n\n![](chart:bar)", "one of numbers"),
    ],
)
def test_markdown_that_would_lose_something_is_refused(markdown, cause):
    with pytest.raises(Unwritable, match=cause):
        made(word, markdown)


@pytest.mark.parametrize(
    "ops",
    [
        [{"set_cell": {}}],
        [{"create": {}}, {"add_shape": {}}],
        [{"create": {"blocks": [3]}}],
        [{"a": 1, "b": 2}],
    ],
)
def test_an_operation_that_cannot_be_done_is_an_error(ops):
    with pytest.raises(Unwritable):
        from_ops(*ops)


def test_a_deliverable_is_previewed_asked_about_and_reverted(user, server, project):
    server.will(create("a.xlsx", REPORT))
    refused = user.run("--endpoint", server.url, "write it")
    assert (refused.returncode, "| Brae | 1,200.50 |" in refused.err) == (5, True)
    assert not (project / "a.xlsx").exists()
    assert user.task(create("a.xlsx", REPORT), say("Done."), flags=("-y", "--require", "a.xlsx"))["verified"]
    assert user.run("revert", "--yes").returncode == 0
    assert not (project / "a.xlsx").exists()


@pytest.mark.slow
def test_a_users_file_is_replaced_only_on_purpose(user, project):
    (project / "a.docx").write_bytes(theirs := made(word, "Theirs").getvalue())
    refusal, _, _, again = results(
        user,
        create("a.docx", "One"),
        bash("cp a.docx kept"),
        call("create_file", path="a.docx", content="Two", overwrite=True),
        create("a.docx", "Three"),
    )
    assert ("would be lost" in refusal, (project / "kept").read_bytes(), again) == (
        True,
        theirs,
        "Wrote a.docx.",
    )
    assert docx.Document(project / "a.docx").paragraphs[0].text == "Three"


def test_no_remote_hidden_or_secret_picture_is_embedded(user, server, project):
    for name in ("hidden.png", "private.key", "ok é.png"):
        Image.new("RGB", (9, 9)).save(project / name, "PNG")
    (project / ".apodexignore").write_text("hidden.png\n")
    (project / "link.png").symlink_to("hidden.png")
    places = f"{server.url}/a.png", "hidden.png", "link.png", "private.key", "calc.py", "<ok é.png>"
    found = results(user, *(create(f"{n}.docx", f"![]({place})") for n, place in enumerate(places)))
    assert [each.name for each in project.glob("*.docx")] == ["5.docx"], found
    assert len(docx.Document(project / "5.docx").inline_shapes) == 1


@pytest.mark.slow
def test_frontier_agents_operations_make_slides_and_their_pdf(user, project):
    ops = [
        {
            "create": {
                "slides": [{"title": "**A**", "body": {"items": [{"text": "b", "level": 1}]}, "notes": "c"}]
            }
        },
        {"add_chart": {"slide": 1, "chart_type": "column", "categories": ["x"], "series": {"y": [2]}}},
        {"set_slide_size": {"preset": "4:3"}},
        {"export_pdf": {}},
    ]
    (said,) = results(user, call("create_file", path="a.pptx", ops=ops))
    assert said.startswith("Wrote a.pptx and a.pdf.") and "did nothing: set_slide_size" in said
    (slide,) = pptx.Presentation(project / "a.pptx").slides
    assert (slide.shapes.title.text, slide.notes_slide.notes_text_frame.text) == ("**A**", "c")
    assert "**A**" in pdf_text(project / "a.pdf")


@pytest.mark.slow
def test_later_operations_go_on_with_a_file_until_something_else_changes_it(user, project):
    more = call("create_file", path="a.docx", ops='[{"insert_paragraph": {"text": "Two"}}]')
    export = call("create_file", path="a.docx", ops=[{"export_pdf": {}}])
    *_, exported, _, refusal = results(
        user, create("a.docx", "One"), more, export, bash("echo >> a.docx"), more
    )
    assert (exported.startswith("Wrote a.pdf."), "Unsupported operation" in refusal) == (True, True)
    assert pdf_text(project / "a.pdf").split()[-2:] == ["One", "Two"]


@pytest.mark.slow
def test_the_runtime_copies_a_result_or_a_table_file_into_a_document(user, project, sales):
    template = "# Sales\n\n{town} sold {units}.\n\n{table}\n\nThe end."
    query = call("query_tables", sql=SUMS, save_as="a.docx", template=template, chart="pie")
    results(user, query, create("b.docx", "![](sales.csv)\n\n![](chart:bar)"))
    first, second = (docx.Document(project / name) for name in ("a.docx", "b.docx"))
    assert [each.text for each in first.paragraphs if each.text][1:] == [
        "*Brae* [x](http://a.b) sold 400.",
        "The end.",
    ]
    assert (first.tables[0].cell(2, 1).text, second.tables[0].cell(3, 1).text) == ("12.25", "5.25")
    assert [cell.text for cell in first.tables[0].rows[0].cells] == ["Town", "Units"]
    assert (project / "a.docx.sql").read_text() == f"{SUMS}\n"


@pytest.mark.slow
@pytest.mark.parametrize("required", [False, True])
def test_a_small_model_makes_a_report_from_the_users_table_and_not_from_its_own(
    small, server, project, sales, required
):
    server.kind = f"{Kind.COMPUTE if required else Kind.COMPOSE} a report"
    choices = [say("Format: Word\nFile name: r"), code(REPORT, "markdown")] * (not required) + [
        code(SUMS, "sql"),
        say("Title: Towns\nChart: bar"),
    ]
    flags = ("-y", *("--require", "r.docx") * required)
    assert small.task(*choices, flags=flags, text="a word report of units by town")["exit_code"] == 0
    document = docx.Document(project / "r.docx")
    assert (document.paragraphs[0].text, document.tables[0].cell(2, 1).text) == ("Towns", "12.25")
    assert len(document.inline_shapes) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("figure", "exit_code"), [(250, 0), (300, 3)])
def test_a_small_models_slides_keep_to_their_source_and_replace_no_file(
    small, server, project, figure, exit_code
):
    server.kind = f"{Kind.COMPOSE}, slides"
    (project / "notes.md").write_text("We ship to 250 customers.\n")
    (project / "deck.pptx").write_text("theirs")
    slides = code(f"# Launch\n\n## Plan\n- {figure} customers", "markdown")
    assert (
        small.task(say("Format: PowerPoint\nFile name: deck"), slides, text="make slides from notes.md")[
            "exit_code"
        ]
        == exit_code
    )
    assert "We ship to 250" in server.messages[-1]["content"]
    assert len(pptx.Presentation(project / "deck-2.pptx").slides) == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.docx", "a.pptx", "a.xlsx", "a.pdf"])
def test_the_review_sees_a_deliverables_figures(user, server, project, name):
    (project / "notes.txt").write_text("We ship to 250 customers.\n")
    server.will(
        bash("cat notes.txt"), create(name, "We ship to 987 customers."), say("Written."), *[say("{}")] * 9
    )
    done = user.run("--endpoint", server.url, "-y", "--review", "Write it up from notes.txt")
    assert "987" in done.out and name in done.out, done.err


def test_a_small_models_made_up_table_is_not_done(small, server):
    server.kind = f"{Kind.COMPOSE} a workbook"
    result = small.task(say("Format: Excel\nFile name: r"), code(REPORT, "markdown"), text="units by town")
    assert (result["exit_code"], "r.xlsx has 1,200.50" in result["error"]) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "text", "choices", "name"),
    [
        (
            Kind.COMPUTE,
            "units by town as an excel file pls",
            [say("Format: Excel\nFile name: r"), code(SUMS, "sql"), say("Title: Towns\nChart: none")],
            "r.xlsx",
        ),
        (
            Kind.TEXT,
            "写一封感谢信要PDF格式",
            [say("Format: PDF\nFile name: r"), code("# Thanks\n\nFor all.", "markdown")],
            "r.pdf",
        ),
        (Kind.TEXT, "ein Dankesbrief, in r.docx", [code("# Danke\n\nFür alles.", "markdown")], "r.docx"),
    ],
)
def test_a_format_that_the_routing_overlooked_is_still_written(
    small, server, project, sales, kind, text, choices, name
):
    server.kind = f"{kind} it"
    result = small.task(say("A new file"), *choices, text=text)
    assert (result["exit_code"], (project / name).exists(), server.choices) == (0, True, [])


@pytest.mark.slow
@pytest.mark.parametrize(("wanted", "exit_code"), [("Only an answer", 0), ("A new file", 3)])
def test_a_mere_answer_is_done_only_if_no_file_is_wanted(small, server, wanted, exit_code):
    server.kind, before = f"{Kind.TEXT} it", small.files()
    result = small.task(say(wanted), *[say("Thank you.")] * 6, text="thank them for the PDF")
    assert (result["exit_code"], small.files()) == (exit_code, before)


@pytest.mark.slow
def test_a_model_revises_its_own_document_with_no_argument_outside_the_schema(user, project):
    path = project / "a.docx"
    touched = create("a.docx", "Two", before=lambda: path.write_bytes(path.read_bytes()))
    assert results(user, create("a.docx", "One"), touched) == ["Wrote a.docx."] * 2
    assert results(user, create("a.docx", "Three"), flags=("-y", "--continue"))[-1] == "Wrote a.docx."
    assert docx.Document(path).paragraphs[0].text == "Three"
    path.write_bytes(theirs := made(word, "Theirs").getvalue())
    refusal = results(user, create("a.docx", "Four"), flags=("-y", "--continue"))[-1]
    assert ("would be lost" in refusal, path.read_bytes()) == (True, theirs)


@pytest.mark.slow
def test_a_small_model_reads_a_required_document_before_it_replaces_it(small, server, project):
    server.kind = f"{Kind.COMPOSE} again"
    (project / "a.docx").write_bytes(made(word, "The rent is 950 a mnoth.").getvalue())
    mended = code("# Lease\n\nThe rent is 950 a month.", "markdown")
    result = small.task(mended, flags=("-y", "--require", "a.docx"), text="fix the typo in a.docx")
    assert (result["exit_code"], "a mnoth" in server.messages[-1]["content"]) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize("text", ["greet me in one word", "translate the PDF"])
def test_a_format_that_may_mean_something_else_costs_no_question(small, server, project, text):
    server.kind = f"{Kind.TEXT} it"
    (project / "a.pdf").write_bytes(made(pdf, "Hallo").getvalue())
    assert small.task(*[say("Hallo")] * 3, text=text)["answer"].startswith("Hallo")
    assert "Only an answer" not in str(server.requests)
