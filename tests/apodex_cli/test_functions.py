import pytest

from apodex_cli.code.functions import documented_functions
from apodex_cli.session.events import Checked
from apodex_cli.strategies.guided.regenerate import code_in
from apodex_cli.strategies.guided.revising import revision
from apodex_cli.verify.score import score

FILE = '''\
import os


class Box:
\tdef size(self, unit):
\t\t"""In units.

\t\t# not a comment"""
\t\t# wrong
\t\treturn 0

\tdef bare(self):
\t\treturn 1


def short(): "Doc."; return 2
'''


def rewritten(reply):
    (function,) = documented_functions("box.py", FILE)
    edits = function.edit_from(code_in(reply))
    return FILE.replace(edits[0]["old_str"], edits[0]["new_str"]) if edits else None


def test_only_the_body_is_hidden():
    (function,) = documented_functions("box.py", FILE)
    assert function.file_without_body() == FILE.replace("# wrong\n\t\treturn 0", "...").strip()


@pytest.mark.parametrize(
    "reply",
    [
        "def size(self, unit):\n    return os.sep",
        '```py\nimport os, re\ndef size(self, unit):\n    """Other."""\n    return os.sep\nprint(1)\n```',
        "So:\n  ```python\n  class Box:\n    def size(self, unit):\n      return os.sep\n  ```\nDone.",
    ],
)
def test_the_signature_and_docstring_stay_however_the_reply_is_laid_out(reply):
    assert rewritten(reply) == FILE.replace("# wrong\n\t\treturn 0", "return os.sep")


@pytest.mark.parametrize(
    "reply", ["", "def size(other):\n    return 1", "def size(self, unit):\n    return ("]
)
def test_a_reply_without_that_function_gives_no_edit(reply):
    assert rewritten(reply) is None


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ("Ran 1 test in 0.0s\n\nFAILED (errors=1)", "Ran 9 tests in 0.1s\n\nFAILED (failures=5, errors=3)"),
        ("1 error in 0.1s", "3 failed, 1 passed in 0.2s"),
        ("test result: FAILED. 2 passed; 2 failed", "test result: FAILED. 3 passed; 1 failed"),
        ("# pass 1\n# fail 2", "# pass 2\n# fail 1"),
    ],
)
def test_a_state_in_which_more_tests_pass_is_better(worse, better):
    low, high = ([Checked(command="t", passed=False, exit_code=1, output=text)] for text in (worse, better))
    assert score(low) < score(high)


def test_a_revision_replaces_and_adds_functions_and_keeps_the_rest():
    kept = "\n\n\ndef kept():\n    pass\n\n\n"
    files = {
        "first.py": f'"""Tools."""\n@cache\ndef one(a):\n    """One."""\n    return a{kept}kept()\n',
        "second.py": "def two():\n    return one(1)\n",
        "third.py": "def three(): return 3\n",
    }
    body, new, two = (
        "  return re.sub(a, b, new())",
        "def new():\n  pass\n",
        "def two():\n  return one(1, 2)\n",
    )
    code = f"def one(a, b):\n{body}\n{new}{two}def three():\n    return 3\nprint(two())"
    head = '"""Tools."""\nimport re\n@cache\ndef one(a, b):\n  """One."""\n'
    assert {each["path"]: each["content"] for each in revision(files, "Change first.py.").merged(code)} == {
        "first.py": f"{head}{body}{kept}{new}\n\nkept()\n",
        "second.py": two,
    }
