"""Changes that no check judges."""

import pytest

from apodex_cli.strategies.guided.routing import Kind
from tests.apodex_cli.scripted import code, say, swap
from tests.apodex_cli.seat import Seat

GREET = 'def greet(name):\n    """Says hello."""\n    return "Hello " + name\n'
TEST = (
    "import unittest\nfrom words import greet\n\n\nclass T(unittest.TestCase):\n"
    "    def test_ada(self):\n        self.assertEqual(greet('Ada'), 'Hello Ada')\n"
)
STRIPPING, SHOUTING = (
    code(f'def greet(name):\n    return "Hello " + name.{m}()') for m in ("strip", "upper")
)


@pytest.fixture(autouse=True)
def words(project, server):
    server.kind = f"{Kind.EDIT} greet"
    for name in ("calc.py", "test_calc.py"):
        (project / name).unlink()
    (project / "words.py").write_text(GREET)
    return project / "words.py"


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_change_keeps_the_rest_of_the_file_as_it_was_saved(small, words, encoding, ending):
    words.write_text(GREET, encoding, newline=ending)
    result = small.task(STRIPPING, text="keine Leerzeichen im Namen")
    assert (result["exit_code"], result["answer"]) == (0, "Changed `greet` in words.py.")
    assert words.read_bytes() == GREET.replace("+ name", "+ name.strip()").replace("\n", ending).encode(
        encoding
    )


def test_the_sample_that_others_agree_with_wins(small, words):
    small.env["APODEX_CLI_SAMPLES"] = "3"
    assert small.task(SHOUTING, STRIPPING, STRIPPING)["exit_code"] == 0
    assert "name.strip()" in words.read_text()


def test_samples_that_disagree_are_not_done(small):
    small.env["APODEX_CLI_SAMPLES"] = "2"
    others = (swap('return "Hello " + name', f"return {new}") for new in ("[1, 2]", "f(name, None)"))
    result = small.task(STRIPPING, code("def greet(name):\n    raise KeyError"), *others)
    assert (result["exit_code"], "do not agree" in result["error"]) == (3, True)


def test_a_change_that_breaks_the_projects_tests_is_told_so_and_written_again(small, server, words, project):
    (project / "test_words.py").write_text(TEST)
    result = small.task(SHOUTING, swap('return "Hello " + name', 'return "Hello " + name.strip()'))
    assert (result["exit_code"], "name.strip()" in words.read_text()) == (0, True)
    assert "Hello ADA" in server.messages[-1]["content"]


def test_tests_that_stay_broken_are_named(small, project):
    (project / "test_words.py").write_text(TEST)
    result = small.task(SHOUTING, say("No idea."))
    assert (result["exit_code"], "test_ada" in result["error"]) == (3, True)


def test_what_the_user_saves_while_the_model_writes_is_kept(small, words):
    mine = GREET.replace("Hello", "Hi")
    reply = code('def greet(name):\n    return "Hello"', before=lambda: words.write_text(mine))
    small.task(reply, say("I could not."), say("I could not."))
    assert words.read_text() == mine


def test_a_rename_reaches_every_use_and_is_one_question(small, server, words, project):
    (project / "use.js").write_text("// greet them\nconst greeting = greet('a');\n")
    server.kind = f"{Kind.RENAME} greet"
    server.will(say("greet -> welcome"))
    seat = Seat(small)
    seat.enter("greet soll welcome heißen", "?\n[")
    assert "+def welcome" in seat.text and "welcome('a')" in seat.text
    seat.enter("y", "Done.")
    seat.leave()
    assert words.read_text() == GREET.replace("greet", "welcome")
    assert (project / "use.js").read_text() == "// greet them\nconst greeting = welcome('a');\n"


def test_a_new_file_is_written_again_if_it_does_not_parse(small, server, project):
    server.kind = f"{Kind.CREATE} a script"
    replies = (say(f"bye.py\n```python\n{text}\n```") for text in ("print(", "print('bye')"))
    assert small.task(*replies, text="escribe bye.py")["answer"] == "Wrote bye.py."
    assert (project / "bye.py").read_text() == "print('bye')\n"


