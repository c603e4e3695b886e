"""A task's allowance of turns and tokens."""

from dataclasses import dataclass, field

from apodex_cli.session.status import Status, Stop
from inference.conversation import Usage


class Spent(Stop):
    """The whole task's budget has run out, and not just one worker's."""

    def __init__(self, reason: str) -> None:
        super().__init__(Status.BUDGET, reason)


@dataclass
class Budget:
    max_turns: int
    reply_tokens: int
    total_tokens: int | None
    """Counts what had to be computed: uncached prompt tokens and completion tokens."""
    whole: "Budget | None" = None
    """For a worker: the team's, which it draws on as well."""
    sharers: int = 1
    """How many replies may be drawing on the whole at once."""
    turns: int = 0
    usage: Usage = field(default_factory=Usage)

    def next_turn(self) -> int:
        """The number of tokens that the turn's reply may have."""
        if self.turns >= self.max_turns:
            raise self._stop(f"{self.turns} turn{'s' * (self.turns > 1)}", "--max-turns", "worker_turns")
        if self.whole:
            self.whole.next_turn()
        self.turns += 1
        return self.next_reply()

    def next_reply(self) -> int:
        most = self.reply_tokens
        if self.whole and (shared := self.whole._left()) is not None:
            most = min(most, max(shared // self.sharers, 1))
        return min(most, self._left() or most)

    def spend(self, usage: Usage) -> None:
        self.usage += usage
        if self.whole:
            self.whole.spend(usage)

    def _left(self) -> int | None:
        if self.total_tokens is None:
            return None
        spent = self.usage.computed_tokens
        if spent >= self.total_tokens:
            raise self._stop(f"{spent} tokens", "--budget-tokens", "worker_tokens")
        return self.total_tokens - spent

    def _stop(self, amount: str, flag: str, workers_setting: str) -> Stop:
        if self.whole:
            return Stop(Status.BUDGET, f"Stopped after {amount} ({workers_setting}).")
        return Spent(f"Stopped after {amount} ({flag}).")
