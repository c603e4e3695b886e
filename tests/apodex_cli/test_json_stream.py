import json
import select
import signal
import subprocess
import threading
import time

import pytest

from apodex_cli.session.status import EXIT_CODES
from tests.apodex_cli.conftest import APODEX
from tests.apodex_cli.scripted import Choice, bash, create, edit, say
from tests.apodex_cli.streams import SCHEMA, lines_of, result_of

pytestmark = pytest.mark.slow


def redirected(user, redirection, *arguments):
    return user.run(*arguments, prefix=("sh", "-c", f'exec "$@" {redirection}', "sh"))


def test_every_type_of_line_fits_the_published_schema(user, server):
    user.env["APODEX_CLI_RESTARTS"], server.writes_no_code = "true", True
    odd = Choice(calls=[("read_file", '{"path": "\\ud800", "start_line": NaN}')])
    server.will(
        edit("calc.py", "a - b", "a * b"),
        *[say("Done.")] * 2,
        edit("calc.py", "a - b", "a + b"),
        odd,
        say("Fixed."),
    )
    done = user.run(
        "--json", "-y", "--endpoint", server.url, "--check", "python3 test_calc.py", "see @gone.txt"
    )
    # The tests of the team and of the review hold their lines to it.
    elsewhere = {"usage", "board", "card", "review", "claim"}
    assert {line["type"] for line in lines_of(done.out)} == SCHEMA["$defs"].keys() - elsewhere
    assert result_of(done.out)["verified"]
    assert set(SCHEMA["$defs"]["result"]["properties"]["status"]["enum"]) == EXIT_CODES.keys()


def test_the_notes_for_a_compaction_stay_out_of_the_stream(user, server):
    server.window = 8192
    server.asides = {"write short notes": say("My private notes.")}
    server.will(*(bash(f"seq {number}00000 {number}00150") for number in range(1, 40)), say("Read."))
    done = user.run("--json", "-y", "--endpoint", server.url, "count")
    assert "My private notes." in "".join(log.read_text() for log in user.root.glob("state/**/*.jsonl"))
    assert "My private notes." not in done.out
    assert "rewind" not in [line["type"] for line in lines_of(done.out)]


def test_each_line_arrives_as_it_happens(user, server):
    server.will(bash("ls"), say("Hm", hang=True))
    with user.start("--json", "--endpoint", server.url, "look") as process:
        kinds = [json.loads(process.stdout.readline())["type"] for _ in range(4)]
        process.terminate()
    assert kinds == ["task", "reply", "tool_call", "tool_result"]


def test_a_reader_that_leaves_stops_the_run_and_the_session_resumes(user, server):
    left = threading.Event()
    server.will(create("a.txt", "x", before=left.wait), say("Hm", hang=True))
    process = user.start("--json", "-y", "--endpoint", server.url, "first")
    process.stdout.readline()
    process.stdout.close()
    left.set()
    error = process.stderr.read().decode()
    assert process.wait() == 1
    assert ("Broken pipe" in error, "--resume" in error, "Traceback" in error) == (True, True, False)
    assert user.task(say("Back."), flags=("-c",))["exit_code"] == 0
    assert server.messages[1]["content"].endswith("first")


@pytest.mark.parametrize("form", ["-p", "--json"])
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_an_answer_that_cannot_be_written_is_an_error(user, server, form, redirection):
    server.will(say("Hello."))
    done = redirected(user, redirection, form, "--endpoint", server.url, "first")
    assert (done.returncode, "Cannot write to stdout" in done.err) == (1, True)
    assert user.task(say("Back."), flags=("-c",))["exit_code"] == 0


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&- <&-"])
def test_a_run_needs_no_stderr(user, server, redirection):
    server.will(create("a.txt", "x"), say("Made."))
    done = redirected(user, redirection, "-py", "--endpoint", server.url, "make it")
    assert (done.returncode, done.out) == (0, "Made.\n")


def test_a_signal_ends_a_run_whose_reader_has_stalled(user, server):
    server.will(say("Hi."))
    with user.start("--json", "--endpoint", server.url, "long " * 20_000) as process:
        select.select([process.stdout], [], [])
        process.terminate()
        assert process.wait(60) == 130


@pytest.mark.parametrize("arguments", [("-",), ("--input", "-", "go"), ("--batch", "-")])
def test_a_signal_before_any_task_still_gives_one_result(user, arguments):
    pipe = subprocess.PIPE
    command = [APODEX, "--json", *arguments]
    with subprocess.Popen(command, cwd=user.project, env=user.env, stdin=pipe, stdout=pipe) as process:
        while not _minds(process.pid, signal.SIGTERM):
            time.sleep(0.005)
        process.terminate()
        assert result_of(process.stdout.read())["status"] == "interrupted"
    assert process.returncode == 130


def _minds(pid, number):
    with open(f"/proc/{pid}/status") as status:
        masks = [int(line.split()[1], 16) for line in status if line.startswith(("SigBlk", "SigCgt"))]
    return any(mask >> (number - 1) & 1 for mask in masks)
