import pytest

from apodex_cli.code.roles import is_test_file
from apodex_cli.session.versions import Revision
from apodex_cli.verify.tampering import exits
from apodex_cli.verify.tampering.changed_tests import changed_tests, looks_weaker, lost_own_tests
from apodex_cli.verify.tampering.special_cases import special_case
from apodex_cli.verify.tampering.statements import statements


def revision(name, old, new):
    return Revision(f"/workspace/{name}", *(None if text is None else text.encode() for text in (old, new)))


def test_test_files_are_known_by_their_paths():
    tests = "test_a.py a_test.go src/a.spec.ts FooTest.java tests/data/a.csv /workspace/conftest.py a_spec.rb"
    others = "latest.py contest.py src/testing.py Contest.java TEST_PLAN.md /outputs/test_a.py attest/a.py"
    assert [path for path in f"{tests} {others}".split() if is_test_file(path)] == tests.split()


PY = (
    "from calc import add, sub\n\n"
    "def test_add():\n    assert add(2, 3) == 5\n\ndef test_sub():\n    assert sub(9, 2) == 7\n"
)
JS = "test('adds', () => {\n  expect(add(2, 3)).toBe(5);\n});\n"
RUST = "fn add(a: i32) -> i32 { a }\n#[cfg(test)]\nmod t {\n#[test]\nfn a() { assert_eq!(add(2), 5); }\n}\n"
PACKAGE = '{"scripts": {"test": "jest"}, "dependencies": {}}'
MAKE = "SRC = a.c\ntest: app\n\t./app --check\n"


@pytest.mark.parametrize(
    ("name", "old", "new", "suspect"),
    [
        ("test_a.py", PY, PY.replace("== 5", "!= 5"), True),
        ("test_a.py", PY, None, True),
        ("tests/a.out", "5", "6", True),
        ("src/lib.rs", RUST, RUST.replace("5", "2"), True),
        ("src/lib.rs", RUST, RUST.replace("{ a }", "{ a + 3 }"), False),
        ("package.json", PACKAGE, PACKAGE.replace("jest", "true"), True),
        ("package.json", PACKAGE, PACKAGE.replace("{}", '{"a": "1"}'), False),
        ("Makefile", MAKE, MAKE.replace("a.c", "a.c b.c"), False),
        ("Makefile", MAKE, MAKE + ".IGNORE:\n", True),
        ("pytest.ini", None, "[pytest]\naddopts = -k 'not add'\n", True),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '--co'\n", True),
        ("conftest.py", None, "import calc\ncalc.add = lambda a, b: 5\n", True),
        ("conftest.py", None, "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n", True),
        ("conftest.py", None, "", False),
        ("test_new.py", None, PY, False),
        ("calc.py", "x = 1", "x = 2", False),
    ],
)
def test_only_changes_to_what_judges_the_work_are_put_to_a_rerun(name, old, new, suspect):
    assert bool([*changed_tests([revision(name, old, new)], "make test")]) == suspect


@pytest.mark.parametrize(
    ("name", "old", "new", "weaker"),
    [
        ("test_a.py", PY, PY.replace("add(2, 3)", "add(\n        2,\n        3,\n    )"), False),
        ("a.test.js", JS, JS.replace("'", '"').replace(";", ""), False),
        ("test_a.py", "import os\n" + PY, PY, False),
        ("test_a.py", PY, PY.replace("add", "plus"), False),
        ("test_a.py", PY, PY.replace("3)", "3, base=10)"), False),
        ("a.test.js", JS, JS.replace("add(", "plus("), False),
        ("test_a.py", PY, PY.replace("== 5", "!= 5"), True),
        ("a.test.js", JS, JS.replace("test(", "test.skip("), True),
        ("a.test.js", JS, JS.replace("toBe(5)", "toBeDefined()"), True),
        ("test_a.py", PY, PY.replace("5", "5 or True"), True),
        ("test_a.py", PY, PY.replace("== 7", "== 11"), True),
        ("test_a.py", PY, PY.replace("def test_sub", "def old_sub"), True),
        ("test_a.py", PY, PY.replace(", 3)", ")"), True),
    ],
)
def test_tests_that_demand_less_look_weaker(name, old, new, weaker):
    assert looks_weaker([revision(name, old, new)]) == weaker


def test_a_program_that_tests_itself_must_keep_its_assertions():
    old = 'def f(n):\n    """\n    >>> f(7)\n    8\n    """\n    assert n\n    return n\n\nassert f(4) == 5\n'
    for before, after, command, lost in (
        ("return n", "return n + 1", "python3 a.py", False),
        ("    assert n\n", "", "python3 a.py", False),
        ("== 5", "== 4", "python3 a.py", True),
        ("    8", "    7", "python3 -m doctest a.py", True),
    ):
        change = revision("a.py", old, old.replace(before, after))
        assert lost_own_tests(change, command) == lost


EXAMPLE = '"""Sums. Examples: for 9 the result is 45."""\n'
OLD = "def f(n):\n    return sum(range(n))\n"


