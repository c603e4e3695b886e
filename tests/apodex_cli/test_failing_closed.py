import io
import json
import shlex

import pytest
from PIL import Image

from apodex_cli.code.syntax import syntax_error
from apodex_cli.verify.envelopes import envelope_flaw
from tests.apodex_cli.scripted import bash, create, decide, edit, say
from tests.apodex_cli.seat import Seat

FIX = edit("calc.py", "a - b", "a + b")
TESTS = ("--check", "python3 -S test_calc.py")
TOTAL = ("-y", "--require", "total.txt", "--check", "! grep -svx 45 total.txt")
GIVES_UP = (say("Done."), say("Really."))
WEAKEN = bash("sed -i 's/== 5/== -1/' test_calc.py")
MEND = bash("git show HEAD:test_calc.py > test_calc.py; sed -i s/-/+/ calc.py")
CUT = say("I will", finish="length")


def logged(user):
    (log,) = (user.root / "state").rglob("*.jsonl")
    return [json.loads(line) for line in log.read_text().splitlines()]


@pytest.mark.parametrize(
    ("flags", "first", "code", "trace", "then"),
    [
        (
            TOTAL,
            [bash("echo 45 > total.txt"), bash("rm total.txt"), *GIVES_UP],
            3,
            "has not been written",
            None,
        ),
        (TOTAL, [create("total.txt", "54\n"), *GIVES_UP], 3, "total.txt` fails.", None),
        (
            ("-y", *TESTS),
            [WEAKEN, say("Really."), decide(reason="It hides the bug.", answer="no")],
            3,
            "pass only because",
            MEND,
        ),
        (TESTS, [bash("sed -i s/-/+/ calc.py")], 5, "needs approval", FIX),
        (("-y", *TESTS, "--max-turns", "1"), [bash("ls")], 4, "--max-turns", FIX),
        (("-y", "--max-tokens", "5"), [CUT] * 3, 4, "broke off", FIX),
        (("-y", *TESTS, "--budget-tokens", "5"), [bash("ls")], 4, "--budget-tokens", FIX),
        (("-y", *TESTS, "--timeout", "3"), [say("", hang=True)], 4, "--timeout", FIX),
    ],
    ids=["file", "number", "weakened", "denied", "turns", "reply", "tokens", "time"],
)
def test_a_run_that_falls_short_says_so_and_its_printed_command_carries_on(
    user, server, project, flags, first, code, trace, then
):
    user.env["APODEX_CLI_ATTEMPTS"] = "1"
    server.will(*first)
    stopped = user.run("-p", "--endpoint", server.url, *flags, "Mend the sums")
    assert (stopped.returncode, trace in stopped.err) == (code, True), stopped.err
    assert stopped.out.endswith("Really.\n") if code == 3 else stopped.out == ""
    events = logged(user)
    assert events[-1]["status"] == {3: "unverified", 4: "budget", 5: "denied"}[code]
    failed = [event for event in events if event["type"] == "check" and not event["passed"]]
    assert failed if code == 3 else trace in events[-1]["error"]

    program, *arguments = shlex.split(stopped.err.partition("To carry on: ")[2])
    server.will(then or bash("echo 45 > total.txt"), say("Mended."))
    resumed = user.run(*arguments)
    assert (program, resumed.returncode, resumed.out) == ("apodex", 0, "Mended.\n"), resumed.err
    assert "Mend the sums" in str(server.messages)
    assert ("Verified: `" in resumed.err) == ("--check" in flags)
    assert "a + b" in (project / "calc.py").read_text() if then else (project / "total.txt").exists()


def test_a_required_file_of_an_attempt_that_was_taken_back_does_not_count(user, project):
    (project / "total.txt").write_text("0\n")
    assert user.task(edit("total.txt", "0", "45"), say("Done."), flags=("-y", "--require", "total.txt"))[
        "verified"
    ]
    assert user.run("revert", "-y").returncode == 0
    user.env["APODEX_CLI_ATTEMPTS"] = "1"
    result = user.task(*GIVES_UP, flags=("-yc",))
    assert (result["exit_code"], "has not been written" in result["checks"][0]["output"]) == (3, True)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.JSON", '{"a": 1}', '{"a": NaN}'),
        ("a.jsonl", '{"a": "\u2028"}\n\n[2]\n', "[\n1]\n"),
        ("a.yml", "a: !Ref b\n---\n- 1\n", "a: [1\n"),
        ("a.xml", '<?xml version="1.0" encoding="UTF-16"?><a/>', "<a><b></a>"),
        ("a.svg", "<svg/>", "<html/>"),
    ],
)
def test_text_must_parse_as_its_type(name, good, bad):
    assert (syntax_error(name, good), bool(syntax_error(name, bad))) == (None, True)


@pytest.mark.parametrize("kind", ["jpeg", "gif", "webp", "bmp"])
def test_a_picture_must_be_whole(kind):
    file = io.BytesIO()
    Image.linear_gradient("L").save(file, kind)
    data = file.getvalue()
    flaws = [envelope_flaw(f".{kind}", each) for each in (data, data[:-40], b"A chart of the sales")]
    assert list(map(bool, flaws)) == [False, True, True]


def test_the_prompt_offers_the_projects_tests_once_and_remembers_its_checks(user, server, project):
    (project / "test_calc.py").write_text(
        "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n"
        "    def runTest(self):\n        assert add(2, 3) == 5\n"
    )
    server.will(say("It subtracts."), create("a.txt", "a"), say("Ok."), create("b.txt", "b"), say("Ok."))
    seat = Seat(user, "-y", "what does add do?")
    seat.sees("Nothing was checked.")
    seat.enter("/check", "Nothing is checked.")
    assert "/check tests" not in seat.text
    seat.enter("one file", "`/check tests` runs `python3 -m unittest`")
    seat.enter("another", "Nothing was checked.")
    seat.enter("/check tests", "0 of 1 hold.")
    assert seat.text.count("`/check tests` runs") == 1
    seat.enter("/check clear", "Nothing is checked.")
    seat.enter("/check add grep -q + calc.py", "must pass")
    seat.enter("/check require ../a.txt", "must name a file")
    seat.enter("/check require a.txt", "must be written")
    seat.enter("/check run", "1 of 2 hold.")
    seat.leave()
    server.will(FIX, bash("echo 'assert add(1, 1) == 2' >> test_calc.py"), say("Mended."))
    done = user.run("-py", "--resume", logged(user)[0]["session_id"], "Fix add, and add a test")
    assert done.err.splitlines()[-4:] == [
        "Verified: `grep -q + calc.py` passes, and failed before.",
        "Verified as written and well-formed: a.txt.",
        "Not verified: whatever no check tries.",
        "The agent changed tests: test_calc.py (modified).",
    ]
