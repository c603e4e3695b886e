import json
import signal

import pytest

from tests.apodex_cli.scripted import bash, create, say
from tests.apodex_cli.streams import lines_of

pytestmark = pytest.mark.slow


def jsonl(*lines):
    return b"\n".join(line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)


def test_each_task_has_its_own_session_folders_and_checks(user, server):
    other, data = user.root / "other", user.root / "data.csv"
    other.mkdir()
    data.write_text("a,b\n")
    server.will(create("a.txt", "x"), say("One."), bash("cp /inputs/* /outputs/"), say("Two."), say("Three."))
    tasks = jsonl(
        {"id": "a", "task": "first", "cwd": "../other", "checks": ["test -f a.txt"]},
        {"id": 7, "task": "second", "inputs": [str(data)], "outputs": "../out", "require": ["data.csv"]},
        {"task": "third"},
    )
    done = user.run("--batch", "-", "-y", "--endpoint", server.url, "--check", "true", stdin=tasks)
    results = lines_of(done.out)
    assert done.returncode == 0
    assert [(each["id"], each["answer"]) for each in results] == [
        ("a", "One."),
        (7, "Two."),
        (None, "Three."),
    ]
    assert [[check["command"] for check in each["checks"]] for each in results] == [
        ["true", "test -f a.txt"],
        ["true", "--require data.csv"],
        ["true"],
    ]
    assert [each["outputs_dir"] for each in results] == [None, str(user.root / "out"), None]
    assert len({each["session_id"] for each in results}) == 3
    assert (other / "a.txt").exists()
    assert len(server.messages) == 2
    assert "data.csv" not in server.messages[1]["content"]


def test_a_bad_line_or_a_failing_task_costs_only_itself(user, server):
    server.will(create("a.txt", "x"), say("Hm", hang=True), say("Fine."))
    tasks = jsonl(
        {"id": "folder", "task": "go", "cwd": "gone"},
        {"task": "needs approval"},
        b"{not json",
        b"",
        b'{"task": "caf\xe9"}',
        ["go"],
        {"id": "typo", "task": "go", "check": ["true"]},
        {"task": "go", "inputs": ["a\0b"]},
        {"task": "takes too long"},
        '{"task": "café"}'.encode(),
    )
    done = user.run("--batch", "-", "--endpoint", server.url, "--timeout", "8", stdin=tasks)
    results = lines_of(done.out)
    codes = {each["line"]: each["exit_code"] for each in results}
    assert codes == {1: 2, 2: 5, 3: 2, 5: 2, 6: 2, 7: 2, 8: 2, 9: 4, 10: 0}
    assert [each["id"] for each in results if each["id"]] == ["folder", "typo"]
    assert [each["line"] for each in results if each["session_id"]] == [2, 9, 10]
    assert server.messages[1]["content"].endswith("café")
    assert (done.returncode, done.err.splitlines()[-1]) == (2, "1 of 9 tasks are done.")


def test_with_json_the_events_name_their_task(user, server):
    server.will(say("One."), say("Two."))
    (user.root / "tasks").write_text('{"id": "a", "task": "é"}\r\n{"id": "b", "task": "go"}\r\n', "utf-16")
    done = user.run("--batch", user.root / "tasks", "--json", "--endpoint", server.url)
    expected = [(name, kind) for name in "ab" for kind in ("task", "reply", "result")]
    assert [(line["id"], line["type"]) for line in lines_of(done.out)] == expected


def test_an_interrupt_ends_the_batch(user, server):
    server.will(say("One."), say("Hm", hang=True), say("Three."))
    (user.root / "tasks").write_bytes(jsonl(*[{"task": "go"}] * 3))
    process = user.start("--batch", user.root / "tasks", "--endpoint", server.url)
    assert server.hanging.wait(60)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    results = lines_of(out)
    assert ([each["status"] for each in results], process.returncode) == (["done", "interrupted"], 130)
    assert b"1 did not start" in err
    assert user.task(say("Back."), flags=("--resume", results[1]["session_id"]))["exit_code"] == 0


def test_real_weights_compute_the_shared_prefix_once(user, small_gguf):
    user.env |= {"APODEX_CLI_THREADS": "1", "APODEX_CLI_RESTARTS": "false"}
    flags = ("--model", small_gguf, "--max-turns", "1", "--max-tokens", "4")
    done = user.run("--batch", "-", *flags, stdin=jsonl({"task": "Hi"}, {"task": "Hello"}, {"task": "Hey"}))
    first, *others = (each["usage"] for each in lines_of(done.out))
    assert (first["cached_tokens"], len(others)) == (0, 2)
    assert all(usage["cached_tokens"] > first["prompt_tokens"] - 20 > 300 for usage in others)
