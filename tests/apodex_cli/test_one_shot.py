import json
import signal

import pytest

from tests.apodex_cli.scripted import Choice, bash, call, create, edit, read, say

CHECK = ("--check", "python3 test_calc.py")
FIX = edit("calc.py", "a - b", "a + b")


def test_a_checked_fix_is_done_and_verified(user, project):
    result = user.task(FIX, say("Fixed."), flags=("-y", *CHECK))
    assert (result["status"], result["verified"], result["answer"]) == ("done", True, "Fixed.")
    assert [check["passed"] for check in result["checks"]] == [True]
    assert result["usage"]["completion_tokens"] == 20
    assert all({"type", "agent"} <= event.keys() for event in result["events"])
    assert "a + b" in (project / "calc.py").read_text()
    assert not (project / ".apodex").exists()


def test_without_a_check_nothing_is_verified(user):
    result = user.task(say("Hello."))
    assert (result["exit_code"], result["verified"]) == (0, False)


def test_stdout_holds_only_the_answer(user, server):
    server.will(bash("ls"), say("Two files.\x1b[2J"))
    done = user.run("-p", "--endpoint", server.url, "-", stdin="count the files".encode("utf-16"))
    assert done.out == "Two files.\\x1b[2J\n"
    assert "calc.py" in done.err
    assert server.messages[1]["content"].endswith("count the files")


def test_a_piped_answer_changes_only_in_its_control_characters(user, server):
    text = "one\ttwo\u200f so\u00adft\r\n" + " " * 200 + "[red]x[/red] :smile:\n"
    server.will(say(text + "\x9b\rover\n"))
    user.env["PYTHONIOENCODING"] = "ascii"
    done = user.run("--mode", "react", "--no-review", "--endpoint", server.url, "go", prefix=())
    assert done.out == text + "\\x9b\\rover\n"


def test_a_plan_is_printed_and_changes_nothing(user, server, project):
    (project / ".apodex").mkdir()
    (project / ".apodex/config.toml").write_text("check = ['touch checked']")
    before = user.files()
    for flags in [("-p",), ("-py",)]:
        server.will(FIX, bash("touch made /outputs/made"), say("1. Use +."))
        done = user.run(*flags, "--plan", "--endpoint", server.url, "fix add")
        assert (done.returncode, done.out) == (0, "1. Use +.\n")
        assert user.files() == before


def test_the_first_message_brings_the_failure_and_the_code_under_test(user, server):
    user.task(FIX, say("Fixed."), flags=("-y", *CHECK))
    first = server.requests[0]
    assert "AssertionError: -1" in first["messages"][1]["content"]
    assert "return a - b" in first["messages"][1]["content"]
    assert "tool_choice" not in first


def test_a_claim_of_success_does_not_pass_a_failing_check(user, server):
    user.env["APODEX_CLI_ATTEMPTS"] = "1"
    result = user.task(say("Fixed!"), say("Really."), flags=("-y", *CHECK))
    assert (result["status"], result["exit_code"], result["verified"]) == ("unverified", 3, False)
    assert "AssertionError" in server.messages[-1]["content"]


def test_a_change_that_breaks_a_passing_check_goes_back_to_the_model(user, server, project):
    (project / "calc.py").write_text("def add(a, b):\n    return a + b\n")
    choices = (
        edit("calc.py", "a + b", "a * b"),
        say("Done."),
        edit("calc.py", "a * b", "b + a"),
        say("Mended."),
    )
    assert user.task(*choices, flags=("-y", *CHECK))["answer"] == "Mended."
    assert "AssertionError: 6" in server.requests[2]["messages"][-1]["content"]


def test_a_capable_models_work_outlasts_its_stumbles(user, project):
    misses = edit("calc.py", "no", "x"), edit("calc.py", "nor", "x")
    assert user.task(create("good.txt", "x"), *misses, FIX, say("Fixed."), flags=("-y", *CHECK))["verified"]
    assert (project / "good.txt").exists()


