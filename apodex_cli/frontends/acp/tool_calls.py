"""Shows tool calls, and the commands that the runtime runs itself, as the protocol's tool calls."""

import asyncio
import json
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from acp import schema

from apodex_cli.frontends import calls
from apodex_cli.frontends.acp.hunks import Hunk, hunks
from apodex_cli.frontends.acp.markup import content, fenced
from apodex_cli.frontends.acp.outbox import Outbox
from apodex_cli.frontends.acp.paths import on_host
from apodex_cli.frontends.diffs import coloured
from apodex_cli.frontends.safe import one_line, printable
from apodex_cli.session.events import MAIN, Called, Checked, CheckKind, Observed
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.session import Session

Kind = Literal["read", "edit", "search", "execute", "fetch", "switch_mode", "other"]
Status = Literal["pending", "in_progress", "completed", "failed"]
Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

_CREATE = "create_file"
_LOOKS: dict[str, tuple[Kind, str]] = {
    "bash": ("execute", ""),
    "read_file": ("read", "Read"),
    "view_image": ("read", "Look at"),
    _CREATE: ("edit", "Write"),
    calls.EDIT: ("edit", "Edit"),
    "search_code": ("search", "Search for"),
    "search_documents": ("search", "Search the documents for"),
    "query_tables": ("search", "Query"),
    "web_search": ("search", "Search the web for"),
    "web_fetch": ("fetch", "Fetch"),
    "download_file": ("fetch", "Download"),
}
_TITLE_WIDTH = 200
_OUTPUT_TAIL = 4000
_OUTPUT_SECONDS = 0.2
_DIFF_LINES = 400


@dataclass
class Call:
    title: str
    kind: Kind
    # A model's own ids repeat.
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    changes: list[Content] = field(default_factory=list)
    locations: list[schema.ToolCallLocation] = field(default_factory=list)
    output: str = ""

    @property
    def content(self) -> list[Content]:
        return [content(fenced(self.output)), *self.changes] if self.output.strip() else self.changes


class ToolCalls:
    """The workspace runs one call or check at a time, even in a team."""

    def __init__(self, outbox: Outbox, session: Callable[[], Session]) -> None:
        self.current: Call | None = None
        self._outbox = outbox
        self._session = session
        self._called: Called | None = None
        self._timer: asyncio.TimerHandle | None = None

    def called(self, event: Called) -> None:
        kind, verb = _LOOKS.get(event.name, ("other", event.name))
        who = "" if event.agent == MAIN else f"{event.agent}:"
        subject = short_name(calls.subject(event).plain)
        call, arguments = Call(f"{who} {verb} {subject}", kind), event.arguments
        if kind in ("read", "edit") and isinstance(path := arguments.get("path"), str):
            line = arguments.get("start_line")
            call.locations = self._locations([(path, line if type(line) is int and line > 0 else None)])
            # The true diff replaces these, but the log does not keep it.
            if event.name == _CREATE:
                call.changes = [self._diff(Hunk(path, None, str(arguments.get("content", ""))))]
            elif kind == "edit":
                old, new = (str(arguments.get(key, "")) for key in ("old_str", "new_str"))
                call.changes = [self._diff(Hunk(path, old, new))]
        # JSON can hold half of a surrogate pair, and the SDK cannot.
        self.start(call, json.loads(json.dumps(arguments, ensure_ascii=False).encode(errors="replace")))
        self._called = event

    def running(self, command: str) -> None:
        if not self._called:
            self.start(Call(command, "execute"))
        if self.current:
            self.current.output = ""
        self._update("in_progress")

    def printed(self, text: str) -> None:
        if self.current:
            self.current.output = (self.current.output + text)[-_OUTPUT_TAIL:]
            # Each update carries the whole output.
            self._timer = self._timer or asyncio.get_running_loop().call_later(_OUTPUT_SECONDS, self._update)

    def changed(self, diff: str) -> None:
        if not (call := self.current):
            return
        if call.kind == "edit" and (found := [*hunks(diff)]):
            call.changes = [*map(self._diff, found)]
            call.locations = self._locations((hunk.name, hunk.line) for hunk in found)
        elif diff.strip():
            call.changes = [*call.changes, content(fenced(coloured(diff, _DIFF_LINES).plain, "diff"))]
        self._update()

    def observed(self, event: Observed) -> None:
        if self.current and self._called and self._called.call_id == event.call_id:
            self.current.output = "" if event.ok and self.current.kind == "edit" else event.text
            self.finish(ok=event.ok)

    def checked(self, event: Checked) -> None:
        if self._called:
            # A check that runs no command does not wait for a worker's call, which is still open.
            call = Call(one_line(f"Check: {event.command}", _TITLE_WIDTH), "other", output=event.output)
            return self._post(call, "completed" if event.passed else "failed")
        if not self.current or event.kind is not CheckKind.COMMAND:
            self.start(Call(event.command, "other"))
        if self.current:
            self.current.title = one_line(f"Check: {event.command}", _TITLE_WIDTH)
            self.current.output = event.output
        return self.finish(ok=event.passed)

    def start(self, call: Call, arguments: object = None) -> None:
        self.finish(ok=not self._called)
        call.title = one_line(call.title, _TITLE_WIDTH)
        self.current = call
        self._post(call, "pending", arguments)

    def finish(self, *, ok: bool) -> None:
        self._update("completed" if ok else "failed")
        self.current = self._called = None

    def _post(self, call: Call, status: Status, arguments: object = None) -> None:
        self._outbox.post(
            schema.ToolCallStart(
                tool_call_id=call.id,
                title=call.title,
                kind=call.kind,
                status=status,
                content=call.content,
                locations=call.locations,
                raw_input=arguments,
            )
        )

    def _update(self, status: Status | None = None) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if call := self.current:
            self._outbox.post(
                schema.ToolCallProgress(
                    tool_call_id=call.id,
                    title=call.title,
                    status=status,
                    content=call.content,
                    locations=call.locations,
                )
            )

    def _diff(self, hunk: Hunk) -> Content:
        return schema.FileEditToolCallContent(
            path=printable(str(on_host(self._session(), hunk.name) or hunk.name)),
            old_text=hunk.old and printable(hunk.old),
            new_text=printable(hunk.new),
        )

    def _locations(self, places: Iterable[tuple[str, int | None]]) -> list[schema.ToolCallLocation]:
        return [
            schema.ToolCallLocation(path=printable(str(path)), line=line)
            for name, line in places
            if (path := on_host(self._session(), name))
        ]
