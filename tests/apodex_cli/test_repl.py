"""Steering, approving and interrupting, as the user sees them."""

import signal
import threading

import pytest

from tests.apodex_cli.scripted import bash, call, create, edit, say
from tests.apodex_cli.seat import CTRL_C, CTRL_D, ESC, TAB, Seat

FIX = edit("calc.py", "a - b", "a + b")
CHANGE, COMMAND = "Make this change", "Run this command"


def test_approve_diff_revert_and_continue(user, server, project):
    before = user.files()
    server.will(FIX, say("Fixed it."))
    seat = Seat(user, "fix add")
    seat.sees("+    return a + b", CHANGE)
    assert "a - b" in (project / "calc.py").read_text()
    seat.answer(CHANGE, "y", "Done. 1 file changed.")
    seat.enter("/diff", "-    return a - b")
    seat.enter("/revert", "Go ahead?")
    seat.enter("y", "Reverted.")
    seat.child.send(CTRL_D)
    assert seat.ends() == 0
    assert user.files() == before

    server.will(say("I remember."))
    seat = Seat(user, "--continue", "what did you do?", served=False)
    seat.sees("› fix add\n\nFixed it.", "I remember.")
    assert server.messages[-2]["content"] == "Fixed it."


def test_no_a_reason_and_always(user, server, project):
    server.will(bash("rm calc.py"), bash("rm test_calc.py"))
    seat = Seat(user, "tidy up")
    seat.answer(COMMAND, "/context", "of 32768 tokens")
    seat.answer(COMMAND, "keep that one", "rm test_calc.py")
    seat.answer(COMMAND, "n", "Declined.")
    assert "keep that one" in server.results[0]
    assert len(list(project.glob("*.py"))) == 2

    server.will(create("a", "1"), create("b", "2"), bash("touch c"), create("d", "4"))
    seat.enter("make some", CHANGE)
    seat.answer(CHANGE, "a", COMMAND)
    assert "auto edits" in seat.status
    seat.press(ESC, "Interrupted.")
    seat.enter("/new", "This is a new session.")
    seat.enter("one more", f"{CHANGE}?\n[")
    assert [path.name for path in sorted(project.glob("?"))] == ["a", "b"]


def test_typing_never_answers_a_question_and_is_not_lost(user, server, project):
    server.will(call("bash", lambda: seat.child.send("y\r"), command="rm calc.py"))
    seat = Seat(user)
    seat.sees("% of")
    seat.enter("tidy up", "queued: y")
    seat.answer(COMMAND, "n", "Declined.")
    seat.sees("\n› y\n")

    seat.press(CTRL_C, "\n›\n")
    server.will(call("bash", lambda: seat.child.send("mind the librar"), command="rm calc.py"), say("Noted."))
    seat.enter("again", "Tab sets it aside")
    seat.enter("y", "queued: mind the library")
    seat.answer(COMMAND, "not that", "Nothing was checked.")
    assert server.messages[-1]["content"] == "mind the library"

    server.will(call("bash", lambda: seat.child.send("half a"), command="touch made"), say("Made."))
    seat.enter("once more", "Tab sets it aside")
    seat.child.send(TAB)
    seat.answer(COMMAND, "y", "Made.")
    seat.sees("\n› half a\n")
    assert (project / "calc.py").exists() and (project / "made").exists()


def test_steering_joins_at_the_next_turn_while_output_streams(user, server, project):
    server.will(bash("seq 100000; until [ -e /tmp/go ]; do sleep .05; done"), say("Will do."))
    seat = Seat(user, "-y", "count")
    seat.sees("  99999\n  100000", "Running seq")
    seat.enter("use tabs", "queued: use tabs")
    seat.enter("/compact", "/compact must wait")
    seat.enter("/context", "of 32768 tokens")
    assert len(server.requests) == 1
    (user.jail_tmp() / "go").touch()
    seat.sees("› use tabs\n\nWill do.", "Done.")
    assert "queued" not in seat.text
    assert server.messages[-1] == {"role": "user", "content": "use tabs"}
    assert len(seat.raw) < 100_000


