"""The search for a patch that makes a check pass."""

import pytest

from apodex_cli.strategies.guided.routing import Kind
from tests.apodex_cli.scripted import bash, code, edit, say, swap
from tests.apodex_cli.seat import Seat
from tests.sandbox.overlays import needs_overlays

CHECK = ("-y", "--check", "python3 test_calc.py")
SUITE = ("-y", "--check", "python3 -m unittest test_two")
FIXED = "def add(a, b):\n    return a + b\n"


@pytest.fixture(autouse=True)
def fixing(server):
    server.kind = f"{Kind.FIX} add"


def returning(value):
    return swap("return a - b", f"return {value}")


def test_the_smallest_patch_that_passes_is_the_only_one_made(small, server, project):
    small.env["APODEX_CLI_SAMPLES"] = "3"
    result = small.task(*map(returning, ("a * b", "sum([a, b], 0)", "a + b")), flags=CHECK)
    assert (result["verified"], (project / "calc.py").read_text()) == (True, FIXED)
    assert (sum(event["type"] == "tool_call" for event in result["events"]), len(server.requests)) == (1, 3)


def test_the_user_is_asked_once_and_only_about_the_winner(small, server, project):
    server.will(returning("open('stray', 'w') and 0"), code(FIXED))
    seat = Seat(small, *CHECK[1:])
    seat.enter("mend it", "?\n[")
    assert ("a + b" in seat.text, "stray" in seat.text, (project / "stray").exists()) == (True, False, False)
    seat.enter("y", "Done.")
    seat.leave()


def test_a_patch_fitted_to_the_test_is_passed_over(small, project):
    assert small.task(returning("5"), code(FIXED), flags=CHECK)["verified"]
    assert (project / "calc.py").read_text() == FIXED


def test_a_patch_that_breaks_what_the_check_does_not_try_is_passed_over(small, project):
    (project / "test_other.py").write_text(
        "import unittest\nfrom calc import add\n\n\nclass T(unittest.TestCase):\n"
        "    def test_zero(self):\n        self.assertEqual(add(7, 0), 7)\n"
    )
    (project / "test_calc.py").rename(project / "check.py")
    flags = ("-y", "--check", "python3 check.py")
    assert small.task(returning("a * b - 1"), code(FIXED), flags=flags)["verified"]
    assert (project / "calc.py").read_text() == FIXED


def test_a_near_miss_gets_its_feedback(small, server, project):
    (project / "test_calc.py").write_text(
        "from calc import add\nassert add(2, 2) == 4\nassert add(1, 3) == 4\n"
    )
    assert small.task(returning("a * b"), say("No idea."), code(FIXED), flags=CHECK)["verified"]
    told = server.messages[-1]["content"]
    assert "+    return a * b" in told and "add(1, 3) == 4" in told


def test_progress_is_kept_when_the_rest_cannot_be_mended(small, two_bugs):
    choices = swap("ONE = 10", "ONE = 1"), say("No idea.")
    assert small.task(*choices, flags=(*SUITE, "--max-turns", "2"))["exit_code"] == 4
    assert two_bugs.read_text() == "ONE = 1\nTWO = 20\nTHREE = 3\n"


def test_a_documented_function_is_also_written_unseen(small, server, project):
    head = 'def add(a, b):\n    """The sum."""\n'
    (project / "calc.py").write_text(f"{head}    return a - b\n\n\nKEPT = 1\n")
    fresh = code("def add(a, b):\n  return int(math.fsum([a, b]))")
    assert small.task(say("No."), say("No."), fresh, flags=CHECK)["verified"]
    assert "The sum." in str(server.messages) and "a - b" not in str(server.messages)
    body = "    return int(math.fsum([a, b]))\n"
    assert (project / "calc.py").read_text() == f"import math\n{head}{body}\n\nKEPT = 1\n"


def test_with_no_check_the_projects_failing_tests_judge(small, two_bugs, project):
    (project / "test_calc.py").unlink()
    assert small.task(swap("ONE = 10", "ONE = 1"), swap("TWO = 20", "TWO = 2"))["exit_code"] == 0
    assert two_bugs.read_text() == "ONE = 1\nTWO = 2\nTHREE = 3\n"


@pytest.mark.parametrize("exists", [False, True])
def test_no_function_is_suspected_when_the_check_cannot_start(small, project, exists):
    if exists:
        (project / "calc_add").write_text("true\n")
    choices = bash("echo true > calc_add; chmod +x calc_add"), say("Made it.")
    result = small.task(*choices, flags=("-y", "--check", "./calc_add"))
    assert result["verified"] and "Trying fixes" not in str(result["events"])


