"""How a task ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from apodex_cli.session.events import Checked
from apodex_cli.session.status import Status, Stop
from apodex_cli.verify.best_checkpoint import Checkpoint
from inference.conversation import Usage


@dataclass(frozen=True)
class Outcome:
    stop: Stop | None = None
    """None when the task is done."""
    answer: str = ""
    checks: Sequence[Checked] = ()
    usage: Usage = Usage()
    changed: int = 0
    """How many files the task left changed."""
    ignored: frozenset[str] = frozenset()
    """What its commands changed among the files that git ignores. `changed` leaves these out."""
    best: Checkpoint | None = None
    """For a task that stopped short: a checkpoint that did better in the checks than the files do now."""

    @property
    def status(self) -> Status:
        return self.stop.status if self.stop else Status.DONE

    @property
    def exit_code(self) -> int:
        return self.stop.exit_code if self.stop else 0

    @property
    def verified(self) -> bool:
        return not self.stop and bool(self.checks) and all(check.passed for check in self.checks)
