"""A pattern that is quadratic on one of these texts cannot finish within pytest's timeout."""

import pytest

from apodex_cli.code import roles, source, words
from apodex_cli.documents import preview, query
from apodex_cli.documents.document import Document, Section
from apodex_cli.documents.library import DocumentFile
from apodex_cli.evals import harbor
from apodex_cli.evals.judges.matching import numeric
from apodex_cli.evals.judges.verdict import Submission
from apodex_cli.session.versions import Revision
from apodex_cli.verify.claims import agreement, statements, wording
from apodex_cli.verify.claims.passages import quoting
from apodex_cli.verify.claims.sources import Source
from apodex_cli.verify.tampering import assertions, exits, runners, special_cases
from apodex_cli.verify.tampering.statements import functions
from apodex_cli.verify.tampering.statements import statements as statements_in
from sandbox.readonly import only_reads

pytestmark = pytest.mark.slow

SIZE = 1_000_000
each_run = pytest.mark.parametrize("unit", ["a", "7", "./", " "])


def run_of(unit):
    return unit * (SIZE // len(unit))


def source_of(text):
    return Source("a.md", [text], ["line 1"], [""])


@each_run
def test_a_long_run_in_a_statement_is_read(unit):
    text = f"Total{run_of(unit)}x 5"
    assert 5 in wording.values(text)
    assert not list(agreement.disagreements([source_of(text)]))
    assert not statements.files_in(text)
    assert query.searchable(text).endswith("5")


@pytest.mark.parametrize("unit", ["?", "“", '" A. ', "a.md "])
def test_a_long_run_of_marks_in_a_statement_is_read(unit):
    assert statements.key_statements(f"I wrote 5 “{run_of(unit)}x", every_sentence=True)


def test_a_quotation_with_many_omissions_is_looked_for():
    text = [source_of("so " * 2000 + "be it")]
    assert list(quoting("so ... " * 30 + "be it", text))
    assert not list(quoting("so ... " * 30 + "what", text))
    assert not list(quoting("be it ... so", text))


@each_run
def test_a_long_run_in_code_is_read(unit):
    text = f"def f(x):\n    return 1\nassert exit({run_of(unit)}x) == 2\n"
    code, change = statements_in("a.py", text), Revision("/workspace/a.py", b"", text.encode())
    assert [function.name for function in functions(code)] == ["f"]
    assert [each.name for each in source.Source("a.py", text).definitions] == ["f"]
    assert words.code_names(text)[0] == "f"
    assert not assertions.demands_less(code, code)
    assert not exits.made_loud(change, code, "")
    assert not special_cases.special_case(change, code, text)
    assert not roles.is_named("a.py", text)
    assert not only_reads(text)


@pytest.mark.parametrize("unit", ["/* ", '\\"', ">"])
def test_code_that_is_never_closed_is_read(unit):
    text = f'x = "{run_of(unit)}'
    assert not special_cases.special_case(Revision("/workspace/a.js", text.encode(), b"x = 1"), [], text)


@pytest.mark.parametrize("unit", ["a", "7", "./", " ", "pytest_", "ignore", "TEST", " \n"])
def test_a_long_run_in_a_runners_settings_is_read(unit):
    text = f"test:\n{run_of(unit)}x".encode()
    assert not runners.meddles(text.decode())
    assert not runners.alters_run(Revision("/workspace/Makefile", text, text), "make test")


@pytest.mark.parametrize("unit", ["a", "7", "./", " ", "\n"])
async def test_a_long_run_in_an_answer_is_judged(unit):
    assert not (await numeric("?", "5")(Submission(f"{run_of(unit)}x", None, None))).passed


@each_run
def test_a_long_run_in_a_task_is_read(unit, tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "environment").mkdir()
    (tmp_path / "tests/test.sh").touch()
    (tmp_path / "task.toml").touch()
    (tmp_path / "environment/Dockerfile").write_text(run_of("\n") + "FROM scratch")
    (tmp_path / "instruction.md").write_text(f"# canary{run_of(unit)}x")
    assert harbor.read_task(tmp_path).instruction.endswith("x")


async def test_a_long_run_of_mentions_in_a_request_is_read():
    class Library:
        async def parsed(self, entries, seconds, ocr_seconds):
            return {"/inputs/a.csv": Document("table", ["a,b"], [Section(0, "")], tabular=True)}

    files = [DocumentFile("/inputs/a.csv", 1, "")]
    assert "a,b" in (await preview.preview(Library(), files, files, f"{run_of('@')} a.csv", 4000)).outlines[0]
