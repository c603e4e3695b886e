"""The create_file tool."""

import re

from pydantic import BaseModel

from apodex_cli.documents import kinds
from apodex_cli.documents.lines import bare_lines
from apodex_cli.documents.text import Decoded, decode
from apodex_cli.tools.files import TextFile, open_text, save_text, stale, syntax_warning
from apodex_cli.tools.spelling import editable_path
from apodex_cli.tools.splice import with_endings
from apodex_cli.tools.tool import Effect, Observation, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import MissingFile

# A comment or an ellipsis that stands in for content which the model did not write out.
_ELISION = re.compile(
    r"(?:#|//|/\*|<!--|--|;|\.\.\.|…|\[|\()[^\w\n]*(?:the |all |keep )*"
    r"(?:(?:rest|remainder|remaining|other|existing|previous|original|everything)\b.*"
    r"(?:unchanged|same|as before|as is|omitted|\.\.\.|…)"
    r"|rest of (?:the )?(?:code|file|class|function)\b|unchanged\b\W*$)",
    re.IGNORECASE,
)
_LONGEST_ELISION = 300


class Creation(BaseModel):
    path: str
    content: str


async def _run(call: Creation, workspace: Workspace, char_budget: int) -> Observation:
    path = await editable_path(workspace, call.path, refused=kinds.BINARY)
    try:
        file = await open_text(workspace, path)
    except MissingFile:
        file = TextFile(await workspace.jail.resolve(path), None, Decoded(""))
    if file.text:
        _refuse_blind_overwrite(workspace, file, call.content)
    text = with_endings(file.text, 0, len(file.text), call.content) if file.text else call.content
    workspace.seen.wrote(file.path, None, await save_text(workspace, file, text))
    warning = syntax_warning(file, text)
    return Observation(f"Wrote {file.name}.{warning}", ok=not warning)


def _refuse_blind_overwrite(workspace: Workspace, file: TextFile, content: str) -> None:
    sight = workspace.seen.files.get(file.path)
    if not sight or sight.unread:
        raise ToolError(
            f"{file.name} exists, and you have not read all of it. Read it, or edit a part of it."
        )
    if sight.data != file.data:
        earlier = decode(sight.data or b"") or Decoded("")
        raise stale(file, earlier.text)
    for line in bare_lines(content):
        if _ELISION.match(elision := line.strip()[:_LONGEST_ELISION]) and elision not in file.text:
            raise ToolError(
                f"The line {elision!r} stands in for content, which would be lost. "
                "Write the file in full, or edit a part of it."
            )


CREATE_FILE = typed_tool(
    "create_file", "Write a whole file, replacing it if it exists.", Effect.WRITES, Creation, _run
)
