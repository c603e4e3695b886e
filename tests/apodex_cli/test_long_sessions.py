import json

import pytest

from apodex_cli.agent.repetition import RepetitionDetector
from tests.apodex_cli.scripted import Choice, bash, read, say

TASK = "Read every part of the book, and keep the word quagga in mind."


def compactions(user):
    (log,) = user.root.glob("state/**/*.jsonl")
    return [event for event in map(json.loads, log.read_text().splitlines()) if event["type"] == "compaction"]


@pytest.fixture
def book(project, server):
    (project / "book.txt").write_text(
        "".join(f"Line {number} of the book has some words.\n" for number in range(5000))
    )
    server.window = 8192
    server.asides["write short notes"] = say("I am part way through.")


@pytest.mark.slow
def test_two_hundred_turns_in_a_small_window_keep_the_task(user, server, book):
    reads = [read("book.txt", start_line=turn * 10 + 1, end_line=turn * 10 + 10) for turn in range(200)]
    result = user.task(*reads, say("Done."), flags=("--max-turns", "201"), text=TASK)
    assert result["exit_code"] == 0
    assert all(TASK in request["messages"][1]["content"] for request in server.requests)
    assert "I am part way through." in server.messages[1]["content"]
    assert "Line 1999 " in server.results[-1]
    announced = [event for event in result["events"] if event["type"] == "notice"]
    assert 3 <= len(compactions(user)) == len(announced) <= 12


def test_reads_are_sized_to_the_free_window(user, server, book):
    user.task(read("book.txt", end_line=5000), read("book.txt", start_line=1000, end_line=5000), say("Done."))
    first, second = server.results
    assert len(second) < len(first) < 8192
    assert "For more, use start_line=" in second


def test_a_compaction_that_frees_too_little_ends_the_run(user, server, book):
    reads = [read("book.txt", start_line=turn * 100 + 1) for turn in range(20)]
    result = user.task(*reads, text="Some more words. " * 1100)
    assert (result["exit_code"], "Compacting left only" in result["error"], len(compactions(user))) == (
        4,
        True,
        1,
    )


def test_a_task_beyond_the_window_is_refused_and_not_cut(user, server, book):
    assert user.task(say("Hi."), text="Some more words. " * 3000)["exit_code"] == 4
    assert not server.requests


def test_a_session_resumes_in_a_smaller_window(user, server, book):
    server.window = 32768
    user.task(*(read("book.txt", start_line=turn * 300 + 1) for turn in range(5)), say("Done."), text=TASK)
    server.window = 4096
    assert user.task(say("Still here."), flags=("-c",), text="And now?")["exit_code"] == 0
    assert TASK in server.messages[1]["content"]
    assert server.messages[-1]["content"].endswith("And now?")


def test_a_repeating_sentence_is_nudged_and_then_stopped(user, server):
    loop = Choice("I will look at it once more. " * 40, hang=True)
    result = user.task(loop, loop, loop, bash("ls"))
    assert (result["exit_code"], "repeating itself" in result["error"]) == (4, True)
    assert "repeat yourself" in server.messages[-1]["content"]


def test_a_long_table_is_not_repetition():
    repetition = RepetitionDetector()
    assert not any(
        repetition.after(f"| row {number} | the same words stand in each of the rows |\n")
        for number in range(200)
    )
