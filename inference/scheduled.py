"""What the scheduler needs of a job, and of the model's state."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from inference.drafting import Draft
from inference.llama import Logits
from inference.llama_context import Span
from inference.mtp_layer import MtpLayer
from inference.snapshots import Worth


class Job(Protocol):
    @property
    def owner(self) -> object:
        """Jobs of one owner return to the same sequence."""

    @property
    def prompt(self) -> Sequence[int]: ...

    @property
    def landmarks(self) -> Mapping[int, Worth]:
        """Lengths of the prompt from which a later prompt may go another way."""

    @property
    def transient(self) -> bool:
        """Whether no later process will go on from it, beyond its opening."""

    @property
    def over(self) -> bool:
        """Finished, failed or cancelled."""

    @property
    def room(self) -> int:
        """How many more tokens it may write."""

    def admitted(self, cached: int) -> None: ...

    def computed(self, length: int) -> None: ...

    def advance(self, logits: Logits) -> Sequence[int]:
        """The tokens to compute next: at least one, unless the job is now over."""

    def draft(self, most: int) -> Draft: ...

    def fail(self, error: Exception) -> None: ...


class State(Protocol):
    forgets: bool
    """Whether going back can need a snapshot."""
    mtp: MtpLayer | None

    def can_rewind(self, sequence: int, length: int) -> bool: ...

    def snapshot_size(self, sequence: int) -> int: ...

    def save(self, sequence: int) -> bytearray: ...

    def restore(self, sequence: int, state: bytearray) -> bool: ...

    def decode(self, spans: Sequence[Span]) -> dict[int, list[Logits]]: ...

    def decode_tile(self, sequence: int, start: int, pending: list[int], batch: int) -> int: ...

    def use_threads(self, count: int) -> None: ...

    def longest_draft(self, pending: int) -> int: ...

    def truncate(self, sequence: int, length: int) -> int: ...

    def copy(self, source: int, target: int) -> None: ...

    def unshare(self, sequence: int) -> bool: ...

    def state_size(self, sequence: int) -> int: ...

    def write(self, sequence: int, tokens: Sequence[int], path: Path) -> bool: ...

    def read(self, sequence: int, path: Path, length: int) -> bool: ...