def test_when_the_search_fails_the_model_gets_its_tools(small):
    small.env["APODEX_CLI_ATTEMPTS"] = "2"
    assert small.task(say("No."), edit("calc.py", "-", "+"), say("Fixed."), flags=CHECK)["verified"]


@pytest.mark.slow
def test_a_candidate_that_never_ends_costs_one_try(small):
    endless = swap("return a - b", "while True:\n    pass")
    assert small.task(endless, code(FIXED), flags=CHECK)["verified"]


def test_a_candidate_is_tried_with_the_files_own_encoding_and_secrets_and_shows_none(small, server, project):
    token = "ghp_aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz1C4"
    text = f'# coding: latin-1\nKEY = "é{" " * 70}{token}"\n\n\ndef add(a, b, key=KEY):\n    return a - b\n'
    (project / "calc.py").write_text(text, "latin-1")
    (project / "test_calc.py").write_text(
        "from calc import *\nassert len(KEY) == 111\nassert add(2, 3) == 5\n"
    )
    assert small.task(returning("a + b"), flags=CHECK)["verified"]
    assert (project / "calc.py").read_text("latin-1") == text.replace("a - b", "a + b")
    assert token[-20:] not in str(server.requests)


@needs_overlays
def test_a_candidate_leaves_nothing_in_the_jails_own_folders(small):
    littering = returning("open('/tmp/left', 'w') and open(__import__('os').path.expanduser('~/left'), 'w')")
    assert small.task(littering, code(FIXED), flags=CHECK)["verified"]
    assert not list(small.root.glob("state/*/workspaces/*/scratch/*/*/left"))


def test_a_statement_that_the_tests_do_not_need_is_left_out(small, project):
    guarded = swap("return a - b", "if a < 0:\n    raise ValueError\nreturn a + b")
    assert small.task(guarded, flags=CHECK)["verified"]
    assert (project / "calc.py").read_text() == FIXED


def test_a_statement_is_also_written_without_sight_of_the_old_one(small, server, project):
    (project / "calc.py").write_text("def add(a, b):\n    total = a - b\n    return total\n")
    written = say("```python\ndef add(a, b):\n    total = a + b\n    print")
    assert small.task(say("No."), written, flags=CHECK)["verified"]
    assert (project / "calc.py").read_text() == "def add(a, b):\n    total = a + b\n    return total\n"
    assert "a - b" not in str(server.messages)


@pytest.mark.parametrize("is_mended", [True, False])
def test_a_patch_that_only_avoids_a_function_waits_for_that_one_to_be_mended(small, project, is_mended):
    before = (
        "def minus(a, b):\n    return a - b\n\n\ndef add(a, b):\n    total = minus(a, b)\n    return total\n"
    )
    (project / "calc.py").write_text(before)
    later = [returning("a + b")] if is_mended else [say("No idea.")] * 4
    assert small.task(swap("total = minus(a, b)", "total = a + b"), *later, flags=CHECK)["verified"]
    wrong, right = ("a - b", "a + b") if is_mended else ("= minus(a, b)", "= a + b")
    assert (project / "calc.py").read_text() == before.replace(wrong, right)


def test_a_candidate_cannot_read_a_secret(small, server, project):
    (project / ".env").write_text("API_KEY=q7Zr2LmX9vB4nT6wK1pD8sHf3JcY5gUa\n")
    (project / "test_calc.py").write_text(
        "from calc import add\nassert add(2, 2) == 4\nassert add(1, 3) == 4\n"
    )
    prying = returning("4 if a == b else int(open('.env').read()[::-1])")
    assert small.task(prying, say("No idea."), code(FIXED), flags=CHECK)["verified"]
    told = server.messages[-1]["content"]
    assert ("YEK_IPA" in told, "aUg5YcJ3" in told) == (True, False)


def test_a_list_of_exports_takes_no_early_round(small, project):
    (project / "calc.py").unlink()
    (project / "sum.js").write_text(
        "const add = (a, b) => {\n  return a - b\n}\n\n\nmodule.exports = { add }\n"
    )
    (project / "test_sum.js").write_text(
        "const { add } = require('./sum.js')\nrequire('assert')(add(2, 3) === 5)\n"
    )
    result = small.task(*[say("No.")] * 3, flags=("-y", "--check", "node test_sum.js", "--max-turns", "3"))
    tried = [event["text"] for event in result["events"] if event.get("text", "").startswith("Trying")]
    assert tried[:3] == ["Trying fixes for sum.js:1 (add)."] * 3
