"""Try, check, rewind: the guided strategy."""

import pytest

from tests.apodex_cli.scripted import bash, create, edit, say

CHECK = ("-y", "--check", "python3 test_calc.py")
SUITE = ("-y", "--check", "python3 -m unittest test_two")
BUGGY = "def add(a, b):\n    return a - b\n"
FIX = edit("calc.py", "a - b", "a + b")


@pytest.fixture
def small(user):
    user.env["APODEX_CLI_RESTARTS"] = "true"
    return user


@pytest.fixture
def two_bugs(project):
    (project / "two.py").write_text("ONE = 10\nTWO = 20\nTHREE = 3\n")
    tests = "".join(
        f"    def test_{name}(self):\n        self.assertEqual(two.{name}, {value})\n"
        for value, name in enumerate(("ONE", "TWO", "THREE"), 1)
    )
    (project / "test_two.py").write_text(f"import two, unittest\nclass T(unittest.TestCase):\n{tests}")
    return project / "two.py"


def events(result, kind):
    return [event for event in result["events"] if event["type"] == kind]


def test_an_attempt_that_was_tried_is_not_run_again_however_it_is_quoted(small):
    again = edit("calc.py", "return a - b", "return a * b")
    revised = say("```python\ndef add(a, b):\n    return a + b\n```")
    result = small.task(edit("calc.py", "-", "*"), again, revised, say("Fixed."), flags=CHECK)
    assert [event["passed"] for event in events(result, "check")] == [False, False, True]
    assert [event["reason"] for event in events(result, "rewind")][1] == "It had tried that before."


def test_progress_is_kept_and_the_run_ends_on_the_best_state(small, two_bugs):
    small.env["APODEX_CLI_ATTEMPTS"] = "2"
    wrong = edit("two.py", "TWO = 20", "TWO = 22"), edit("two.py", "THREE = 3", "THREE = 4")
    result = small.task(edit("two.py", "ONE = 10", "ONE = 1"), *wrong, flags=SUITE)
    assert result["exit_code"] == 3
    assert two_bugs.read_text() == "ONE = 1\nTWO = 20\nTHREE = 3\n"
    assert "failures=1" in result["checks"][0]["output"]


def test_a_budget_leaves_the_best_state_too(small, two_bugs):
    choices = edit("two.py", "ONE = 10", "ONE = 1"), edit("two.py", "THREE = 3", "THREE = (")
    assert small.task(*choices, flags=(*SUITE, "--max-turns", "2"))["exit_code"] == 4
    assert two_bugs.read_text() == "ONE = 1\nTWO = 20\nTHREE = 3\n"


def test_each_failed_attempt_allows_more_thinking(small, server, two_bugs):
    wrong = edit("two.py", "THREE = 3", "THREE = 4"), edit("two.py", "THREE = 3", "THREE = 5")
    fix = edit("two.py", "ONE = 10\nTWO = 20", "ONE = 1\nTWO = 2")
    assert small.task(*wrong, fix, say("Fixed."), flags=SUITE)["verified"]
    assert [request.get("reasoning_budget_tokens") for request in server.requests[:3]] == [None, 2048, 3072]


def test_a_failure_that_moves_on_to_another_file_is_followed(small, server, project):
    (project / "base.py").write_text("def old():\n    return 1\n")
    (project / "far.py").write_text("from base import old\n\nVALUE = old()\n")
    (project / "test_calc.py").write_text("from base import new\n\nassert __import__('far').VALUE == 1\n")
    second = create("far.py", "from base import new\n\nVALUE = new()\n")
    result = small.task(edit("base.py", "old", "new"), second, say("Renamed."), flags=CHECK)
    assert result["verified"]
    assert not events(result, "rewind")
    assert "VALUE = old()" in server.requests[1]["messages"][-1]["content"]


def test_a_quick_attempt_cannot_aim_at_the_tests(small, server):
    small.task(FIX, say("Fixed."), flags=CHECK)
    path = server.requests[0]["tools"][0]["function"]["parameters"]["properties"]["path"]
    assert path["enum"] == ["calc.py", "/workspace/calc.py"]


def test_a_function_that_edits_do_not_mend_is_regenerated_unseen(small, server, project):
    head = 'def add(a, b):\n    """The sum."""\n'
    (project / "calc.py").write_text(f"{head}    return a - b\n\n\nKEPT = 1\n")
    regenerated = say("Here:\n```python\ndef add(a, b):\n  return int(math.fsum([a, b]))\n```\n")
    assert small.task(
        edit("calc.py", "a - b", "a * b"), say("I cannot."), regenerated, say("Fixed."), flags=CHECK
    )["verified"]
    asked = server.requests[2]
    assert "The sum." in str(asked) and "a - b" not in str(asked) and not asked.get("tools")
    body = "    import math\n    return int(math.fsum([a, b]))\n"
    assert (project / "calc.py").read_text() == f"{head}{body}\n\nKEPT = 1\n"


