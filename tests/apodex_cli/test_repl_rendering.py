import io

import pytest
from rich.console import Console

from apodex_cli.frontends.repl.markdown import MarkdownStream
from apodex_cli.frontends.repl.view import View
from apodex_cli.session.events import Printed
from inference.conversation import Speech, Thought


def console(**options):
    return Console(file=io.StringIO(), width=60, markup=False, emoji=False, highlight=False, **options)


def rendered(text, step=1, **options):
    stream = MarkdownStream(screen := console(**options))
    for start in range(0, len(text), step):
        stream.feed(text[start : start + step])
    stream.close()
    return screen.file.getvalue().strip("\n")


@pytest.mark.parametrize(
    "text",
    [
        "<div>a</div> <!-- b --> &amp;",
        "__init__.py and snake_case_name",
        "2*3*4, a * b * c, *.py and *.md, src/**/x/**/y",
        "f(*args, **kwargs) or g(*a, **b)",
        r"C:\_dir\*.txt",
        "[1]: https://example.com",
        "handlers[name](event)",
        "3. third\n7. seventh",
        "| a |\n|---|\n| b | one too many |",
    ],
)
def test_text_that_looks_like_markup_stays(text):
    assert rendered(text) == text


def test_markdown_is_styled_the_same_however_it_is_cut():
    text = "# Plan\n\n- **one** [docs](https://example.com/a)\n\n"
    text += "```python\nimport os\n\n# b\n```\n|x|y|\n|-|-|\n|1|2|"
    lines = [line.strip() for line in rendered(text).split("\n") if line.strip("─ ")]
    assert lines == ["Plan", "• one docs (https://example.com/a)", "import os", "# b", "x   y", "1   2"]
    styled = rendered(text, force_terminal=True, color_system="standard", no_color=False)
    assert styled == rendered(text, 1000, force_terminal=True, color_system="standard", no_color=False)
    assert "\x1b[94mimport" in styled and "\x1b]8" not in styled


def test_a_long_reply_is_printed_as_it_comes_and_only_a_tail_is_held():
    view = View(screen := console())
    view(Speech("```\n"))
    for number in range(1000):
        view(Speech(f"line {number}\n"))
    view(Speech("x" * 100_000))
    assert "line 799\n" in screen.file.getvalue()
    assert sum(map(len, view.in_progress())) < 3000


def test_thinking_is_folded_and_kept():
    view = View(screen := console())
    view(Thought("Let me\nponder."))
    assert view.activity == "Thinking: Let me ponder."
    view(Speech("Yes.\n"))
    assert "ponder" not in screen.file.getvalue() and "Thought for" in screen.file.getvalue()
    assert view.thoughts == ["Let me\nponder."]


def test_a_progress_bar_shows_its_latest_state():
    view = View(console())
    view(Printed("start\r\n10%\r20%"))
    assert [line.plain for line in view.in_progress()] == ["  start", "  20%"]
