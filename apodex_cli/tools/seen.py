"""What the model has read of each file, so that it never overwrites what it has not seen."""

from dataclasses import dataclass, field

from apodex_cli.documents.operations import Program
from apodex_cli.tools.conventions import Conventions


@dataclass(frozen=True)
class Sight:
    data: bytes | None
    unread: frozenset[int] = frozenset()
    """Line numbers."""


@dataclass
class Seen:
    files: dict[str, Sight] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    """Those whose instructions it has been given, if they have any."""
    conventions: Conventions = field(default_factory=Conventions)
    documents: dict[bytes, Program] = field(default_factory=dict)
    """What each document that it wrote was made from, by the file's digest."""

    def record(self, path: str, data: bytes | None, lines: range, total: int) -> None:
        earlier = self.files.get(path)
        unread = earlier.unread if earlier and earlier.data == data else frozenset(range(1, total + 1))
        self.files[path] = Sight(data, unread.difference(lines))

    def wrote(self, path: str, before: bytes | None, after: bytes) -> None:
        """The model knows the new content whole if it knew the old content whole."""
        if before is None or self.files.get(path) == Sight(before):
            self.files[path] = Sight(after)

    def copy(self) -> "Seen":
        return Seen(dict(self.files), set(self.folders), self.conventions, self.documents)
