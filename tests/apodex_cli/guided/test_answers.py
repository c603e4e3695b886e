"""Questions, and text in and text out."""

import json

import pytest

from apodex_cli.agent.prompting import prompt
from apodex_cli.strategies.guided.routing import Kind
from tests.apodex_cli.scripted import bash, code, create, say
from tests.apodex_cli.seat import Seat


def piped(user, text, *choices, flags=(), kind=f"{Kind.TEXT}: a summary"):
    user.server.kind = kind
    user.server.will(*choices)
    return user.run("-p", "--endpoint", user.server.url, "--input", "-", *flags, "fass zusammen", stdin=text)


def test_the_kind_is_asked_once_with_what_is_attached_and_is_logged(small, server):
    done = piped(small, b"disk full\n", say("Voll."))
    (routing,) = server.routings
    assert routing["messages"][-1]["content"] == "Attached: /inputs/stdin\nMessage: fass zusammen"
    assert "Kind of request: text." in done.err


def test_a_question_is_answered_from_the_code_with_its_place(small, server):
    server.kind = f"{Kind.QUESTION} what add does"
    result = small.task(say("It subtracts."), flags=(), text="was tut das Addieren?")
    assert result["answer"] == "It subtracts.\n\nRead for this answer: calc.py:1 (add)"
    assert ("return a - b" in server.messages[-1]["content"], server.requests[0].get("tools")) == (True, None)


def test_an_answer_that_rests_on_nothing_says_so(small, server, project):
    for name in ("calc.py", "test_calc.py"):
        (project / name).unlink()
    server.kind = f"{Kind.QUESTION} a capital"
    assert small.task(say("Lima."), text="Peru?")["answer"].endswith("rests on no file that was read.")


def test_piped_text_is_answered_at_once_and_nothing_is_added(small, server):
    done = piped(small, b"disk full\n", say("Voll."))
    assert (done.returncode, done.out, len(server.requests)) == (0, "Voll.\n", 1)
    assert ("disk full" in server.messages[-1]["content"], server.requests[0].get("tools")) == (True, None)


def test_a_schema_takes_one_reply(small, server, tmp_path):
    (tmp_path / "s.json").write_text('{"type": "object", "required": ["full"]}')
    done = piped(small, b"disk full\n", say('{"full": true}'), flags=("--output-schema", tmp_path / "s.json"))
    assert (json.loads(done.out), len(server.requests)) == ({"full": True}, 1)


def test_an_extraction_is_never_taken_for_an_edit(small, tmp_path):
    (tmp_path / "s.json").write_text('{"type": "object"}')
    choices = code("def add(a, b):\n    return a + b"), say("{}"), say("{}")
    before, flags = small.files(), ("-y", "--output-schema", tmp_path / "s.json")
    done = piped(small, b"disk full\n", *choices, flags=flags, kind=f"{Kind.EDIT} add")
    assert "Kind of request: other" in done.err and small.files() == before


def test_text_longer_than_the_window_goes_in_parts_and_none_is_lost(small, server):
    server.window = 4096
    lines = [f"line {number} of the log" for number in range(1000)]
    done = piped(small, "\n".join(lines).encode(), *(say(f"Note {number}.") for number in range(20)))
    *parts, last = (request["messages"][-1]["content"] for request in server.requests)
    assert (done.returncode, done.out) == (0, f"Note {len(parts)}.\n")
    assert len(parts) > 1 and all(sum(line in part for part in parts) == 1 for line in lines)
    assert all(f"Note {number}." in last for number in range(len(parts)))


def test_a_question_taken_for_an_order_changes_nothing_unasked(small, server):
    server.kind, before = f"{Kind.EDIT} add", small.files()
    result = small.task(code("def add(a, b):\n    return a + b"), flags=(), text="why is add wrong?")
    assert (result["exit_code"], small.files()) == (5, before)


@pytest.mark.parametrize("guided", ["true", "false"])
def test_ask_changes_nothing_even_with_yes(small, server, guided):
    small.env["APODEX_CLI_RESTARTS"] = guided
    server.kind, before = f"{Kind.EDIT} add", small.files()
    choices = (create("new.txt", "x"), bash("rm calc.py")) if guided == "false" else ()
    result = small.task(*choices, say("Use +."), flags=("-y", "--ask"), text="fix add")
    assert (result["exit_code"], result["answer"][:6], small.files()) == (0, "Use +.", before)


def test_the_user_can_choose_at_the_prompt(small, server, project):
    (project / "test_calc.py").unlink()
    server.kind = f"{Kind.QUESTION} about add"
    server.will(code("def add(a, b):\n    return a + b"), say("It adds."))
    seat = Seat(small, "-y")
    seat.enter("/edit add, plus?", "Changed add in calc.py.")
    server.kind = f"{Kind.EDIT} add"
    seat.sees("Done.")
    seat.enter("/ask make it clear", "It adds.")
    seat.leave()
    assert (project / "calc.py").read_text() == "def add(a, b):\n    return a + b\n"


def test_a_failed_command_and_no_answer_is_not_done(small):
    assert small.task(bash("exit 3"), say(""), say(""), say(""))["exit_code"] in (3, 4)


def test_an_answer_about_piped_text_cannot_run_on(small, server):
    small.env["APODEX_CLI_THINKING"], server.kind = "false", f"{Kind.QUESTION} why"
    server.will(say("Because, because", finish="length"))
    done = small.run("-p", "--endpoint", server.url, "--input", "-", "¿por qué?", stdin=b"disk full\n")
    assert (server.requests[0]["max_tokens"], done.out.endswith(f"{prompt('cut_short')}\n")) == (400, True)
