"""Gathers what may serve as evidence: the request, files, web pages, and what commands printed."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from urllib.parse import unquote_plus

from apodex_cli.documents import kinds
from apodex_cli.documents.lines import bare_lines
from apodex_cli.session import history
from apodex_cli.session.events import Called, Checked, CheckKind, Event, Message, Observed
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.files import open_text
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.query_tables import QUERY_TABLES
from apodex_cli.tools.shelf import input_files
from apodex_cli.tools.shell import BASH
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.web_results import FETCH, SEARCH, Excerpt, read_hits, read_pages
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.claims.wording import FILE_NAME, flat, values
from sandbox.errors import FileError

REQUEST, CHANGES, SUMMARY = "the request", "the changes", "summary"
_MOST_FILES, _MOST_COMMANDS = 60, 40
_MOST_LINES, _WIDEST = 20_000, 20_000
_REMARK = re.compile(
    r"^\[(?:no output, )?exit code \d+\]$|^\[(?:stopped after|\.\.\. \d+ char).*", re.MULTILINE
)
"""What the runtime adds to a command's output."""
_NAME = re.compile(r"[\w.-]+")


@dataclass(frozen=True)
class Source:
    name: str
    lines: Sequence[str]
    places: Sequence[str]
    headers: Sequence[str]
    """For each line of a table, the one that names the columns."""
    cut: bool = False
    path: str | None = None
    command: str | None = None
    """The one that printed it or made it, if running that again should give the same."""
    query: str | None = None
    """The one whose result it is."""
    typed: str = ""
    """What models typed that may have found its way into it. Reading that back proves nothing."""
    created: bool = False
    """Whether it is a file that the agents made."""
    by_hand: bool = False
    """Whether they made it with the file tools."""
    is_page: bool = False
    """Whether it came from the web. Its name is then its URL."""

    @property
    def is_output(self) -> bool:
        return self.places[:1] == ["output"]

    @property
    def is_prose(self) -> bool:
        return self.is_page or (
            bool(self.path) and kinds.suffix(self.name) not in kinds.TABLES and self.places[:1] != [SUMMARY]
        )

    @cached_property
    def typed_values(self) -> set[Decimal]:
        """Any script has single digits, so those do not count."""
        return {value for value in values(self.typed) if value > 9 or value % 1}

    def was_typed(self, text: str) -> bool:
        return f" {flat(text)} " in self._flat_typed

    @cached_property
    def _flat_typed(self) -> str:
        return f" {flat(self.typed)} "


async def gather(workspace: Workspace, request: str) -> list[Source]:
    ledger, events = workspace.ledger, workspace.ledger.log.file.events
    steps = [step for step in history.standing_steps(events) if step.by_model]
    makers = {change.path: step for step in steps for change in ledger.changes([step])}
    created = {each.path for each in ledger.changes(steps) if each.kind == "added"}
    files = []
    summaries = []
    for path in await _paths(workspace, [*makers], events):
        if (file := await _file(workspace, path)) and (step := makers.get(path)):
            computed, new = step.kind == "command", path in created
            typed = _typed(events, step.id, f"{path} {step.label}")
            command = step.label if computed and new else None
            file = replace(file, command=command, typed=typed, created=new, by_hand=new and not computed)
        files += [file] if file else []
        summaries += await _summary(workspace, path)
    edits = [step for step in steps if any(each.path not in created for each in ledger.changes([step]))]
    changes = workspace.jail.secrets.mask_diff(ledger.diff(edits)) if edits else ""
    files += [*summaries, *[_of_text(CHANGES, changes)] * bool(changes)]
    files += islice(_pages(events), _MOST_FILES)
    return [*files, *_checks(events), *islice(_outputs(events), _MOST_COMMANDS), _of_text(REQUEST, request)]


def _pages(events: Sequence[Event]) -> Iterator[Source]:
    """What the models were shown of each, newest first, and then what searches said of them."""
    results = [each for each in reversed(events) if isinstance(each, Observed) and each.ok]
    excerpts = [page for each in results if each.name == FETCH for page in read_pages(each.text)]
    for hit in (hit for each in results if each.name == SEARCH for hit in read_hits(each.text)):
        excerpts.append(Excerpt(hit.url, [f"{hit.title} {hit.date}: {hit.snippet}"], ["search result"]))
    by_url = defaultdict[str, list[Excerpt]](list)
    for excerpt in excerpts:
        by_url[excerpt.url].append(excerpt)
    for url, parts in by_url.items():
        lines = [line for part in parts for line in part.lines][:_MOST_LINES]
        places = [place for part in parts for place in part.places]
        # A site's own search page repeats what it was asked.
        typed = unquote_plus(url.partition("?")[2])
        yield Source(url, lines, places, [""] * len(lines), cut=True, typed=typed, is_page=True)


