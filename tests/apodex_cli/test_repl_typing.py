"""Pasting, completing, history and the editor, and terminals of every kind."""

import re

import pytest

from tests.apodex_cli.scripted import create, edit, say
from tests.apodex_cli.seat import CTRL_C, CTRL_G, ESC, TAB, UP, Seat

pytestmark = pytest.mark.slow

DONE = "Nothing was checked."


def test_lines_go_together_however_they_were_entered(user, server, tmp_path):
    (editor := tmp_path / "editor").write_text('#!/bin/sh\nprintf "\\nfrom the editor" >> "$1"')
    editor.chmod(0o755)
    user.env["VISUAL"] = str(editor)
    server.will(say("Ok."))
    seat = Seat(user)
    seat.sees("% of")
    seat.press("\x1b[200~one\r/exit\r\x1b[201~", "  /exit")
    seat.press("unmarked\rpaste", "  paste")
    seat.press(f"{ESC}\ralt\\", "  alt")
    seat.child.send("\r")
    seat.press("last", "  last")
    seat.press(CTRL_G, "from the editor")
    assert not server.requests
    seat.enter("", DONE)
    assert "one\n/exit\nunmarked\npaste\nalt\nlast\nfrom the editor" in server.messages[-1]["content"]
    seat.leave()

    assert next(user.root.glob("state/**/history")).stat().st_mode & 0o777 == 0o600
    seat = Seat(user)
    seat.sees("% of")
    seat.press(UP, "› /exit")
    seat.press(UP, "from the editor")


def test_commands_and_paths_complete_in_a_large_project(user, server, project):
    for folder in range(50):
        (project / f"part{folder}").mkdir()
        for file in range(100):
            (project / f"part{folder}/{file}.py").touch()
    (project / "part7/the needle.txt").write_text("sharp")
    server.will(say("Ok."))
    seat = Seat(user)
    seat.sees("% of")
    seat.press("/checkp", "list the steps")
    seat.press(TAB, "› /checkpoints")
    seat.press(CTRL_C, "\n›\n")
    seat.press("/attach part7/t", "part7/the needle.txt")
    seat.press(CTRL_C, "\n›\n")
    seat.press("see @need", "part7/the needle.txt")
    seat.press(TAB, 'see @"part7/the needle.txt"')
    seat.child.send("\r")
    seat.enter("now", DONE)
    assert "sharp" in server.messages[-1]["content"]


def test_a_narrow_terminal_without_colour_loses_nothing(user, server):
    user.env["NO_COLOR"] = "1"
    words = [f"word{number}" for number in range(40)]
    server.will(edit("calc.py", "a - b", "a + b"), say(" ".join(words) + "\n```python\nx = 1\n```"))
    seat = Seat(user, "--plan", columns=40)
    seat.until(lambda: re.fullmatch(r"scripted · \d+% of 32k · plan", seat.status))
    seat.enter("/plan", "Planning is off")
    seat.enter("fix it", "say what to do instead]")
    seat.enter("y", "Done.")
    assert re.findall(r"word\d+", seat.text) == words
    seat.resize(100)
    seat.enter("/help", "show what the last task changed; or: step, N, all")
    assert seat.text.count("% of 32k") == 1
    assert not re.search(r"\x1b\[(\d+;)*([349][0-8])[;m]|\x1b\[\?1049h", seat.raw)


def test_a_dumb_terminal_gets_no_escapes(user, server, project):
    user.env["TERM"] = "dumb"
    server.will(create("made", "x"), say("It is **made**."), say("Hm", hang=True))
    seat = Seat(user)
    seat.sees("›")
    seat.enter("make it", "instead]\n?")
    seat.enter("y", "Done. 1 file changed.")
    seat.enter("wait", "(Writing) ›")
    seat.press(CTRL_C, "Interrupted.")
    seat.leave()
    assert (project / "made").exists()
    assert seat.text.count("make it") == 1
    assert ESC not in seat.raw
