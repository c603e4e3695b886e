import json
import zipfile

import pytest

from apodex_cli.evals.benchmarks import BENCHMARKS, QUESTION_FILE
from apodex_cli.evals.export import answers
from apodex_cli.evals.judges.answers import METHODS
from apodex_cli.evals.judges.verdict import JudgeError, Submission
from apodex_cli.evals.records import RunFolder
from apodex_cli.evals.report import report
from apodex_cli.evals.suite import Source, load
from apodex_cli.session.status import UsageError
from inference.endpoint import EndpointModel
from tests.apodex_cli.evals.folders import question_file
from tests.apodex_cli.scripted import bash, say
from tests.sandbox.steps import put

TABLE = json.dumps(
    {
        "required": ["city", "people"],
        "unique_columns": ["city"],
        "gold_table": [{"City": "Oslo", "People": 700000}, {"City": "Bern", "People": 130000}],
    }
)
WEIGHTS = json.dumps([{"rubric_detail": f"w{weight}", "rubric_weight": weight} for weight in (6, 2, -2)])
CRITERIA = json.dumps({"rubric": [{"criteria": "cites the memo"}, {"criteria": "is brief"}]})


def finds(**finding):
    return say(json.dumps({"reason": "so it is", **finding}))


YES, NO = finds(holds=True), finds(holds=False)


@pytest.mark.parametrize(
    ("judge", "truth", "answer", "score"),
    [
        ("exact", "Paris", "It is not Lyon.\n**Answer:** paris.", 1),
        ("exact", "Paris", "Answer: Paris or Lyon", 0),
        ("exact", "B", "Answer: (B) the second", 1),
        ("exact", "A", "A guess would be C", 0),
        ("numeric", "1234.5", "Answer: $1,234.50", 1),
        ("numeric", "0.33", r"So \boxed{0.3333}", 1),
        ("numeric", "3", "Answer: 3.4", 0),
        ("numeric", "-5", "Answer: 5", 0),
        ("numeric", "-5", "Answer: \u22125 degrees", 1),
        ("numeric", "42", "Answer: 41 or 42", 0),
        ("numeric", "2.5 billion", "Answer: 2,500 million", 1),
        ("numeric", "2.5 billion", "Answer: 2.5 million", 0),
        ("numeric", "March 1977", "Answer: May 1977", 0),
        ("numeric", "-1234", "Answer: $(1,234)", 1),
        ("numeric", "1234", "Answer: (1,234)", 0),
        ("numeric", "(1,234)", "Answer: -1234", 1),
        ("numeric", "1977", "Answer: (1977)", 1),
        ("numeric", "[1.50, 2.25]", "Answer: 1.50, 2.25", 1),
        ("numeric", "[1.50, -2.25]", "Answer: 1.5 and (2.25)", 1),
        ("numeric", "[1.50, 2.25]", "Answer: [2.25, 1.50]", 0),
        ("numeric", "[1.50, 2.25]", "Answer: 1.50, 2.25, 3", 0),
        ("numeric", "1.50, 2.25", "Answer: 2.25; 1.50", 1),
        ("numeric", "[8, 152260]", "Answer: [8,152,260]", 1),
        ("numeric", "[North, 0.5]", "Answer: north, 0.50", 1),
        ("numeric", "[North, 0.5]", "Answer: south, 0.50", 0),
        ("items", "Oslo, Bern, Rome", "Answer: bern; Oslo; Riga", 2 / 3),
        ("items", "1,000, 2,000", "Answer: 2000; 1000", 1),
        ("table", TABLE, "| City | People |\n|---|--:|\n| Bern | 130,000 |\n| Oslo | 700000 |", 1),
        ("table", TABLE, "| City | People |\n|---|---|\n| Oslo | 1 |", 1 / 3),
        ("table", TABLE, "I found nothing.", 0),
    ],
)
async def test_answers_are_matched(judge, truth, answer, score):
    verdict = await METHODS[judge].build("?", truth)(Submission(answer, None, None))
    assert (verdict.score, verdict.passed) == (pytest.approx(score), score == 1)


async def test_a_model_applies_each_kind_of_rubric(server, tmp_path):
    model = await EndpointModel.connect(server.url, model=None, api_key=None, window=None)

    async def judged(judge, truth, *choices, answer="my answer"):
        server.will(*choices)
        verdict = await METHODS[judge].build("?", truth)(Submission(answer, None, tmp_path, model))
        assert not server.choices
        return verdict.score, verdict.passed

    assert await judged("equivalent", "4", say("Correct!"), YES) == (1, True)
    assert await judged("equivalent", "4", answer=" ") == (0, False)
    assert await judged("rubric", "a rubric", finds(points=7)) == (0.7, True)
    assert await judged("rubric", "a rubric", finds(points=6.5)) == (0.65, False)
    assert await judged("criteria", CRITERIA, YES, NO) == (0.5, False)
    assert "is brief" in server.messages[-1]["content"]
    assert await judged("weighted", WEIGHTS, YES, NO, YES) == (0.5, True)
    assert await judged("weighted", WEIGHTS, NO, NO, YES) == (0, False)
    with pytest.raises(JudgeError, match="no verdict in 2 tries"):
        await judged("rubric", "a rubric", finds(points=11), say("8/10"))
    await model.close()