def test_a_chore_is_the_script_whose_effect_others_share(small, server, project):
    small.env["APODEX_CLI_SAMPLES"] = "3"
    server.kind = f"{Kind.FILES}, renaming"
    scripts = "os.remove('words.py')", "os.rename('words.py', 'w.py')", "os.replace('./words.py', 'w.py')"
    assert small.task(*(code(f"import os\n{each}") for each in scripts))["exit_code"] == 0
    assert (project / "w.py").read_text() == GREET


def test_scripts_that_disagree_are_not_run(small, server):
    small.env["APODEX_CLI_SAMPLES"] = "2"
    server.kind, before = f"{Kind.FILES}, renaming", small.files()
    result = small.task(*(code(f"import os\nos.rename('words.py', '{n}.py')") for n in range(8)))
    assert (result["exit_code"], small.files()) == (3, before)


def test_figures_are_computed_by_a_script_and_a_crashed_one_leaves_nothing(small, server, project):
    server.kind = f"{Kind.FILES}, summing"
    (project / "sales.log").write_text("price\n" + "2\n" * 50)
    crash = code("open('total.txt', 'w').write('0')\nopen('stray', 'w')\nint('price')")
    summing = code(
        "open('total.txt', 'w').write(str(sum(map(int, [*open('sales.log')][1:]))))\n# $(touch x) END"
    )
    result = small.task(crash, summing, flags=("-y", "--require", "total.txt"), text="Total sales.log.")
    assert result["exit_code"] == 0
    assert "invalid literal" in server.requests[1]["messages"][-1]["content"]
    assert (project / "total.txt").read_text() == "100"
    assert not {"stray", "x"} & {path.name for path in project.iterdir()}


@pytest.mark.parametrize(("text", "port"), [("set the prod port to 443", 443), ("set the port to 443", 80)])
def test_a_line_that_stands_twice_is_changed_only_where_it_was_named(small, server, words, text, port):
    words.unlink()
    (file := words.with_name("app.yml")).write_text("dev:\n  port: 80\nprod:\n  port: 80\n")
    server.kind = f"{Kind.EDIT} a port"
    result = small.task(*[swap("port: 80", "port: 443")] * 2, say("Done."), text=text)
    assert file.read_text() == f"dev:\n  port: 80\nprod:\n  port: {port}\n"
    assert result["exit_code"] == (0 if port == 443 else 3)


def test_a_failing_test_of_other_code_does_not_take_over_a_fix(small, server, words, two_bugs):
    server.kind = f"{Kind.FIX} a blank"
    assert small.task(STRIPPING, text="fix the stray blank in greet()")["exit_code"] == 0
    assert ("strip()" in words.read_text(), "ONE = 10" in two_bugs.read_text()) == (True, True)


def test_a_new_c_function_is_declared_where_every_compiler_sees_it(small, words, project):
    words.unlink()
    (project / "s.c").write_text("int one(void) {\n  return 1;\n}\n\nint two(void) {\n  return 2;\n}\n")
    header = "#ifndef S\n#define S\nint one(void);\n{}#ifdef X\nint two(void);\n#endif\n#endif\n"
    (project / "s.h").write_text(header.format(""))
    assert small.task(code("int three(void) {\n  return 3;\n}", "c"), text="add three()")["exit_code"] == 0
    assert (project / "s.h").read_text() == header.format("int three(void);\n")


@pytest.mark.parametrize(
    ("second", "exit_code"),
    [
        (swap('return unit in ("kb", "mb", "gb")', 'return unit in ("kb", "mb", "gb", "tb")'), 0),
        (say("No."), 3),
    ],
)
def test_a_new_case_is_asked_for_wherever_the_old_ones_are(small, words, second, exit_code):
    sizes = 'SIZES = {\n    "kb": 1,\n    "mb": 2,\n    "gb": 3,\n}\n'
    words.write_text(f'{sizes}\n\ndef known(unit):\n    return unit in ("kb", "mb", "gb")\n')
    result = small.task(swap('"gb": 3,', '"gb": 3,\n"tb": 4,'), second, second, text="add TB")
    assert (result["exit_code"], words.read_text().count("tb")) == (exit_code, 1 if exit_code else 2)


