import asyncio
import io

import pytest
from rich.console import Console

from apodex_cli.frontends.repl.view import View
from apodex_cli.frontends.script import heartbeat
from apodex_cli.frontends.transcript import Transcript
from apodex_cli.session.events import Called, Changed, Observed
from inference.conversation import Calling, Speech

EDIT = "file_editor_str_replace"


def console():
    return Console(file=io.StringIO(), markup=False, highlight=False, soft_wrap=True)


@pytest.fixture(params=[Transcript, View])
def show(request):
    def show(*events):
        listener = request.param(console())
        for event in events:
            listener(event)
        return listener.console.file.getvalue()

    return show


def called(name, agent=None, **arguments):
    return Called(call_id="c", name=name, arguments=arguments, **({"agent": agent} if agent else {}))


def observed(name, text, ok=True, **fields):
    return Observed(call_id="c", name=name, text=text, ok=ok, **fields)


def test_a_search_shows_its_pattern_and_its_first_hits(show):
    hits = "\n".join(f"src/a.py:{number}: def add" for number in range(1, 21))
    text = show(called("search_code", pattern=r"def \w+", path="src"), observed("search_code", hits))
    assert text.startswith("● search_code def \\w+ in src\n  src/a.py:1: def add\n")
    assert text.endswith("a.py:8: def add\n  … 12 more lines\n")
    text = show(called("search_documents", query="net sales"), observed("search_documents", "[a.pdf]\nSales"))
    assert text == "● search_documents net sales\n  [a.pdf]\n  Sales\n"


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [("def f():\n  a", "def f():\n  b", " def f():\n-  a\n+  b"), ("a", "a", " a"), ("", "b", "+b")],
)
def test_a_failed_edit_shows_what_it_tried(show, old, new, lines):
    text = show(called(EDIT, path="a.py", old_str=old, new_str=new), observed(EDIT, "Error: no", ok=False))
    assert text == f"● {EDIT} a.py\n--- old_str\n+++ new_str\n{lines}\n  Error: no\n"


def test_only_the_edit_that_showed_no_diff_is_spelt_out(show):
    text = show(
        called(EDIT, "worker-1", path="/workspace/a.py", old_str="one", new_str="("),
        called(EDIT, "worker-2", path="b.py", old_str="two", new_str="2"),
        Changed("--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-one\n+(\n"),
        observed(EDIT, "Edited, but it does not parse", ok=False, agent="worker-1"),
        observed(EDIT, "Error: no", ok=False, agent="worker-2"),
    )
    assert (text.count("-one"), text.count("-two")) == (1, 1)


def test_an_unknown_tool_and_a_call_without_its_subject_show_their_arguments(show):
    assert show(called("find_flight", q="größe", n=3)) == '● find_flight q="größe" n=3\n'
    assert show(called("bash", cmd="ls")) == '● bash cmd="ls"\n'
    assert len(show(called("upload", data="x" * 100_000))) < 400


def test_arguments_and_hits_cannot_act_on_the_terminal(show):
    nasty = "\x1b[2J\x9b\u202e\r[red]"
    text = show(
        called("search_code", pattern=nasty, path=nasty),
        observed("search_code", nasty),
        called(EDIT, path="a", old_str=nasty, new_str=[nasty]),
        observed(EDIT, "Bad arguments", ok=False),
        called("other", **{nasty: nasty}),
    )
    assert not set(text) & set("\x1b\x9b\u202e\r") and text.count("[red]") == 7


async def test_a_silence_in_a_script_is_broken_sparingly(monkeypatch):
    monkeypatch.setattr(heartbeat, "_FIRST_SECONDS", 0)
    transcript = Transcript(console())
    written = transcript.console.file.getvalue
    with heartbeat.heartbeat(transcript):
        transcript(Speech("Writing it."))
        for tokens in range(1, 500):
            transcript(Calling(tokens))
            await asyncio.sleep(0)
    said, beat = written().splitlines()
    assert said == "Writing it." and beat.startswith("… Writing a tool call (")
