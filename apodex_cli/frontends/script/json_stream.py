"""The public --json stream: see docs/scripting.md and docs/stream.schema.json."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from apodex_cli.app.outcome import Outcome
from apodex_cli.session import events
from apodex_cli.session.events import Event, Live
from apodex_cli.session.session import Session

VERSION = 1

_PUBLIC: dict[type, set[str]] = {
    events.Task: {"text"},
    events.Replied: {"text", "thinking", "usage"},
    events.Called: {"call_id", "name", "arguments"},
    events.Observed: {"call_id", "name", "text", "ok"},
    events.Stepped: {"kind", "label", "changed"},
    events.Checked: {"command", "passed", "exit_code", "output"},
    events.Rewound: {"reason"},
    events.Notice: {"text"},
    events.Posted: {"cards"},
    events.Reviewed: {"claims", "unreviewed"},
}


class JsonStream:
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self.label: Mapping[str, Any] = {}
        """Added to every line, to name the task of a batch."""
        self._write = write
        self._reply: events.Replied | None = None

    def event(self, event: Event | Live) -> None:
        """A reply waits for the next event, which follows at once and tells whether it was an aside."""
        reply, self._reply = self._reply, None
        if isinstance(event, events.Rewound) and not event.reason:
            return
        if reply:
            self._publish(reply)
        if isinstance(event, events.Replied):
            self._reply = event
        elif isinstance(event, events.Task):
            self._publish(event.model_copy(update={"text": event.text.lstrip()}))
        elif isinstance(event, Event) and type(event) in _PUBLIC:
            self._publish(event)

    def result(self, outcome: Outcome, session: Session | None, seconds: float) -> None:
        self._line(
            {
                "type": "result",
                "status": outcome.status,
                "exit_code": outcome.exit_code,
                "session_id": session.id if session and session.log.events else None,
                "answer": outcome.answer,
                "verified": outcome.verified,
                "checks": [check.model_dump(include=_PUBLIC[events.Checked]) for check in outcome.checks],
                "best_checkpoint": outcome.best and outcome.best.number,
                "error": outcome.stop and str(outcome.stop),
                "outputs_dir": str(session.outputs) if session and _keeps_outputs(session) else None,
                "seconds": round(seconds, 3),
                "usage": vars(outcome.usage),
            }
        )

    def _publish(self, event: Event) -> None:
        self._line(event.model_dump(include={"type", "agent", *_PUBLIC[type(event)]}))

    def _line(self, record: dict[str, Any]) -> None:
        text = json.dumps({"type": record["type"], "version": VERSION, **self.label, **record})
        # A model's arguments may hold NaN, which Python writes and JSON does not have.
        self._write(json.dumps(json.loads(text, parse_constant=lambda _: None)).encode() + b"\n")


def _keeps_outputs(session: Session) -> bool:
    return any(session.outputs.glob("*")) if session.owns_outputs else session.outputs.is_dir()
