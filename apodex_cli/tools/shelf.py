"""Which documents a workspace has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import PurePosixPath

from apodex_cli.documents import kinds
from apodex_cli.documents.library import DocumentFile
from apodex_cli.tools.workspace import Workspace

_INPUTS = (
    r"find /inputs -mindepth 1 \( -path '/inputs/*/.*' -o -name node_modules \) -prune"
    r" -o -xtype f -print0 2>/dev/null | head -c 4194304"
)
_PAPERWORK = ("README", "AGENTS", "CLAUDE", "LICENSE", "CHANGELOG", "REQUIREMENTS")
_SKILL = re.compile(r"(?:^|/)\.(?:agents|claude)/skills/")
"""A skill's files are read on demand, and never previewed."""
_SHORT_TEXT = 6000
"""Less text than this is read sooner than it is searched."""


@dataclass(frozen=True)
class Shelf:
    inputs: list[str]
    """Every file under /inputs, whether or not it is a document."""
    entries: list[DocumentFile]
    """The documents, inputs first."""
    material: list[DocumentFile]
    """What the user has come about: the inputs, and a workspace that holds little but documents."""
    pictures: list[str]
    """Inputs first. Only a search or a read starts OCR on one."""
    has_album: bool
    """Whether several pictures are the inputs, or most of the workspace."""

    @property
    def suffixes(self) -> set[str]:
        return {kinds.suffix(path) for path in (*(entry.path for entry in self.entries), *self.pictures)}

    @property
    def worth_searching(self) -> bool:
        text = sum(entry.size for entry in self.material if kinds.suffix(entry.path) in kinds.PROSE)
        return text > _SHORT_TEXT or self.has_album or not kinds.RENDERED.isdisjoint(self.suffixes)


async def shelf(workspace: Workspace, project: Sequence[str]) -> Shelf:
    """`project` is the workspace's files."""
    inputs, own = await input_files(workspace), _documents([*filterfalse(_SKILL.search, project)])
    entries = await workspace.library.entries([*_documents(inputs), *(f"/workspace/{name}" for name in own)])
    visible = [name for name in project if not name.startswith(".")]
    # A young project can be a README and little else.
    archive = len(own) > 0.8 * len(visible) and any(not _is_paperwork(name) for name in own)
    material = [entry for entry in entries if archive or entry.path.startswith("/inputs/")]
    given, kept = ([each for each in paths if kinds.is_picture(each)] for paths in (inputs, visible))
    has_album = len(given) > 1 or (len(kept) > 1 and len(kept) + len(own) > 0.8 * len(visible))
    return Shelf(inputs, entries, material, [*given, *(f"/workspace/{name}" for name in kept)], has_album)


async def input_files(workspace: Workspace) -> list[str]:
    return sorted(await workspace.records(_INPUTS))


def _documents(paths: Sequence[str]) -> list[str]:
    # Office keeps a lock file named ~$ beside a document that is open.
    return [path for path in paths if kinds.suffix(path) in kinds.SEARCHED and "/~$" not in f"/{path}"]


def _is_paperwork(name: str) -> bool:
    return PurePosixPath(name).stem.upper() in _PAPERWORK
