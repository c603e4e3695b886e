import re
import time

import pytest

from tests.apodex_cli.scripted import bash, create, read, say
from tests.apodex_cli.seat import ESC, Seat

pytestmark = pytest.mark.slow

DONE = "Nothing was checked."


def remembered(seat, server):
    server.will(say("Yes."))
    seat.enter("recall", DONE)
    return set(re.findall(r"apples|pears|plums", str(server.messages)))


def test_sessions_are_made_forked_named_cleared_and_switched(user, server):
    server.will(say("Noted."), say("Noted."))
    seat = Seat(user, "apples")
    seat.sees(DONE)
    seat.enter("/rename The first", "now called The first")
    seat.enter("/fork", "Forked as")
    first = re.search(r"stay with (\S+)\.", seat.text)[1]
    seat.enter("pears", DONE)
    assert remembered(seat, server) == {"apples", "pears"}
    seat.enter("/clear", "The conversation is empty.")
    assert remembered(seat, server) == set()
    seat.enter("/revert undo -y", "Reverted.")
    assert remembered(seat, server) == {"apples", "pears"}
    seat.enter("/new", "This is a new session.")
    assert remembered(seat, server) == set()
    seat.enter("/sessions", "/sessions ID switches")
    assert re.search(rf"{first} .* The first", seat.text)
    seat.enter("/sessions zzz", "No session matches")
    seat.enter(f"/sessions {first}", f"Resuming {first}")
    assert remembered(seat, server) == {"apples"}
    seat.leave()
    assert len(user.run("sessions").out.splitlines()) == 3


def test_a_plan_is_read_only_until_it_is_approved(user, server, project):
    server.will(
        bash("touch early"), say("Plan A."), say("Plan B."), say("Plan C."), create("made", "x"), say("Ok.")
    )
    seat = Seat(user, "-y")
    seat.sees("% of")
    seat.enter("/plan", "Planning is on")
    assert seat.status.endswith("plan · auto")
    seat.enter("/plan", "Planning is off")
    seat.enter("/plan add a file", "Plan A.")
    seat.answer("Carry out this plan", "n", "Still planning.")
    seat.enter("try again", "Plan B.")
    seat.answer("Carry out this plan", "shorter", "Plan C.")
    assert "shorter" in server.messages[-1]["content"]
    seat.answer("Carry out this plan", "y", "Done. 1 file changed.")
    assert (project / "made").exists() and not (project / "early").exists()
    assert "plan" not in seat.status


def test_the_other_commands(user, server, project, tmp_path):
    (tmp_path / "my notes.txt").write_text("plums")
    seat = Seat(user)
    seat.sees("% of")
    for line, expected in [
        ("/help", "undo the last task"),
        ("/nonsense", "There is no command /nonsense"),
        ("/new idea", "takes nothing after it"),
        ("/compact", "nothing to compact"),
        ("/mode", "The mode is react"),
        ("/mode solo", "Choose react or agent_team"),
        ("/review", "Nothing has been reviewed"),
        ("/config", "command_timeout"),
        ("/model", f"scripted at {server.url}"),
        ("/attach absent", "does not exist"),
        (f"/attach {tmp_path}/my notes.txt", "as /inputs/my notes.txt"),
        ("!echo mine | tee mine.txt | tr a-z A-Z", "\nMINE"),
        ("/checkpoints", "(1 changed)"),
        ("/log", ".jsonl"),
        ("/auto", "without asking. /revert"),
    ]:
        seat.enter(line, expected)
    server.will(read("/inputs/my notes.txt"), create("made", "x"), say("Ok."), say("Some notes."))
    seat.enter("look", DONE)
    assert "MINE" in str(server.messages) and "plums" in server.results[0]
    seat.enter("/auto", "Every change asks first.")
    seat.enter("/compact", "Compacted: ")
    seat.enter("/context", "after 1 compaction")
    seat.enter("/revert all -y", "Reverted.")
    assert not (project / "mine.txt").exists()
    seat.enter("/commit Nothing", "changed nothing")
    seat.leave()