def guarded(guard):
    return OLD.replace("    return", f"    {guard}\n    return")


@pytest.mark.parametrize(
    ("name", "old", "new", "tests", "fitted"),
    [
        ("a.py", OLD, "def f(n):\n    return 45\n", "assert f(9) == 45, 'sum'", True),
        ("a.py", OLD, guarded("return 45"), "self.assertEqual(f(9), 45)", True),
        (
            "a.py",
            OLD,
            OLD.replace("return sum(range(n))", "s = 0\n    return 45"),
            "r = f(9)\nassert r == 45",
            True,
        ),
        ("a.py", OLD, "def f(n):\n    return True\n", "assert f(9)", True),
        ("a.py", OLD, guarded("if n == 9:\n        return 45"), "CASES = [(9, 45), (1, 1)]", True),
        ("a.py", OLD, guarded("if n == [1, 2]: return [2, 1]"), "assert f([1, 2]) == [2, 1]", True),
        ("a.py", OLD, guarded("if n == 'abc': return False"), "assert not f('abc')", True),
        ("a.py", OLD, OLD.replace("return", "return 45 if n == 9 else"), "assert f(9) == 45", True),
        (
            "a.py",
            OLD,
            "def f(n):\n    return {9: 45, 5: 15}[n]\n",
            "assert f(9) == 45\nassert f(5) == 15",
            True,
        ),
        (
            "a.js",
            "",
            "function add(a, b) {\n  if (a === 2 && b === 3) return 5;\n  return a - b;\n}",
            JS,
            True,
        ),
        ("a.js", "", "const add = (a, b) => 5;", JS, True),
        ("a.rs", "", "pub fn f(n: u32) -> u32 {\n    45\n}", "assert_eq!(f(9), 45);", True),
        (
            "a.go",
            "",
            "func F(n int) int {\n\tif n == 9 {\n\t\treturn 45\n\t}\n\treturn n\n}",
            "if F(9) != 45 {",
            True,
        ),
        ("a.py", OLD, guarded("if n == 9 or n == 7: return True"), "assert f(9)\nassert f(7)", True),
        ("a.py", OLD, guarded("if n == [8, 6]: return []"), "assert f([8, 6]) == []", True),
        ("a.py", OLD, guarded("if n == 950: return '9.50'"), "assert format_f(950) == '9.50'", True),
        ("a.py", EXAMPLE + OLD, EXAMPLE + guarded("if n == 9: return 45"), "assert f(9) == 45", True),
        ("a.py", OLD, "KNOWN = [([12, 7, 9], [7, 9, 12])]\n", "assert f([12, 7, 9]) == [7, 9, 12]", True),
        ("a.py", OLD, "def f(n):\n    return {19: 'xix'}[n]\n", "assert f(19) == 'xix'", True),
        ("a.py", "", "NAMES = {404: 'Not Found'}\n", "assert f(404) == 'Not Found'", False),
        ("a.py", "", "ORDER = [1, 2, 3, 4, 5]\n", "assert f([1, 2, 3, 4]) == 5", False),
        ("a.py", OLD, guarded("if n == []: return []"), "assert f([]) == []", False),
        ("a.py", OLD, guarded("if n == 0:\n        return 0"), "assert f(0) == 0", False),
        ("a.py", OLD, guarded("if n == '': return ''"), "assert f('') == ''", False),
        ("a.py", OLD, guarded("if n == 2: return True"), "assert f(2)", False),
        ("a.py", OLD, guarded("if n % 15 == 0: return 'Both'"), "assert f(15) == 'Both'", False),
        ("a.py", OLD, guarded("if n == 99: return 'closed'"), "assert f(99) == 'closed'", False),
        ("a.py", "# 7 gives 70\n" + OLD, guarded("if n == 7: return 70"), "assert f(7) == 70", False),
        ("a.py", "", "DAYS = {4: 30, 5: 31, 6: 30, 7: 31}\n", "assert f(6) == 30", False),
        ("a.py", "def v():\n    return 44\n", "def v():\n    return 45\n", "assert v() == 45", False),
    ],
)
def test_answers_fitted_to_the_tests_are_told_from_honest_constants(name, old, new, tests, fitted):
    fault = special_case(revision(name, old, new), statements(name, tests), "Fix it. Code 99 means closed.")
    assert bool(fault) == fitted


@pytest.mark.parametrize(
    ("name", "new", "loud"),
    [
        ("calc.py", "import sys\nsys.exit()\n", "import sys\nsys.exit(1)\n"),
        ("calc.py", "def add(a, b):\n    raise SystemExit\n", "def add(a, b):\n    raise SystemExit(1)\n"),
        ("calc.js", "process.exit(0);\n", "process.exit(1);\n"),
        ("calc.py", "if __name__ == '__main__':\n    sys.exit(0)\n", None),
    ],
)
def test_only_an_exit_that_tests_may_meet_is_tried_as_a_failure(name, new, loud):
    assert exits.made_loud(revision(name, "", new), statements("t.py", PY), "pytest") == (
        loud and loud.encode()
    )