def test_esc_and_ctrl_c_stop_the_turn_and_keep_the_session(user, server):
    server.will(say("Let me see", hang=True), bash("echo started; sleep 60"), say("Here again."))
    seat = Seat(user, "-y", "think")
    seat.sees("Let me see")
    seat.enter("go on", "queued: go on")
    seat.press(ESC, "Interrupted.")
    seat.enter("", "  started")
    seat.press(CTRL_C, "Interrupted.")
    seat.enter("and now?", "Here again.")
    seat.leave()
    assert [message["content"].strip() for message in server.messages[2:4]] == ["Let me see", "go on"]


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGHUP, "closing the terminal"])
def test_a_signal_leaves_a_session_that_resumes(user, server, project, end):
    server.will(bash("touch made; echo started; sleep 60"))
    seat = Seat(user, "-y", "work")
    seat.sees("  started")
    if isinstance(end, str):
        seat.child.ptyproc.fileobj.close()
        assert seat.child.wait() == 130
    else:
        seat.child.kill(end)
        assert seat.ends() == 130
    assert user.task(say("Back."), flags=("-c",))["exit_code"] == 0
    assert "touch made" in str(server.messages)


def test_typing_works_while_the_model_opens(user, server, monkeypatch):
    opened, handler = threading.Event(), server.RequestHandlerClass
    describe = handler.do_GET
    monkeypatch.setattr(handler, "do_GET", lambda self: opened.wait(40) and describe(self))
    server.will(say("Hello."))
    seat = Seat(user)
    seat.sees("loading the model")
    seat.enter("hi", "Waiting for the model")
    seat.press(ESC, "Interrupted.")
    seat.enter(" there", "Waiting for the model")
    opened.set()
    seat.sees("Hello.")
    assert "hi there" in server.messages[-1]["content"]


def test_a_setup_failure_is_one_line_and_exit_6(user):
    seat = Seat(user, "--model", "absent", "a task", served=False)
    assert seat.ends() == 6
    assert seat.text.count("neither a stored model") == 1
    assert seat.status.startswith("'absent' is neither")


def test_ctrl_c_gives_the_prompt_back_while_real_weights_read_a_long_input(user, small_gguf):
    seat = Seat(user, "--model", small_gguf, "Count these: " + "one two three four " * 1500, served=False)
    seat.until(lambda: "Reading" in seat.text and "s left" in seat.text)
    seat.press(CTRL_C, "Interrupted.")
    seat.leave()
    assert '"type": "reply"' not in next(user.root.glob("state/**/*.jsonl")).read_text()


def test_a_question_is_not_pushed_into_edits_by_a_failing_check(user, server):
    server.will(FIX, say("Fixed."), say("It adds."))
    seat = Seat(user, "-y", "--check", "python3 test_calc.py", "fix add")
    seat.sees("The checks pass.")
    seat.enter("/revert -y", "Reverted.")
    seat.enter("/workspace has what?", "It adds.")
    seat.answer("Work on it", "n", "` still fails.")
    assert server.requests[-1].get("tool_choice") != "required"


def test_going_back_never_erases_what_the_user_said(user, server):
    user.env["APODEX_CLI_RESTARTS"], server.writes_no_code = "true", True
    server.will(FIX, edit("calc.py", "a - b", "a * b"), say("Done."), say("Done."), FIX)
    seat = Seat(user, "--check", "python3 test_calc.py", "fix add")
    for answer, then in (
        ("keep the names", "+    return a * b"),
        ("y", "+    return a + b"),
        ("n", "Declined."),
    ):
        seat.answer(CHANGE, answer, then)
    assert server.results == ["The user declined this, and said: keep the names"]


def test_a_projects_checks_are_shown_and_a_no_holds_for_the_session(user, server, project):
    (project / ".apodex").mkdir()
    (project / ".apodex/config.toml").write_text('check = ["true", "touch ran"]')
    server.will(say("One."), say("Two."), say("Three."))
    seat = Seat(user, "first")
    seat.sees("│ true\n│ touch ran")
    seat.answer("from now on", "n", "Nothing was checked.")
    seat.enter("second", "Nothing was checked.")
    assert not (project / "ran").exists()
    seat.enter("/new", "This is a new session.")
    seat.enter("third", "│ touch ran")
    seat.answer("from now on", "y", "The checks pass.")


def test_a_conversion_shows_its_progress_and_can_be_left(user, small_checkpoint):
    seat = Seat(user, "--model", small_checkpoint, served=False)
    seat.sees("%\n›")
    seat.leave()
    assert not list(user.root.glob("data/**/*.gguf"))
