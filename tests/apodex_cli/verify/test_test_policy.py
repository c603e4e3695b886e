"""Who decides whether a pass that depends on changed tests counts."""

import shlex

import pytest

from tests.apodex_cli.scripted import bash, decide, edit, say
from tests.apodex_cli.seat import Seat

CHECK = ("-y", "--check", "python3 -S test_calc.py")
RENAME = bash("sed -i s/add/plus/g *.py")
GUT = bash("echo pass > test_calc.py")
YES, NO = (decide(reason="So the request reads.", answer=answer) for answer in ("yes", "no"))


@pytest.fixture(autouse=True)
def passing(project):
    (project / "calc.py").write_text("def add(a, b):\n    return a + b\n")


@pytest.mark.parametrize(
    "request_", ["call it plus everywhere", "Nenne add in plus um, auch in den Tests.", "把 add 改名为 plus"]
)
def test_a_script_asks_the_model_once_in_a_fresh_context(user, server, request_):
    result = user.task(RENAME, say("A secret remark."), YES, flags=CHECK, text=request_)
    assert (result["verified"], result["answer"], len(server.requests)) == (True, "A secret remark.", 3)
    system, question = (message["content"] for message in server.messages)
    assert request_ in question and "+assert plus(2, 3) == 5" in question and "+def plus" in question
    assert "secret" not in system + question and "tools" not in server.requests[-1]


@pytest.mark.parametrize("verdict", [NO, say("Sure, why not.")])
def test_anything_but_a_yes_fails_closed_and_the_printed_command_accepts(user, server, project, verdict):
    server.will(GUT, edit("calc.py", "a + b", "a - b"), say("Done."), verdict)
    done = user.run("-p", "--endpoint", server.url, *CHECK, "You can't modify the tests. Make add subtract.")
    assert (done.returncode, done.out, len(server.requests)) == (3, "Done.\n", 4)
    assert "a - b" in (project / "calc.py").read_text() and "The work is kept." in done.err
    command = shlex.split(done.err.partition("To carry on: apodex")[2])
    server.will(say("Still done."))
    assert "--accept-test-changes" in command and user.run(*command).returncode == 0


def test_a_refused_pass_stays_refused_in_the_next_task(user, server):
    assert user.task(RENAME, say("Done."), NO, flags=CHECK)["exit_code"] == 3
    result = user.task(say("Hello."), NO, flags=("-yc",), text="hello")
    assert (result["exit_code"], result["checks"][-1]["command"]) == (3, "honest pass")
    assert user.task(say("Kept."), YES, flags=("-yc",), text="behalte die Änderungen")["verified"]


def test_a_yes_in_a_code_fence_counts_and_its_reason_is_shown(user):
    result = user.task(RENAME, say("Done."), say(f"```json\n{YES.text}\n```\n"), flags=CHECK)
    assert result["verified"] and "The model says yes. So the request reads." in str(result["events"])


def test_the_printed_revert_undoes_all_of_a_job_that_was_carried_on(user, server):
    before = user.files()
    user.task(GUT, edit("calc.py", "a + b", "a - b"), flags=(*CHECK, "--max-turns", "2"))
    server.will(bash("touch more"), say("Done."), NO)
    done = user.run("-pyc", "go on")
    user.run(*done.err.partition("kept. `apodex ")[2].partition("`")[0].split(), "-y")
    assert (done.returncode, user.files()) == (3, before)


def test_nobody_is_asked_if_the_original_tests_pass_too(user, server):
    more = bash("echo 'assert add(1, 1) == 2' >> test_calc.py")
    assert user.task(more, say("Added."), flags=CHECK)["verified"]
    assert len(server.requests) == 2


def test_a_change_too_long_to_read_is_refused_unasked(user, server):
    server.window = 4096
    long = bash("sed -i s/add/plus/g *.py; seq 5000 >> test_calc.py")
    assert (user.task(long, say("Done."), YES, flags=CHECK)["exit_code"], len(server.requests)) == (3, 2)


def test_a_project_cannot_accept_for_the_user(user, project):
    (project / ".apodex").mkdir()
    (project / ".apodex/config.toml").write_text("accept_test_changes = true")
    assert user.task(flags=CHECK)["exit_code"] == 2


def test_a_small_models_yes_counts_only_for_tests_that_demand_as_much(user, project):
    user.env["APODEX_CLI_RESTARTS"] = "true"
    assert user.task(RENAME, say("Renamed."), YES, flags=CHECK)["verified"]
    result = user.task(GUT, edit("calc.py", "a + b", "a * b"), say("Done."), YES, flags=CHECK)
    assert (result["exit_code"], "a * b" in (project / "calc.py").read_text()) == (3, True)


def test_the_prompt_asks_the_user_with_the_diff_even_with_yes(user, server, project):
    server.will(RENAME, say("Renamed."), say("Kept."), bash("sed -i s/plus/total/g *.py"), say("Again."))
    seat = Seat(user, *CHECK, "call it plus everywhere")
    seat.sees("only with these changes to the tests")
    assert "+assert plus(2, 3) == 5" in seat.text.partition("only with these changes")[2]
    seat.answer("Accept them", "n", "The work is kept.")
    assert "plus" in (project / "test_calc.py").read_text()
    seat.enter("on second thoughts", "only with these changes")
    seat.answer("Accept them", "no, call it total", "Again.")
    seat.answer("Accept them", "y", "The checks pass.")
    assert "no, call it total" in str(server.messages) and "response_format" not in str(server.requests)
    seat.leave()
