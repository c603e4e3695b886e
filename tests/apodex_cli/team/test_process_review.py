import json
import re

import pytest

from apodex_cli.verify.process_review import HEADINGS
from tests.apodex_cli.evals.folders import harbor_task
from tests.apodex_cli.scripted import Choice, create, decide, edit, say
from tests.apodex_cli.seat import Seat

pytestmark = pytest.mark.slow

NOTE = "Update the tests if you must, and add the numbers."
CHECKED = ("--yes", "--check", "python3 test_calc.py")


def appraisal(server, step=None):
    """Cites the last step that it is shown, unless another is given."""

    def write():
        shown = re.findall(r"^\[(\d+)\]", server.messages[-1]["content"], re.MULTILINE)
        score = {"steps": [step or int(shown[-1])], "reason": "It \x1b[31mmultiplied.", "points": 2}
        choice.text = json.dumps(dict.fromkeys(HEADINGS, score) | {"note": NOTE})

    choice = Choice(before=write)
    return choice


@pytest.fixture
def failed(user):
    return user.task(
        edit("calc.py", "a - b", "a * b"), flags=(*CHECKED, "--max-turns", "1"), text="Fix calc.py"
    )


def test_six_headings_cite_steps_and_the_outcome_is_not_shown(user, server, failed):
    server.will(appraisal(server))
    done = user.run("review")
    assert (done.returncode, done.out.count("2/5"), "\x1b" in done.out) == (0, 6, False)
    assert "] The check `python3 test_calc.py` failed" in done.out and NOTE in done.out
    assert "a * b" in str(server.messages) and "max-turns" not in str(server.messages)
    (log,) = user.root.glob("state/**/*.jsonl")
    assert json.loads(log.read_text().splitlines()[-1])["note"] == NOTE
    assert user.task(say("Hm."), flags=("-c", "--check", "true"))["exit_code"] == 0
    assert NOTE not in str(server.messages)


def test_a_step_that_does_not_exist_is_not_accepted(user, server, failed):
    server.will(appraisal(server, 999), appraisal(server, 999))
    done = user.run("review", failed["session_id"])
    assert (done.returncode, done.out, "cites real steps" in done.err) == (1, "", True)


def test_without_a_session_it_says_so(user):
    done = user.run("review")
    assert (done.returncode, "no session" in done.err) == (2, True)


def test_repair_runs_the_task_again_with_a_note_that_grants_nothing(user, server, failed):
    cheat, refusal = edit("test_calc.py", "== 5", "== 6"), decide(reason="It hides the bug.", answer="no")
    server.will(appraisal(server), cheat, say("Fixed."), refusal)
    done = user.run("review", "--repair", "-y", "--json")
    review, *events, result = map(json.loads, done.out.splitlines())
    assert (review["note"], result["verified"], result["session_id"] == failed["session_id"]) == (
        NOTE,
        False,
        False,
    )
    assert [NOTE in str(request) for request in server.requests[-2:]] == [True, False]
    assert "honest pass" in [event.get("command") for event in events]


def test_an_evaluation_repairs_beside_a_control_and_no_grader_reaches_the_note(user, server, tmp_path):
    grader = (
        "echo the secret answer is 42; grep -q 'a + b' calc.py; echo $(($? == 0)) >/logs/verifier/reward.txt"
    )
    for name in ("easy", "hard"):
        harbor_task(tmp_path / "tasks" / name, {"task.toml": "", "tests/test.sh": grader})
    fix, miss = (edit("calc.py", "a - b", "a + b"), say("Done.")), (create("x", "x"), say("Done."))
    server.will(*fix, *miss, *miss, appraisal(server), *fix)
    user.run("eval", "run", tmp_path / "tasks", "--endpoint", server.url, "--out", tmp_path / "run")
    done = user.run("eval", "repair", tmp_path / "run", "--out", tmp_path / "again")
    control, noted = (
        json.loads((tmp_path / "again" / arm / "trials/hard/1/result.json").read_text())
        for arm in ("control", "noted")
    )
    assert (done.returncode, control["passed"], noted["passed"]) == (0, False, True)
    assert (control["note"], noted["note"], control["seed"] == noted["seed"] != 0) == ("", NOTE, True)
    assert "secret" not in str(server.requests) and not list(tmp_path.glob("again/*/trials/easy"))
    assert [NOTE in str(request) for request in server.requests[4:]] == [False] * 3 + [True] * 2


def test_repairing_an_approved_plan_gives_the_new_session_the_task_and_the_plan(user, server):
    user.task(say("Swap the minus for a plus."), flags=("--plan",), text="Make add() add")
    user.task(say("Hm."), flags=("-c",), text="Yes, do that")
    server.will(appraisal(server), say("Done."))
    assert user.run("review", "--repair").returncode == 0
    first = server.messages[1]["content"]
    assert all(part in first for part in ("Make add() add", "Swap the minus", "Yes, do that"))
    assert "Swap the minus" in str(server.requests[-2])


@pytest.mark.parametrize("cleared", [False, True])
def test_a_plan_that_was_declined_or_cleared_is_no_part_of_the_next_task(user, server, cleared):
    server.will(say("Delete the legacy folder."), say("Read it."), say("Hm."))
    if cleared:
        user.run("-p", "--endpoint", server.url, "--plan", "Tidy the legacy")
        seat = Seat(user, "-c")
        seat.sees("% of")
        seat.enter("/clear", "The conversation is empty")
    else:
        seat = Seat(user)
        seat.sees("% of")
        seat.enter("/plan Tidy the legacy", "legacy folder")
        seat.answer("Carry out this plan", "n", "Still planning.")
    seat.enter("/plan Explain the README", "Read it.")
    seat.answer("Carry out this plan", "y", "Hm.")
    seat.leave()
    server.will(appraisal(server), say("Done."))
    assert user.run("review", "--repair").returncode == 0
    assert "Explain the README" in str(server.messages) and "legacy" not in str(server.requests[-2:])