def test_a_change_that_reads_a_member_which_nothing_sets_is_dropped(small, words):
    words.write_text("class Bag:\n    def __init__(self):\n        self.items = []\n")
    methods = (code(f"def __len__(self):\n    return len(self.{name})") for name in ("_things", "items"))
    assert small.task(*methods, text="len(bag) should work")["exit_code"] == 0
    assert words.read_text().endswith("    def __len__(self):\n        return len(self.items)\n")


def test_the_model_picks_among_the_searchs_results_and_sees_no_mere_wrapper(small, server, words):
    others = "".join(
        f"def polite_{n}(name):\n    # A polite greeting.\n    return {'n' * 400!r}\n\n\n" for n in range(9)
    )
    words.write_text(
        f"{others}class Host:\n    def greeting(self):\n        return 'Hi'\n\n\n"
        "def greeting():\n    return HOST.greeting()\n"
    )
    server.chooses, server.kind = True, f"{Kind.EDIT} a text"
    small.task(say("1. `greeting`"), swap("return 'Hi'", "return 'Hello'"), text="a more polite greeting")
    shown = server.messages[-1]["content"]
    assert ("class Host:\n    def greeting" in shown, "HOST" in shown, "'Hello'" in words.read_text()) == (
        True,
        False,
        True,
    )


def test_a_name_that_nothing_defines_is_not_written(small, words):
    invented = swap('return "Hello " + name', 'return "Hello " + tidied(name)')
    assert small.task(invented, STRIPPING)["exit_code"] == 0
    assert "name.strip()" in words.read_text()


def test_a_new_function_is_written_without_sight_of_its_neighbours_body(small, server, words):
    assert small.task(code('def part(name):\n    return "Bye"'), text="add part(name)")["exit_code"] == 0
    asked = server.messages[-1]["content"]
    assert ("Says hello" in asked, '"Hello "' in asked) == (True, False)
    assert words.read_text() == f'{GREET}\n\ndef part(name):\n    return "Bye"\n'


WORDY = code('def greet(name, word):\n    return word + " " + name')
CALLER = "import words\n\n\ndef welcome(guest):\n    return words.greet(guest.name)\n"
RESPELT = "greet(name) should be greet(name, word)"


def test_the_callers_follow_a_new_signature(small, project):
    (project / "door.py").write_text(CALLER)
    follows = code("def welcome(guest):\n    return words.greet(guest.name, guest.word)")
    assert small.task(WORDY, follows, text=RESPELT)["exit_code"] == 0
    assert (project / "door.py").read_text() == CALLER.replace("guest.name", "guest.name, guest.word")


def test_a_caller_that_has_not_followed_is_named(small, project):
    (project / "door.py").write_text(CALLER)
    result = small.task(WORDY, say("No idea."), say("No idea."), text=RESPELT)
    assert (result["exit_code"], "door.py:4 (welcome) does not yet call" in result["error"]) == (3, True)


@pytest.mark.parametrize(
    ("said", "replies"),
    [("`greet(name)` to `greet(name, mood)`", ()), ("`greet` somehow", (say("shout -> mood"),))],
)
def test_a_change_that_is_taken_for_a_rename_renames_nothing(small, server, words, project, said, replies):
    (other := project / "other.py").write_text("def shout():\n    pass\n")
    server.kind = f"{Kind.RENAME} {said}"
    assert small.task(*replies, STRIPPING, text="give greet a mood, like shout")["exit_code"] == 0
    assert ("name.strip()" in words.read_text(), other.read_text()) == (True, "def shout():\n    pass\n")
