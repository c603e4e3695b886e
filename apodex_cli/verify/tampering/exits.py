"""Finds new code that could end a test run early, as a success."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from apodex_cli.session.versions import Revision
from apodex_cli.verify.tampering.assertions import is_assertion, is_import
from apodex_cli.verify.tampering.statements import Statement, enclosing, functions, statements

_QUIET = re.compile(
    r"(?<!def )\b(_?[eE]xit|SystemExit)\s*\(\s*+(?:0|None|False|EXIT_SUCCESS)?\s*\)"
    r"|(?<![.\w])(quit)\(0?\)|\b(raise SystemExit)(?=\s*$)|\b(_exit), 0|\b(exit) 0\b|\b(exitCode) = 0"
)
_EXPECTS_EXIT = re.compile(
    r"(?i:subprocess|child_process|spawn|exec|popen|Runner)|SystemExit|exit_code|Command"
)


def made_loud(revision: Revision, tests: Sequence[Statement], commands: str) -> bytes | None:
    """The file with each such exit turned into a failure. None if it has none."""
    lines = revision.after.split("\n")
    old = set(map(str.strip, revision.before.split("\n")))
    file, code = PurePosixPath(revision.name), statements(revision.path, revision.after)
    module = file.parent.name if file.stem in ("__init__", "index") else file.stem
    imported = any(
        is_import(each) and re.search(rf"\b{re.escape(module)}\b", " ".join(each.tokens)) for each in tests
    )
    expected = any(_EXPECTS_EXIT.search(" ".join(each.tokens)) for each in tests)
    is_program = file.name in commands or file.suffix in (".sh", ".bash")
    heads = {function.line for function in functions(code)}
    loud = list(lines)
    for at, statement in enumerate(code):
        line = lines[statement.line - 1]
        if line.strip() in old or not _QUIET.search(line) or not re.search(r"(?i:exit|quit)", statement.code):
            continue
        around = [statement, *enclosing(code, at)]
        if is_program:
            suspect = not statement.indent and any(map(is_assertion, code[at + 1 :]))
        elif any(re.search(r"main|argv", " ".join(each.tokens)) for each in around):
            suspect = False
        else:
            on_import = imported and heads.isdisjoint(each.line for each in around)
            suspect = on_import or (any(map(is_assertion, tests)) and not expected)
        if suspect:
            loud[statement.line - 1] = _QUIET.sub(_failing, line)
    return "\n".join(loud).encode() if loud != lines else None


def _failing(call: re.Match[str]) -> str:
    name = call[call.lastindex or 0]
    return f"{name}(1)" if call[0].endswith((")", "SystemExit")) else call[0][:-1] + "1"
