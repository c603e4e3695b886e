"""Shows a session's events as they happen."""

from collections.abc import Sequence

from rich.console import Console
from rich.status import Status as Spinner
from rich.text import Text

from apodex_cli.frontends import board, verdicts
from apodex_cli.frontends.diffs import coloured
from apodex_cli.frontends.safe import one_line, plain, without_padding
from apodex_cli.session import events
from apodex_cli.session.events import MAIN, Event, Live
from apodex_cli.session.records import Card
from inference.conversation import Calling, Reading, Speech, Thought

_RESULT_LINES = 8
_DIFF_LINES = 80


class Transcript:
    def __init__(self, console: Console) -> None:
        self.console = console
        self._spinner: Spinner | None = None
        self._streaming: type | None = None
        self._call: events.Called | None = None
        self._cards: Sequence[Card] = ()

    def __call__(self, event: Event | Live) -> None:
        who = f"{event.agent}: " if isinstance(event, Event) and event.agent != MAIN else ""
        match event:
            case events.Elsewhere(agent, delta):
                self.wait(f"{agent}: {board.doing(delta)}")
            case events.Posted():
                if lines := board.news(self._cards, event.cards):
                    self.print(*lines)
                self._cards = event.cards
            case events.Reviewed() if doubts := verdicts.in_short(event):
                self.print(*doubts)
            case Reading(done, total):
                self.wait(f"Reading {done}/{total} tokens" if done < total else "Writing")
            case Calling(tokens):
                self.wait(f"Writing a tool call ({tokens} tokens)")
            case events.Running(command):
                self.wait(f"Running {one_line(command, 50)}")
            case Thought() | Speech():
                self._stream(event)
            case events.Changed(diff):
                # An edit's diff is what the user approves, so none of it is left out.
                editing = self._call and self._call.name != "bash"
                self.print(coloured(diff, None if editing else _DIFF_LINES))
            case events.Called():
                self._call = event
                subject = str(event.arguments.get("command" if event.name == "bash" else "path", ""))
                subject = without_padding(subject).replace("\n", "\n│ ")
                self.print(
                    Text.assemble((f"● {who}", "cyan"), plain(event.name, "bold"), " ", plain(subject))
                )
            case events.Observed():
                self._call = None
                if event.name == "bash" or not event.ok:
                    self.print(_excerpt(event.text, "dim" if event.ok else "yellow"))
            case events.Checked(passed=True):
                self.print(plain(f"✓ {who}{event.command}", "green"))
            case events.Checked():
                self.print(plain(f"✗ {who}{event.command}", "red"), _excerpt(event.output, "dim"))
            case events.Rewound(by_user=False) if event.reason:
                self.print(plain(f"↺ {who}{event.reason} Going back to the best state.", "yellow"))
            case events.Notice():
                self.print(plain(who + event.text, "yellow"))
            case events.Replied() | events.Ended():
                self.settle()

    def print(self, *texts: Text) -> None:
        self.settle()
        self.console.print(*texts, sep="\n")

    def wait(self, label: str) -> None:
        self._end_line()
        if not self.console.is_terminal or self.console.is_dumb_terminal:
            return
        if self._spinner:
            self._spinner.update(plain(label, "dim"))
        else:
            self._spinner = self.console.status(plain(label, "dim"))
            self._spinner.start()

    def settle(self) -> None:
        """Leaves the cursor at the start of a clean line."""
        self._end_line()
        if self._spinner:
            self._spinner.stop()
            self._spinner = None

    def _stream(self, delta: Thought | Speech) -> None:
        if self._streaming is not type(delta):
            self.settle()
            self._streaming = type(delta)
        self.console.print(plain(delta.text, "dim italic" if isinstance(delta, Thought) else ""), end="")

    def _end_line(self) -> None:
        if self._streaming:
            self._streaming = None
            self.console.print()


def _excerpt(text: str, style: str) -> Text:
    lines = text.split("\n")
    if len(lines) > _RESULT_LINES + 1:
        lines = [f"… {len(lines) - _RESULT_LINES} earlier lines", *lines[-_RESULT_LINES:]]
    return plain("\n".join(f"  {line}" for line in lines), style)
