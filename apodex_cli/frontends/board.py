"""Shows the team's board."""

from collections.abc import Mapping, Sequence

from rich.text import Text

from apodex_cli.frontends.safe import one_line, plain, shown_path
from apodex_cli.session.records import Card, State
from inference.conversation import Calling, Delta, Reading, Thought

_LOOKS: Mapping[State, tuple[str, str]] = {
    "pending": ("○", "dim"),
    "active": ("◐", "cyan"),
    "completed": ("✓", "green"),
    "blocked": ("✗", "red"),
    "cancelled": ("-", "dim"),
}
_ROWS = 8
_WIDE = 300


def doing(delta: Delta) -> str:
    match delta:
        case Reading(done, total) if done < total:
            return f"reading {done}/{total} tokens"
        case Calling(tokens):
            return f"writing a call ({tokens} tokens)"
        case Thought():
            return "thinking"
    return "writing"


def news(before: Sequence[Card], after: Sequence[Card]) -> list[Text]:
    """A line for each card whose state has changed."""
    known = {(card.number, card.goal, card.state) for card in before}
    lines = []
    for card in (card for card in after if (card.number, card.goal, card.state) not in known):
        lines.append(_line(card, "", _WIDE))
        if card.state == "active" and card.writes:
            lines.append(plain(f"  may write {one_line(', '.join(map(_shown, card.writes)), _WIDE)}", "dim"))
        if said := card.reason or (card.report.findings if card.state == "completed" and card.report else ""):
            lines.append(plain(f"  {one_line(said, _WIDE)}", "dim"))
    return lines


def live(cards: Sequence[Card], activities: Mapping[str, str], width: int) -> list[Text]:
    """For as long as any is open. Where there are too many, the open ones are shown first."""
    open_cards = [card for card in cards if card.state in ("active", "pending")]
    shown = cards if len(cards) <= _ROWS else open_cards[:_ROWS]
    return [_line(card, activities.get(card.worker or "", ""), width - 1) for card in shown if open_cards]


def _line(card: Card, activity: str, width: int) -> Text:
    sign, style = _LOOKS[card.state]
    notes = [card.worker or "", activity] if card.state == "active" else []
    notes += [f"after {', '.join(map(str, card.after))}"] if card.state == "pending" and card.after else []
    detail = f" ({', '.join(filter(None, notes))})" if notes else ""
    return plain(one_line(f"{sign} Task {card.number} {card.state}{detail}: {card.goal}", width), style)


def _shown(path: str) -> str:
    return shown_path(path) or "the whole workspace"