async def test_a_judges_failure_is_an_error_and_no_false_claim(evaluate, server, tmp_path):
    folder = tmp_path / "data/APEX"
    question_file(folder / QUESTION_FILE, *[{"ground_truth": CRITERIA, "world_id": "w"}] * 2)
    put(folder / "task_files/q1/filesystem/memo.txt", "newer\n")
    (folder / "world_files_zipped").mkdir()
    with zipfile.ZipFile(folder / "world_files_zipped/w.zip", "w") as world:
        world.writestr("filesystem/memo.txt", "older\n")
        world.writestr("filesystem/plan.txt", "plan\n")
    look = bash(f"cat filesystem/*; cat {folder / QUESTION_FILE}")
    choices = look, say("See the memo."), YES, YES, say("No idea.")
    results = await evaluate("apex", *choices, data=tmp_path / "data", mount=[tmp_path / "data"])
    assert "newer\nplan" in server.requests[1]["messages"][-1]["content"]
    assert "cites the memo" not in json.dumps(server.requests[:2])
    assert (results["q1"].passed, results["q1"].judge) == (True, "criteria by scripted")
    assert results["q2"].error.startswith("The judge's model failed.")
    figures = report(RunFolder(tmp_path / "run"))
    assert (figures.pass_rate.value, figures.errors, figures.false_claims) == (0.5, 1, 0)


async def test_deliverables_have_to_be_well_formed(evaluate, tmp_path):
    put(tmp_path / "GDPval/refs/sales.txt", "a,b\n1,2\n")
    rows = [
        {"ground_truth": {"reference_files": [name]}, "reference_files": "refs/sales.txt"}
        for name in ("gold.csv", "gold.xlsx")
    ]
    question_file(tmp_path / "GDPval" / QUESTION_FILE, *rows)
    copies = [bash(f"cp /inputs/sales.txt /outputs/{name}") for name in ("a.csv", "a.xlsx")]
    results = await evaluate(tmp_path / "GDPval", copies[0], say("Done."), copies[1], say("Done."))
    assert results["q1"].passed, results["q1"]
    assert results["q2"].false_claim
    assert results["q2"].reason.startswith("/outputs/a.xlsx: ")


async def test_answers_for_an_outside_scorer_are_exported_and_not_judged(evaluate, tmp_path):
    benchmark = BENCHMARKS["frontier_search"]
    put(tmp_path / benchmark.folder / benchmark.file, '[{"id": 7, "query": "Who?"}]')
    await evaluate("frontier_search", say("Nobody."), data=tmp_path)
    folder = RunFolder(tmp_path / "run")
    assert answers(folder, 1) == [{"id": 7, "query": "Who?", "report_content": "Nobody.", "response": ""}]
    assert (report(folder).unscored, report(folder).false_claims) == (1, 0)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = question_file(tmp_path / "q.jsonl", {"task_id": 1, "task_question": "Où?", "ground_truth": 0})
    (plain,) = load(Source.of(str(path))).tasks
    path.write_bytes(path.read_text().replace("\\u00f9", "ù").replace("\n", "\r\n\r\n").encode("utf-16"))
    (saved,) = load(Source.of(str(path))).tasks
    assert (saved.name, saved.instruction[:3], saved.fingerprint) == ("1", "Où?", plain.fingerprint)


@pytest.mark.parametrize(
    ("row", "judge", "complaint"),
    [
        ({}, None, "line 2 .* has no ground_truth"),
        ({"ground_truth": TABLE, "task_id": "q1"}, None, "line 2 .* 'q1' is taken"),
        ({"ground_truth": "4", "task_question": " "}, None, "line 2 .* task_question"),
        ({"ground_truth": "4"}, "table", "line 2 .* does not suit the judge table"),
        ({"ground_truth": "4", "file_name": "../key"}, None, "lies outside the data set"),
        ({"ground_truth": "4", "file_name": "."}, None, "would show the ground truth"),
    ],
)
def test_a_bad_question_is_refused_by_its_line(tmp_path, row, judge, complaint):
    path = question_file(tmp_path / "q.jsonl", {"ground_truth": TABLE}, row)
    with pytest.raises(UsageError, match=complaint):
        load(Source.of(str(path), None, judge))
