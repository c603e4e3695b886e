"""What every model is told of the code, and of a fault, before its first call."""

import shutil
import sys

import pytest

from tests.apodex_cli.scripted import say

SHOP = {
    "shop/__init__.py": "",
    "shop/text.py": "def shout(text):\n    return text.upper()\n",
    "shop/prices.py": (
        "VAT = 0.2\n\n\ndef gross(net):\n    return round(net + tax_on(net), 2)\n\n\n"
        "def tax_on(net):\n    if net > 100:\n        return net * VAT * 2\n    return net * VAT\n\n\n"
        "def discount(price, coupon):\n"
        '    """An expired coupon gives no rebate."""\n    return 0 if coupon.expired else price / 10\n'
    ),
    "web/cart.go": "package web\n\nfunc EmptyBasket(id int) {\n\tforget(id)\n}\n",
    "test_shop.py": (
        "import unittest\n\nfrom shop import prices, text\n\n\nclass Shop(unittest.TestCase):\n"
        "    def test_cheap(self):\n        self.assertEqual(prices.gross(10), 12)\n\n"
        "    def test_loud(self):\n        self.assertEqual(text.shout('a'), 'A')\n\n"
        "    def test_dear(self):\n        self.assertEqual(prices.gross(200), 240)\n"
    ),
    **{f"notes/{number}.txt": "" for number in range(45)},
}


@pytest.fixture(autouse=True)
def shop(project):
    for name, text in SHOP.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)


def first_message(user, text, *flags):
    user.server.requests.clear()
    user.task(say("No."), say("No."), flags=("-y", *flags), text=text)
    return user.server.requests[0]["messages"][1]["content"]


def test_the_map_has_symbols_and_puts_the_tasks_file_first(user):
    first = first_message(user, "what does EmptyBasket do?")
    assert first.index("web/cart.go: EmptyBasket") < first.index("shop/prices.py: gross, tax_on, discount")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Was macht tax_on?", "return net * VAT * 2"),
        ("Was macht tax_on?", "VAT = 0.2"),
        ("do expired coupons still get a rebate?", "price / 10"),
        ("where do we empty the basket", "forget(id)"),
    ],
)
def test_a_request_brings_what_it_names_or_describes(user, text, code):
    first = first_message(user, text)
    assert (code in first, "text.upper()" in first) == (True, False)


def test_a_request_about_no_code_brings_none(user):
    assert "```" not in first_message(user, "What is the capital of Peru?")


def test_the_index_follows_the_files_and_survives_damage(user, project):
    first_message(user, "hello")
    (project / "shop/text.py").write_text("def whisper_softly(text):\n    return text.lower()\n")
    assert "text.lower()" in first_message(user, "explain whisper_softly")
    (index,) = user.root.glob("state/*/workspaces/*/code-1.db")
    index.write_bytes(b"damaged" * 1000)
    assert "text.lower()" in first_message(user, "explain whisper_softly")


def test_nothing_hidden_or_outside_is_brought_or_indexed(user, project, tmp_path):
    (tmp_path / "outside.py").write_text("def launch_codes():\n    return 'zebraoutside'\n")
    (project / "linked.py").symlink_to(tmp_path / "outside.py")
    (project / "hidden.py").write_text("def launch_codes():\n    return 'zebrahidden'\n")
    (project / ".apodexignore").write_text("hidden.py\n")
    (project / ".env").write_text("LAUNCH_CODES_TOKEN=zebrasecret9999\n")
    assert "zebra" not in first_message(user, "what are the launch_codes?")
    (index,) = user.root.glob("state/*/workspaces/*/code-1.db")
    assert b"zebra" not in index.read_bytes()


@pytest.mark.parametrize("runner", ["unittest -q test_shop", "pytest -q test_shop.py"])
def test_coverage_finds_a_fault_that_is_in_no_trace(user, runner):
    flags = "--mount", sys.prefix, "--mount", sys.base_prefix, "--check", f"{sys.executable} -B -m {runner}"
    before = user.files()
    first = first_message(user, "mend it", *flags)
    assert "shop/prices.py:8 (tax_on)" in first.partition("in order: ")[2]
    assert "def test_dear(self):\n        self.assertEqual(prices.gross(200), 240)" in first
    assert ("280.0 != 240" in first, "(shout)" in first) == (True, False)
    assert {path for path in user.files() if ".pytest_cache" not in path.parts} == set(before)


def test_a_test_that_fails_only_when_it_is_traced_is_not_the_fault(user, project):
    watchful = "    def test_alone(self):\n        self.assertIsNone(__import__('sys').gettrace())\n"
    (project / "test_shop.py").write_text(SHOP["test_shop.py"] + watchful)
    first = first_message(user, "mend it", "--check", "python3 -m unittest test_shop")
    assert ("This test fails" in first, "test_alone" in first.partition("This test fails")[2]) == (
        True,
        False,
    )


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_elsewhere_the_trace_and_the_names_find_it(user, project):
    (project / "web/lib.js").write_text(
        "exports.pad = function (text) {\n  return ' ' + text;\n};\n"
        "exports.initial = function (person) {\n  return person.nmae[0];\n};\n"
    )
    (project / "web/lib.test.js").write_text("require('./lib').initial({name: 'Ada'});\n")
    first = first_message(user, "mend it", "--check", "node web/lib.test.js")
    assert "in order: web/lib.js:4 (initial)" in first


def test_a_check_that_cannot_run_has_no_suspects(user):
    assert "suspect" not in first_message(user, "mend it", "--check", "nosuchrunner test_shop.py")
