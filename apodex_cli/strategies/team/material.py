"""The files that a request is about, and whether one window could hold them."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import PurePosixPath

from apodex_cli.agent.briefing.orientation import Survey
from apodex_cli.code.languages import is_code
from apodex_cli.code.roles import is_test_file
from apodex_cli.documents import kinds
from apodex_cli.documents.document import Document
from apodex_cli.session.jail_paths import full_path
from apodex_cli.tools.workspace import Workspace

MOST_FILES = 200
CHARS_PER_TOKEN = 3.5
_PARSING_SECONDS, _OCR_SECONDS = 120, 3600
_PLAIN_NAME = re.compile(r"[\w.-]+")


def named_in(request: str, files: Sequence[str]) -> list[str]:
    """The inputs, and the files whose own name or folder's name is in the request.

    A path such as src/shop/ names one folder, and not all of src/.
    """
    known = {part for name in files for part in PurePosixPath(name).parts}
    # A name with a space or a bracket can be told from the words around it only by being known.
    unusual = [part for part in known if part != "/" and part in request and not _PLAIN_NAME.fullmatch(part)]
    whole = "".join(rf"{re.escape(part)}(?!\w)|" for part in sorted(unusual, key=len, reverse=True))
    written = re.findall(rf"(?:{whole}[\w.-]+)(?:/(?!\*\*)(?:{whole}[\w.*-]+))*", request)
    spelt = (path.rstrip(".").split("/") for path in written)
    # What comes before the first known name, such as ./, leads to the project.
    paths = {"/".join(dropwhile(lambda part: part not in known, parts)).rstrip("/") for parts in spelt} - {""}
    globs = "|".join(re.escape(path).replace(r"\*", "[^/]*") for path in paths)
    meant = re.compile(f"^/inputs/|(?:^|/)(?:{globs})(?:/|$)")
    return [name for name in files if meant.search(name) and not is_test_file(name)]


def readable(request: str, project: Survey) -> list[str]:
    """Documents and code. Tables are left out, since a query reads them at any size."""
    return [
        name
        for name in named_in(request, [*project.files, *project.inputs])
        if is_code(name) or kinds.suffix(name) in kinds.SEARCHED - kinds.TABLES - kinds.PICTURES
    ]


async def documents(names: Sequence[str], workspace: Workspace) -> dict[str, Document | str]:
    """By their paths in the jail, each with its text or with why it has none."""
    entries = await workspace.library.entries([*map(full_path, names)])
    parsed = await workspace.library.parsed(entries, _PARSING_SECONDS, _OCR_SECONDS)
    return {each.path: parsed.get(each.path, "was not read in time.") for each in entries}


def tokens_in(document: Document | str) -> int:
    """An estimate, which needs no tokenizer."""
    return 0 if isinstance(document, str) else round(sum(map(len, document.lines)) / CHARS_PER_TOKEN)


async def exceeds_window(request: str, project: Survey, workspace: Workspace, window: int) -> bool:
    """By the sizes of the plain files among them, so that nothing has to be parsed."""
    plain = [name for name in readable(request, project) if kinds.suffix(name) not in kinds.RENDERED]
    entries = await workspace.library.entries([*map(full_path, plain[:MOST_FILES])])
    return len(entries) > 1 and sum(each.size for each in entries) > window * CHARS_PER_TOKEN
