"""Saved copies of the state that cannot be rewound: recurrent layers and sliding windows.

A snapshot leaves out the attention cache, so it is of use only to a sequence that holds its tokens.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from inference.prefixes import begins


class Worth(IntEnum):
    """Why a place may be returned to. When memory is short the lowest goes first, and of those the oldest."""

    PASSED = 0
    NOTE = 1
    TASK = 2
    PROMPT_END = 3
    MARK = 4
    OPENING = 5


@dataclass(eq=False)
class Snapshot:
    tokens: list[int]
    state: bytearray
    worth: Worth


class Snapshots:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._kept: list[Snapshot] = []

    def nearest(self, tokens: Sequence[int]) -> Snapshot | None:
        """The one that covers most of these tokens."""
        fitting = (snapshot for snapshot in self._kept if begins(tokens, snapshot.tokens))
        return max(fitting, key=lambda snapshot: len(snapshot.tokens), default=None)

    def take(self, tokens: list[int], worth: Worth, size: int, save: Callable[[], bytearray]) -> None:
        """Makes room before it calls `save`, so the budget holds at every moment."""
        if any(snapshot.tokens == tokens for snapshot in self._kept):
            return
        if size + sum(len(each.state) for each in self._kept if each.worth > worth) > self._budget:
            return
        while size + sum(len(each.state) for each in self._kept) > self._budget:
            self._kept.remove(min(self._kept, key=lambda snapshot: snapshot.worth))
        self._kept.append(Snapshot(list(tokens), save(), worth))

    def reappraise(self, prompt: Sequence[int], landmarks: Mapping[int, Worth]) -> None:
        for snapshot in self._kept:
            if begins(prompt, snapshot.tokens):
                snapshot.worth = landmarks.get(len(snapshot.tokens), Worth.PASSED)

    def keep_within(self, sequences: Sequence[Sequence[int]]) -> None:
        self._kept = [each for each in self._kept if any(begins(tokens, each.tokens) for tokens in sequences)]
