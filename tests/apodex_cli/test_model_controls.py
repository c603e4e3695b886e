from tests.apodex_cli.scripted import create, say
from tests.apodex_cli.seat import Seat

CTRL_O = "\x0f"


def test_the_window_and_the_threads_are_flags_that_the_resume_command_repeats(user, server):
    server.will(create("a.txt", "a"))
    done = user.run("-p", "--endpoint", server.url, "--context", 6000, "--threads", 1, "Write a.txt")
    assert server.requests[0]["max_tokens"] < 6000
    assert "--context=6000 --threads=1" in done.err.partition("To carry on")[2]


def test_answer_now_undo_and_a_mistyped_command_at_the_prompt(user, server):
    server.will(say("<think>A file would do", hang=True), create("a.txt", "a"), say("Written."))
    seat = Seat(user, "--yes", "--context", 16384)
    seat.enter("Write a.txt", "Ctrl-O answers now")
    seat.press(CTRL_O, "Written.")
    seat.sees("Done")
    assert server.requests[1]["messages"][-2]["content"] == "A file would do"
    assert (user.project / "a.txt").exists()
    seat.enter("/reveert", "Did you mean /revert?")
    seat.child.send("/undo\r")
    seat.answer("Go ahead", "y", "Reverted")
    assert not (user.project / "a.txt").exists()
    seat.enter("/help", "answer now")
    seat.leave()
    assert "--context=16384" in seat.text.partition("To carry on")[2]