def test_the_model_is_switched_and_a_failure_keeps_the_old_one(user, small_gguf, tmp_path):
    (other := tmp_path / "other.gguf").symlink_to(small_gguf)
    seat = Seat(user, "--model", small_gguf, served=False)
    seat.sees("% of")
    seat.enter("/model absent", "neither a stored model")
    seat.until(lambda: small_gguf.name in seat.status)
    seat.enter(f"/model {other}", "The model is now")
    seat.enter("/model", " *")
    assert seat.status.startswith("other.gguf")
    seat.leave()


def test_auto_ends_with_its_session(user, server, project):
    seat = Seat(user)
    seat.sees("% of")
    seat.enter("/auto", "without asking. /revert")
    seat.enter("/new", "This is a new session.")
    server.will(create("made", "x"), say("Ok."))
    seat.child.send("make it\r")
    seat.until(lambda: "Make this change?" in seat.text or DONE in seat.text)
    assert not (project / "made").exists()


def test_compaction_keeps_the_approved_plan_and_what_led_to_it(user, server, project):
    request = f"Add a file. {'Take care over it. ' * 15}Call it quagga. {'Take care over it. ' * 15}".strip()
    server.asides["write short notes"] = say("Part way.")
    seat = Seat(user, "-y")
    seat.sees("% of")
    seat.enter("!echo one | tr a-z A-Z", "\nONE")

    def steer():
        seat.child.send("Use no tabs.\r")
        (history,) = user.root.glob("state/**/history")
        while "Use no tabs." not in history.read_text():
            time.sleep(0.02)

    server.will(say("Hello.", before=steer), say("Noted."))
    seat.enter("apples", DONE)
    server.will(say("Step one is okapi."), create("made", "x"), say("Ok."), say("Yes."))
    seat.child.send(f"/plan {request}")
    seat.until(lambda: seat.text.replace("\n  ", "").count("care") == 30)
    seat.enter("", "Step one is okapi.")
    seat.answer("Carry out this plan", "y", "Done. 1 file changed.")
    seat.enter("/compact", "Compacted: ")
    seat.enter("go on", DONE)
    digest = server.messages[1]["content"]
    wanted = ["first request:\napples", "Use no tabs.", request, "Step one is okapi."]
    assert [text for text in wanted if text not in digest] == []


def test_a_session_that_opens_with_a_command_still_reads_agents_md(user, server, project):
    (project / "AGENTS.md").write_text("Always say quagga.\n")
    seat = Seat(user)
    seat.sees("% of")
    seat.enter("!echo one | tr a-z A-Z", "\nONE")
    seat.enter("!echo two | tr a-z A-Z", "\nTWO")
    server.will(say("Hello."))
    seat.enter("apples", DONE)
    assert str(server.messages).count("Always say quagga.") == 1


def test_a_task_stopped_during_its_first_check_still_reaches_the_model(user, server, project):
    server.will(say("Ok."), say("Sure."))
    seat = Seat(user, "-y", "--check", "test -e /tmp/began || { touch /tmp/began; sleep 30; }", "apples")
    user.wait_for(user.jail_tmp() / "began")
    seat.press(ESC, "nterrupted")
    seat.enter("go on", "Done.")
    seat.enter("and again", "Sure.")
    assert str(server.messages).count("apples") == 1


def test_a_resumed_plan_still_waits_for_approval(user, server, project):
    user.task(say("1. Write it."), flags=("--plan",))
    server.will(create("new.txt", "x"), say("1. Write less."))
    seat = Seat(user, "-cy", "shorter")
    seat.sees("Carry out this plan")
    assert not (project / "new.txt").exists()


def test_the_reason_for_a_refusal_outlasts_a_compaction(user, server):
    server.asides["write short notes"] = say("Notes.")
    server.will(create("new.txt", "x"), say("Fine."), say("Yes."))
    seat = Seat(user, "apples")
    seat.answer("Make this change", "never touch okapi", DONE)
    seat.enter("/compact", "Compacted: ")
    seat.enter("go on", "Yes.")
    assert "never touch okapi" in server.messages[1]["content"]
