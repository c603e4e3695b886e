"""What a session remembers of each mutation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from checkpoints.entries import parents


@dataclass(frozen=True)
class Step:
    """The snapshots around one tool call.

    `paths` is what a file tool named, or a staged command wrote: only these, and parent folders made for
    them, are the agent's. One that ends in a slash stands for all that is in it too. None means a command
    that wrote directly, whose changes cannot be told from a save that the user made while it ran.
    """

    before: str
    after: str
    paths: tuple[str, ...] | None
    out_of_reach: tuple[str, ...] = ()
    """Files and folders that the command could not write, so that what changed in them is the user's."""
    artifacts: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The fingerprint of each that it made or changed."""

    def covers(self, path: str) -> bool:
        """Whether it is one of the `paths` that stand for a whole tree, or lies in one."""
        return bool(self._trees) and not self._trees.isdisjoint((path, *parents(path)))

    @cached_property
    def _trees(self) -> set[str]:
        return {path[:-1] for path in self.paths or () if path.endswith("/")}