def test_a_change_over_many_files_is_left_to_finish(user):
    parts = [create(f"part{number}.txt", "x") for number in range(6)]
    result = user.task(*parts, say("Done."), flags=("-y", "--check", "test $(ls part*.txt | wc -l) = 6"))
    assert result["verified"]


@pytest.mark.parametrize("choice", [FIX, create("new.txt", "x"), bash("rm calc.py")])
def test_without_a_terminal_a_change_is_denied(user, choice):
    before = user.files()
    result = user.task(choice, flags=())
    assert (result["status"], result["exit_code"]) == ("denied", 5)
    assert "--yes" in result["error"]
    assert user.files() == before


def test_reading_needs_no_approval(user, server):
    assert user.task(bash("grep -c add calc.py"), read("calc.py"), say("Read."), flags=())["exit_code"] == 0
    assert server.results == ["1", "def add(a, b):\n    return a - b"]


@pytest.mark.parametrize("flag", [("--max-turns", "2"), ("--budget-tokens", "50")])
def test_a_budget_ends_the_run(user, flag):
    result = user.task(*(bash(f"echo {number}") for number in range(4)), flags=flag)
    assert (result["status"], result["exit_code"]) == ("budget", 4)
    assert flag[0] in result["error"]


@pytest.mark.parametrize("choice", [say("Hm", hang=True), bash("touch made; sleep 60")])
def test_the_timeout_ends_a_reply_or_a_command(user, choice):
    result = user.task(choice, flags=("-y", "--timeout", "2"))
    assert (result["exit_code"], "--timeout" in result["error"]) == (4, True)
    assert "interrupted" not in user.run("sessions").out


@pytest.mark.parametrize("cycle", [[read("calc.py")], [read("calc.py"), bash("ls")]])
@pytest.mark.parametrize("guided", [False, True])
def test_a_loop_is_nudged_and_then_stopped(user, server, cycle, guided):
    user.env["APODEX_CLI_RESTARTS"] = str(guided)
    result = user.task(*cycle * 5)
    assert (result["exit_code"], "repeating" in result["error"]) == (4, True)
    assert sum("same call" in str(message["content"]) for message in server.messages) == (
        1 if guided else 2 * len(cycle)
    )


def test_a_call_cut_in_half_writes_nothing(user, server, project):
    user.task(
        Choice(calls=[("create_file", '{"path": "a.txt", "content": "ha')], finish="length"), say("Oh.")
    )
    assert not (project / "a.txt").exists()
    assert "in parts" in server.messages[-1]["content"]


def test_bad_calls_are_explained_to_the_model(user, server):
    assert user.task(call("fly"), call("read_file"), read("gone.txt"), say("Oh."))["exit_code"] == 0
    assert [
        "no tool fly" in server.results[0],
        "path" in server.results[1],
        "gone.txt" in server.results[2],
    ] == [True] * 3


def test_inputs_are_read_only_and_deliverables_are_named(user, server, tmp_path):
    (tmp_path / "data é.csv").write_text("a,b\n")
    server.will(create("/inputs/new.csv", "x"), bash("cp /inputs/*.csv /outputs/copy.csv"), say("Copied."))
    done = user.run("-py", "--endpoint", server.url, "--input", tmp_path / "data é.csv", "copy it")
    assert "/inputs/data é.csv" in server.messages[1]["content"]
    assert server.results[0].startswith("Error")
    with open(done.err.split("Deliverable: ")[1].strip()) as deliverable:
        assert deliverable.read() == "a,b\n"


def test_a_failing_server_is_an_error(user):
    assert user.task()["exit_code"] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_session_that_resumes(user, server, number):
    server.will(say("I was about to", hang=True))
    process = user.start("--json", "--endpoint", server.url, "first")
    assert server.hanging.wait(60)
    process.send_signal(number)
    assert json.loads(process.communicate()[0].splitlines()[-1])["status"] == "interrupted"
    assert process.returncode == 130
    assert user.task(say("Back."), flags=("-c",), text="second")["exit_code"] == 0
    assert server.messages[1]["content"].endswith("first")
