"""What a snapshot knows about one path, and how that is spelled in a git tree.

A file with mode 644 or 755 is an ordinary tree entry. Anything else carries a note after a comma:
`key,file-600`, `latest,link`, `src/,folder-755`, `node_modules,dependencies`. With the notes in the tree,
one `git diff-tree` shows every difference, at a cost that follows the change and not the workspace.
"""

import hashlib
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

Kind = Literal[
    "file",
    "link",
    "folder",
    "repository",
    "dependencies",
    "oversized",
    "bulk",
    "unreadable",
    "build",
    "special",
]
CAPTURED: frozenset[Kind] = frozenset({"file", "link", "folder"})
FROZEN: frozenset[Kind] = frozenset({"repository", "dependencies", "oversized", "bulk", "unreadable"})
TOO_LARGE: frozenset[Kind] = frozenset({"dependencies", "oversized", "bulk"})


def blob_id(content: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


EMPTY_BLOB = blob_id(b"")


class TreeEntry(NamedTuple):
    kind: Kind
    mode: int = 0
    blob: str = EMPTY_BLOB


class Edit(NamedTuple):
    """One path before and after; None where nothing is there."""

    old: TreeEntry | None
    new: TreeEntry | None


class TreeItem(NamedTuple):
    name: str
    mode: str
    blob: str


def is_folder(entry: TreeEntry | None) -> bool:
    return entry is not None and entry.kind == "folder"


def is_uncaptured(entry: TreeEntry | None) -> bool:
    return entry is not None and entry.kind not in CAPTURED


def parents(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, ending with its root."""
    while path := path.rpartition("/")[0]:
        yield path


def to_tree(path: str, entry: TreeEntry) -> TreeItem:
    name = path[1:].replace("%", "%25").replace(",", "%2C")
    if entry.kind == "file" and entry.mode in (0o644, 0o755):
        return TreeItem(name, f"100{entry.mode:o}", entry.blob)
    if entry.kind == "folder":
        name += "/"
    note = f"{entry.kind}-{entry.mode:o}" if entry.kind in ("file", "folder") else entry.kind
    return TreeItem(f"{name},{note}", "100644", entry.blob)


def from_tree(item: TreeItem) -> tuple[str, TreeEntry]:
    name, _, note = item.name.partition(",")
    kind, _, mode = (note or f"file-{item.mode[3:]}").partition("-")
    path = "/" + name.removesuffix("/").replace("%2C", ",").replace("%25", "%")
    return path, TreeEntry(cast(Kind, kind), int(mode or "0", 8), item.blob)