async def _summary(workspace: Workspace, path: str) -> list[Source]:
    """What the model is told of a document before its text, such as how many pages or rows it has."""
    with suppress(FileError):
        if kinds.suffix(path) in kinds.RENDERED | kinds.DELIMITED:
            document = await workspace.library.open(path, ocr_seconds=0)
            heads = [document.lines[each.start] for each in document.sections if each.header and each.place]
            lines = [document.summary, *heads]
            return [Source(short_name(path), lines, [SUMMARY] * len(lines), [""] * len(lines), path=path)]
    return []


def _of_text(name: str, text: str, place: str = "") -> Source:
    whole = bare_lines(_REMARK.sub("", text) if place else text)
    lines = [line[:_WIDEST] for line in whole[:_MOST_LINES]]
    places = [place or f"line {number}" for number in range(1, len(lines) + 1)]
    header = lines[0] if lines and kinds.suffix(name) in kinds.DELIMITED and not place else ""
    return Source(name, lines, places, ["", *[header] * len(lines)], cut=lines != whole)


def _checks(events: Sequence[Event]) -> list[Source]:
    latest = {event.command: event for event in events if isinstance(event, Checked)}
    return [
        _of_text(name, each.output, "output")
        for name, each in latest.items()
        if each.kind is not CheckKind.FILE
    ]


def _outputs(events: Sequence[Event]) -> Iterator[Source]:
    """Newest first. A command that failed, or that changed files, would not do the same again."""
    for result in reversed(events):
        if (
            isinstance(result, Observed)
            and result.name in (BASH.name, QUERY_TABLES.name)
            and not result.declined
        ):
            own = [event for event in history.before(events, result.id) if event.agent == result.agent]
            if not (call := history.last(own, Called)) or call.call_id != result.call_id:
                continue
            if result.name == BASH.name:
                command = str(call.arguments.get("command"))
                repeatable = result.ok and not history.steps(history.since(own, call.id))
                output = _of_text(command, result.text, "output")
                yield replace(
                    output, command=command if repeatable else None, typed=_typed(events, result.id, command)
                )
            elif result.ok:
                sql = str(call.arguments.get("sql"))
                output = _of_text(sql, result.text, "output")
                header = output.lines[0] if output.lines[0].startswith("|") else ""
                yield replace(output, query=sql, typed=sql, headers=["", *[header] * len(output.lines)])


def _typed(events: Sequence[Event], end: int, about: str) -> str:
    """The text of the calls so far that name one of the same files, and of the step's own."""
    names = _names(about)
    calls = [event for event in history.before(events, end) if isinstance(event, Called)]
    return "\n".join(
        str(call.arguments.get(key, ""))
        for call in calls
        if str(call.arguments.get("command") or "\0") in about
        or names & _names(f"{call.arguments.get('path')} {call.arguments.get('command')}")
        for key in ("command", "content", "new_str")
    )


def _names(text: str) -> set[str]:
    return {PurePosixPath(name).name for name in FILE_NAME.findall(text)}


async def _paths(workspace: Workspace, written: Sequence[str], events: Sequence[Event]) -> list[str]:
    """What the agents wrote, and then the files that they named or were told of most."""
    texts = [event.text for event in events if isinstance(event, Message | Observed)]
    texts += [
        json.dumps(event.arguments, ensure_ascii=False) for event in events if isinstance(event, Called)
    ]
    mentions = Counter(name.rstrip(".") for name in _NAME.findall("\n".join(texts)))

    def weight(path: str) -> int:
        # A name with blanks in it is known by its last word.
        return mentions[["", *_NAME.findall(PurePosixPath(path).name)][-1]]

    own = [f"/workspace/{name}" for name in await project_files(workspace) if weight(name)]
    ranked = sorted([*await input_files(workspace), *own], key=weight, reverse=True)
    return [*dict.fromkeys([*written[-_MOST_FILES // 2 :], *ranked])][:_MOST_FILES]


async def _file(workspace: Workspace, path: str) -> Source | None:
    with suppress(FileError, ToolError):
        if kinds.suffix(path) not in kinds.RENDERED | kinds.PICTURES:
            return replace(_of_text(short_name(path), (await open_text(workspace, path)).text), path=path)
        # Of a picture, only what has been read is evidence: most are charts that the agent drew.
        document = await workspace.library.open(
            path, pages=() if kinds.suffix(path) in kinds.PICTURES else None
        )
        if document.unread and len(document.lines) == len(document.sections):
            return None
        rows = [(document.lines[at], each) for each, span in document.spans() for at in span[1:]]
        kept = rows[:_MOST_LINES]
        lines, places = [line for line, _ in kept], [each.place for _, each in kept]
        headers = [each.header for _, each in kept]
        cut = document.cut or bool(document.unread) or kept != rows
        return Source(short_name(path), lines, places, headers, cut, path)
    return None
