"""Shows a tool call and its result."""

import difflib
import json

from rich.text import Text

from apodex_cli.frontends.diffs import coloured
from apodex_cli.frontends.safe import plain, printable, shortened, without_padding
from apodex_cli.session.events import Called, Observed
from apodex_cli.tools.web_results import DOWNLOAD, FETCH, SEARCH

EDIT = "file_editor_str_replace"
_SEARCHES = {"search_code": "pattern", "search_documents": "query"}
_SUBJECTS = {
    "bash": "command",
    "read_file": "path",
    "view_image": "image_path_or_url",
    "create_file": "path",
    EDIT: "path",
    "query_tables": "sql",
    SEARCH: "q",
    FETCH: "url",
    DOWNLOAD: "url",
    **_SEARCHES,
}
_RESULT_LINES = 8
_DIFF_LINES = 80
_HIT_WIDTH = 200
_ARGUMENT_WIDTH = 300


def subject(call: Called) -> Text:
    """What the call acts on. Where that is not known, all of its arguments."""
    arguments, key = call.arguments, _SUBJECTS.get(call.name)
    if call.name == "mcp":
        # They are what the user approves, so none is cut.
        given = json.dumps(arguments["arguments"], ensure_ascii=False) if "arguments" in arguments else ""
        text = f"{arguments.get('tool')} {given}".strip()
    elif call.name == FETCH and arguments.get("custom_headers"):
        # They leave the machine, as the URL does.
        text = json.dumps(arguments, ensure_ascii=False)
    elif key is None or key not in arguments:
        text = " ".join(
            shortened(f"{name}={json.dumps(value, ensure_ascii=False)}", _ARGUMENT_WIDTH)
            for name, value in arguments.items()
        )
    elif call.name in _SEARCHES and arguments.get("path"):
        text = f"{arguments[key]} in {arguments['path']}"
    elif arguments.get("background"):
        text = f"in the background: {arguments[key]}"
    elif isinstance(arguments[key], list):
        text = "\n".join(map(str, arguments[key]))
    else:
        text = str(arguments[key])
    return plain(without_padding(text).replace("\n", "\n│ "))


def result(observed: Observed) -> Text | None:
    """None where the call or its diff has said enough."""
    if not observed.ok:
        if observed.name in ("bash", FETCH):
            return tail(observed.text, "yellow")
        # An error's first line says what is wrong, and the rest is for the model.
        return tail(observed.text.partition("\n")[0], "yellow")
    if observed.name in (*_SEARCHES, "query_tables", "mcp", SEARCH, FETCH):
        return _hits(observed.text)
    return tail(observed.text, "dim") if observed.name == "bash" else None


def attempted_edit(call: Called) -> Text:
    """All of old_str is shown, since any of its lines may be the one that the file lacks."""
    old, new = (str(call.arguments.get(key, "")) for key in ("old_str", "new_str"))
    before, after = (text.split("\n") if text else [] for text in (old, new))
    diff = list(difflib.unified_diff(before, after, n=len(before), lineterm=""))
    lines = diff[3:] or [f" {line}" for line in before]
    return coloured("\n".join(["--- old_str", "+++ new_str", *lines]), _DIFF_LINES)


def tail(text: str, style: str) -> Text:
    lines = text.split("\n")
    if len(lines) > _RESULT_LINES + 1:
        lines = [f"… {len(lines) - _RESULT_LINES} earlier lines", *lines[-_RESULT_LINES:]]
    return plain("\n".join(f"  {line}" for line in lines), style)


def _hits(text: str) -> Text:
    lines = [line for line in printable(text).split("\n") if line.strip()]
    if len(lines) > _RESULT_LINES + 1:
        lines = [*lines[:_RESULT_LINES], f"… {len(lines) - _RESULT_LINES} more lines"]
    return plain("\n".join(f"  {shortened(line, _HIT_WIDTH)}" for line in lines), "dim")
