"""The create_file tool."""

import json
import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from pydantic import BaseModel, ConfigDict, Json
from pydantic.json_schema import SkipJsonSchema

from apodex_cli.documents import kinds, operations
from apodex_cli.documents.blocks import WRITTEN, Unwritable
from apodex_cli.documents.lines import bare_lines
from apodex_cli.documents.text import Decoded, decode
from apodex_cli.tools.deliverable import prepared, present, save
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
    """The schema leaves out FrontierAgent's other forms, to save tokens. Apodex knows them."""

    model_config = ConfigDict(json_schema_extra={"required": ["path", "content"]})

    path: str
    content: str | None = None
    ops: SkipJsonSchema[list[Any] | str | None] = None
    rows: SkipJsonSchema[list[Any] | Json[list[Any]] | None] = None
    data: SkipJsonSchema[dict[str, Any] | list[Any] | Json[Any] | None] = None
    overwrite: SkipJsonSchema[bool] = False


async def _run(call: Creation, workspace: Workspace, char_budget: int) -> Observation:
    is_document = kinds.suffix(call.path) in WRITTEN
    path = await editable_path(workspace, call.path, refused=() if is_document else kinds.BINARY)
    given = call.model_dump(include={"content", "ops", "rows", "data"}, exclude_none=True)
    if len(given) != 1:
        raise ToolError("Give the file's content, and no ops, rows or data beside it.")
    if isinstance(ops := call.ops, str) and ops.startswith("@"):
        ops = (await open_text(workspace, ops[1:])).text
    try:
        steps = [("create", given)] if ops is None else operations.listed(ops)
        if is_document:
            return await _write_document(workspace, path, steps, overwrite=call.overwrite)
    except Unwritable as error:
        raise ToolError(str(error)) from None
    match steps:
        case [("create", {"content": str(content)})]:
            return await _write_text(workspace, path, content)
        case [("create", {"data": data})] if kinds.suffix(path) == ".json":
            return await _write_text(workspace, path, f"{json.dumps(data, indent=2, ensure_ascii=False)}\n")
    raise ToolError("Give this file's whole text as content.")


async def _write_document(
    workspace: Workspace, path: str, steps: Sequence[tuple[str, operations.Fields]], *, overwrite: bool
) -> Observation:
    made = workspace.seen.documents
    program = operations.read(steps, made.get(sha256(await present(workspace, path) or b"").digest()))
    names = [path] if program.pdf is None else [path, program.pdf or f"{path.rpartition('.')[0]}.pdf"]
    if any(kinds.suffix(name) != ".pdf" for name in names[1:]):
        raise ToolError("The name that export_pdf is given has to end in .pdf.")
    files = [
        await prepared(workspace, name, program.blocks, overwrite=overwrite or program.overwrite)
        for name in dict.fromkeys(names[1:] if {name for name, _ in steps} == {"export_pdf"} else names)
    ]
    made |= {sha256(each.data).digest(): program for each in files}
    remarks = [*dict.fromkeys(remark for file in files for remark in file.remarks)]
    if program.skipped:
        remarks.append(
            f"The look is fixed, so these did nothing: {', '.join(dict.fromkeys(program.skipped))}."
        )
    return Observation(" ".join([f"Wrote {await save(workspace, files)}.", *remarks]))


async def _write_text(workspace: Workspace, path: str, content: str) -> Observation:
    try:
        file = await open_text(workspace, path)
    except MissingFile:
        file = TextFile(await workspace.jail.resolve(path), None, Decoded(""))
    if file.text:
        _refuse_blind_overwrite(workspace, file, content)
    text = with_endings(file.text, 0, len(file.text), content) if file.text else content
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
    "create_file",
    "Write or replace a whole file. Markdown becomes docx, xlsx, pptx or pdf.",
    Effect.WRITES,
    Creation,
    _run,
)
