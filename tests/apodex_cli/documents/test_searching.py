import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apodex_cli.documents.document import Document
from apodex_cli.documents.index import Index, MemoryIndex
from tests.apodex_cli.documents.samples import handbook, pdf, results, save_workbook
from tests.apodex_cli.scripted import call, read, say


def search(query, before=None):
    return call("search_documents", before, query=query)


def offered(server):
    return "search_documents" in [tool["function"]["name"] for tool in server.requests[-1]["tools"]]


def test_a_question_finds_its_passage_with_file_and_page(user, project, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/book.pdf").write_bytes(handbook())
    (project / "scan.pdf").write_bytes(pdf(""))
    save_workbook(project / "stock.xlsx", Parts=[["part", "bin"], *([f"p{n}", n] for n in range(500))])
    queries = "How long does a refund take?", "CAFE besancon", "p432", "page 12", "zebra"
    question, accents, row, page, none = results(
        user, *map(search, queries), flags=("--input", tmp_path / "papers")
    )
    for hits in (question, accents):
        assert hits.startswith("[/inputs/papers/book.pdf, page 27, start_line=")
        assert "within 14 days" in hits.split("\n\n")[0]
    assert row.startswith('[stock.xlsx, sheet "Parts"')
    assert ("row 1: part | bin" in row, "row 434: p432 | 432" in row) == (True, True)
    assert page.startswith("[/inputs/papers/book.pdf, page 12,")
    assert (none.startswith("No passage matches"), "scan.pdf is a PDF, 1 page, with no text" in none) == (
        True,
        True,
    )
    line = int(question.split("start_line=")[1].split("]")[0])
    user.task(read("/inputs/papers/book.pdf", start_line=line), say("Read."), flags=("-c",))
    assert user.server.results[-1].splitlines()[2] == question.splitlines()[1]


@pytest.mark.parametrize("repository", [True, False])
def test_the_index_follows_changes_and_leaves_out_ignored_files(user, project, repository):
    if not repository:
        shutil.rmtree(project / ".git")
    for name in ("changed", "deleted", "hidden", "built"):
        (project / f"{name}.pdf").write_bytes(pdf(f"walrus {name}1"))
    (project / ".gitignore").write_text("built.pdf\n")

    def change():
        (project / "changed.pdf").write_bytes(pdf("walrus changed2"))
        (project / "deleted.pdf").unlink()
        (project / ".apodexignore").write_text("hidden.pdf\n")
        (project / "added.md").write_bytes("walrus added2".encode("utf-16"))

    def found(text):
        return sorted(line.split()[1] for line in text.splitlines() if line.startswith("walrus"))

    before, after = results(user, search("walrus"), search("walrus", change), flags=())
    assert (found(before), found(after)) == (["changed1", "deleted1", "hidden1"], ["added2", "changed2"])
    assert [path.parent.parent.name for path in user.root.rglob("documents-*.db")] == ["scratch"]


def test_the_search_is_offered_only_with_documents(user, server, project):
    (project / "README.md").write_text("A calculator.\n" * 2000)
    (project / "fixture.csv").write_text("a,b\n1,2\n")
    user.task(say("Hi."))
    assert (offered(server), "calculator" in server.messages[1]["content"]) == (False, False)
    (project / "spec.pdf").write_bytes(pdf("Do it well"))
    user.task(say("Hi."))
    assert (offered(server), "Do it well" in server.messages[1]["content"]) == (True, False)


def test_the_first_message_brings_table_shapes_and_matching_passages(user, server, tmp_path):
    (tmp_path / "book.pdf").write_bytes(handbook())
    (tmp_path / "sales.csv").write_text("town;sum\n" + "Lyon;3\n" * 999)
    flags = ("--input", tmp_path / "book.pdf", "--input", tmp_path / "sales.csv")
    user.task(say("14 days."), flags=flags, text="How long does a refund take?")
    first = server.messages[1]["content"]
    for part in ("PDF, 40 pages", "page 27", "within 14 days", "999 rows below", "town;sum\nLyon;3"):
        assert part in first
    assert len(first) < 4500


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    index = Index(tmp_path_factory.mktemp("index") / "index.db")
    document = Document()
    for number, text in enumerate(
        ["Die Straße in Łódź", "退款在十四天内支付", "वापसी चौदह दिन", "ﬁnal NEAR"]
    ):
        document.add(f"page {number}", [text])
    index.put("a", "", document)
    return index


def test_other_scripts_and_spellings_are_found(index):
    places = [
        index.search(query, ["a"], 1)[0].place for query in ("lodz", "退款要几天", "वापसी", 'final" NEAR(')
    ]
    assert places == ["page 0", "page 1", "page 2", "page 3"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"\"'*^:(){}-+\0\ud800", " AND ", " NOT ", "words:"]) | st.text()).map("".join)
)
def test_any_query_is_only_words(index, noise):
    assert "page 0" in [hit.place for hit in index.search(f"strasse {noise}", ["a"], 9)]


@pytest.mark.parametrize(
    ("question", "filler", "answer"),
    [
        ("How do I get a refund?", "How I do it", "Refunds take a week"),
        ("Wie ist die Miete?", "Wie gut", "Miete: 900 Euro"),
        ("IT budget", "Sales budget", "IT budget"),
    ],
)
def test_short_words_count_for_less_in_any_language(question, filler, answer):
    texts = [filler, answer, "do the rest", "a cat that I saw", "other things", "more things"]
    assert MemoryIndex((text, "") for text in texts).search(question, "")[0] == 1
