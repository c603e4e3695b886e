"""How a run can end."""

from enum import StrEnum


class Status(StrEnum):
    DONE = "done"
    ERROR = "error"
    UNVERIFIED = "unverified"
    BUDGET = "budget"
    DENIED = "denied"
    SETUP = "setup"
    INTERRUPTED = "interrupted"


EXIT_CODES = {
    Status.DONE: 0,
    Status.ERROR: 1,
    Status.UNVERIFIED: 3,
    Status.BUDGET: 4,
    Status.DENIED: 5,
    Status.SETUP: 6,
    Status.INTERRUPTED: 130,
}


class Stop(Exception):
    """Ends a task or a command with a status and one line that says why."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.exit_code = EXIT_CODES[status]


class Unverified(Stop):
    """Something does not hold, and the model's answer is delivered all the same."""

    def __init__(self, reason: str, answer: str = "") -> None:
        super().__init__(Status.UNVERIFIED, reason)
        self.answer = answer


class UsageError(Stop):
    def __init__(self, reason: str) -> None:
        super().__init__(Status.ERROR, reason)
        self.exit_code = 2


def timed_out(seconds: float) -> Stop:
    return Stop(Status.BUDGET, f"Stopped after {seconds:g} seconds (--timeout).")