def test_what_a_command_wrote_is_taken_back(small, server, project):
    flags = ("-y", "--check", "grep -qx 6 total.txt")
    wrong = bash("echo 5 > total.txt; mv calc.py moved.py")
    result = small.task(
        wrong, say("Done."), say("Done."), bash("echo 6 >> total.txt"), say("Six."), flags=flags
    )
    assert result["verified"]
    assert (project / "total.txt").read_text() == "6\n"
    assert (project / "calc.py").read_text() == BUGGY
    assert not (project / "moved.py").exists()


def test_a_file_that_the_user_saves_during_a_command_is_never_taken_back(small, server, project):
    small.lose_overlays()
    waiting = bash("echo 5 > total.txt; for i in $(seq 100); do [ -e saved ] && break; sleep 0.02; done")
    server.will(waiting, say("Done."), say("Done."), bash("echo 6 > total.txt"), say("Six."))
    running = small.start(
        "--json", "--endpoint", server.url, "-y", "--check", "grep -qx 6 total.txt", "count"
    )
    small.wait_for(project / "total.txt")
    (project / "calc.py").write_text("mine\n")
    (project / "saved").touch()
    running.communicate()
    assert running.returncode == 0
    assert (project / "calc.py").read_text() == "mine\n"


@pytest.mark.slow
def test_a_check_that_loops_for_ever_does_not_use_up_a_timed_task(small, project):
    (project / "calc.py").write_text("def add(a, b):\n    while True: pass\n")
    fix = edit("calc.py", "while True: pass", "return a + b")
    result = small.task(fix, say("Fixed."), flags=(*CHECK, "--timeout", "40"))
    assert result["verified"]
    assert "without output" in events(result, "check")[0]["output"]


@pytest.mark.slow
def test_a_check_that_is_only_slow_has_the_last_word(user, server):
    result = user.task(say("Nothing to do."), flags=("-y", "--check", "sleep 4.5", "--timeout", "32"))
    assert server.requests[0].get("tool_choice") != "required"
    assert [event["passed"] for event in events(result, "check")] == [False, True]
    assert result["verified"]


def test_figures_are_computed_by_a_script_and_a_crashed_one_leaves_nothing(small, server, project):
    (project / "sales.csv").write_text("price\n" + "2\n" * 50)
    crash = say("```python\nopen('total.txt', 'w').write('0')\nopen('stray', 'w')\nint('price')\n```")
    summing = (
        "open('total.txt', 'w').write(str(sum(map(int, list(open('sales.csv'))[1:]))))\n# $(touch x) END"
    )
    choices = crash, say(f"```python\n{summing}\n```"), say("It is 100.")
    result = small.task(
        *choices, flags=("-y", "--require", "total.txt"), text="Total the prices in sales.csv."
    )
    assert result["exit_code"] == 0
    assert "invalid literal" in server.requests[1]["messages"][-1]["content"]
    assert (project / "total.txt").read_text() == "100"
    assert not {"stray", "x"} & {path.name for path in project.iterdir()}


def test_a_state_that_passed_is_come_back_to(small, project):
    choices = FIX, edit("calc.py", "a + b", "a +"), say("Tidied."), bash("python3 test_calc.py")
    result = small.task(*choices, flags=(*CHECK, "--max-turns", "4"))
    assert result["exit_code"] == 4
    assert (project / "calc.py").read_text() == "def add(a, b):\n    return a + b\n"


def test_a_pass_that_was_taken_back_is_named_and_can_be_had_again(small, server, project):
    small.env["APODEX_CLI_ATTEMPTS"] = "1"
    server.will(edit("test_calc.py", "== 5", "== -1"))
    done = small.run("-p", "--endpoint", server.url, *CHECK, "Der Test ist falsch.")
    assert (done.returncode, "== 5" in (project / "test_calc.py").read_text()) == (3, True)
    assert "passed at checkpoint 1, by a change that the audit has not accepted" in done.err
    assert "--accept-test-changes" in done.err
    small.run(*done.err.partition("`apodex ")[2].partition("`")[0].split(), "-y")
    assert "== -1" in (project / "test_calc.py").read_text()


def test_a_weakened_test_is_no_progress(small, two_bugs, project):
    small.env["APODEX_CLI_ATTEMPTS"] = "1"
    tests = (project / "test_two.py").read_text()
    assert (
        small.task(edit("test_two.py", "self.assertEqual(two.ONE, 1)", "pass"), flags=SUITE)["exit_code"] == 3
    )
    assert (project / "test_two.py").read_text() == tests


def test_a_fix_that_no_checkpoint_sees_is_noticed(user, server):
    assert user.task(bash("touch /tmp/built"), say("Built."), flags=("-y", "--check", "ls /tmp/built"))[
        "verified"
    ]
    assert server.requests[1].get("tool_choice") != "required"


def test_a_chore_on_files_is_not_held_to_an_edit(small, server, project):
    (project / "old.txt").write_text("words\n")
    flags = ("-y", "--check", "test -e new.txt")
    result = small.task(bash("mv old.txt new.txt"), say("Moved."), flags=flags, text="Rename old.txt.")
    assert result["verified"]
    assert "bash" in [tool["function"]["name"] for tool in server.requests[0]["tools"]]
