"""The team's tasks, their states, and which of them may start."""

from collections.abc import Iterable, Sequence
from itertools import combinations, product
from pathlib import PurePosixPath

from apodex_cli.session import history
from apodex_cli.session.events import Ended, Event, Posted, Rewound, Stepped
from apodex_cli.session.log import Log
from apodex_cli.session.records import Card, State
from apodex_cli.session.status import Status


class Board:
    """Every change is logged with the whole board, so the last such event is all that resuming needs."""

    def __init__(self, log: Log, cards: Sequence[Card] = ()) -> None:
        self.cards = list(cards)
        self._log = log

    def having(self, *states: State) -> list[Card]:
        return [card for card in self.cards if card.state in states]

    def next_to_start(self) -> Card | None:
        done = {card.number for card in self.having("completed")}
        for card in self.having("pending"):
            if done.issuperset(card.after) and not any(
                collide(card, other) for other in self.having("active")
            ):
                return card
        return None

    def put(self, *changed: Card) -> None:
        """Adds cards or replaces those of the same number, and blocks what can no longer start."""
        cards = {card.number: card for card in (*self.cards, *changed)}
        failed = {number for number, card in cards.items() if card.state in ("blocked", "cancelled")}
        for number, needs in prerequisites([*cards.values()]).items():
            if needs & failed and cards[number].state == "pending":
                cards[number] = moved(cards[number], "blocked", f"It needs task {min(needs & failed)}.")
        if list(cards.values()) != self.cards:
            self.cards = list(cards.values())
            self._log.append(Posted(cards=tuple(self.cards)))


def moved(card: Card, state: State, reason: str = "") -> Card:
    return card.model_copy(update={"state": state, "reason": reason})


def overlap(paths: Iterable[str], others: Sequence[str]) -> bool:
    pairs = ((PurePosixPath(path), PurePosixPath(other)) for path in paths for other in others)
    return any(one.is_relative_to(other) or other.is_relative_to(one) for one, other in pairs)


def collide(one: Card, other: Card) -> bool:
    return overlap(one.writes, other.writes)


def prerequisites(cards: Sequence[Card]) -> dict[int, set[int]]:
    """For each card, all that it needs, however indirectly."""
    needs = {card.number: set(card.after) for card in cards}
    for middle, card in product(needs, cards):
        if middle in needs[card.number]:
            needs[card.number] |= needs[middle]
    return needs


def is_wide(cards: Sequence[Card]) -> bool:
    """Whether any two could run at once."""
    needs = prerequisites(cards)
    return any(
        one.number not in needs[other.number]
        and other.number not in needs[one.number]
        and not collide(one, other)
        for one, other in combinations((card for card in cards if card.state == "pending"), 2)
    )


def left_unfinished(events: Sequence[Event]) -> Sequence[Card]:
    """The board of a job that is not done, unless the user has since gone back on anything."""
    if not (posted := history.last(events, Posted)):
        return ()
    for task, during in history.by_task(events):
        for event in history.since(during, posted.id):
            done = isinstance(event, Ended) and event.status == Status.DONE and not task.is_command
            reverted = isinstance(event, Stepped) and event.kind == "revert"
            if done or reverted or (isinstance(event, Rewound) and event.by_user):
                return ()
    return posted.cards
