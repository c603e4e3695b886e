"""Finds the file that a path means. A name can be stored with accents that no keyboard or model types."""

import unicodedata
from collections.abc import Collection

from apodex_cli.documents import kinds
from apodex_cli.documents.blocks import WRITTEN
from apodex_cli.session.jail_paths import full_path
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.shelf import input_files
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace


async def as_stored(workspace: Workspace, path: str, *, among_inputs: bool = False) -> str:
    """The path itself, unless it is missing and exactly one file's path looks the same."""
    files = [
        *(f"/workspace/{name}" for name in await project_files(workspace)),
        *await input_files(workspace),
    ]
    for root in ("/workspace", "/inputs") if among_inputs else ("/workspace",):
        wanted = full_path(path, root)
        alike = [file for file in files if _look(file) == _look(wanted)]
        if len(alike) == 1 and (root, alike[0]) != ("/workspace", wanted):
            return alike[0]
        if alike:
            break
    return path


async def editable_path(workspace: Workspace, path: str, refused: Collection[str]) -> str:
    """What read_file shows of a document is not what the file holds, so those suffixes are `refused`."""
    if (kind := kinds.suffix(path)) in refused:
        anew = " Or write all of it anew, from Markdown, with create_file." * (kind in WRITTEN)
        raise ToolError(f"A {kind} file is not plain text. Write a script that saves it, and run that.{anew}")
    return path if path.isascii() else await as_stored(workspace, path)


def _look(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\u00a0", " ").replace("\u202f", " ")
