"""The read_file tool."""

from contextlib import suppress

from pydantic import BaseModel

from apodex_cli.documents import kinds, views
from apodex_cli.documents.lines import bare_lines
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.files import TextFile, open_text
from apodex_cli.tools.seen import Sight
from apodex_cli.tools.spelling import as_stored
from apodex_cli.tools.tool import Effect, Observation, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import FileError, MissingFile


class Read(BaseModel):
    path: str
    start_line: int | None = None
    end_line: int | None = None
    line_numbers: bool | None = None

    @property
    def ranged(self) -> bool:
        return self.start_line is not None or self.end_line is not None

    @property
    def start(self) -> int:
        return max(self.start_line or 1, 1)


async def read_file(call: Read, workspace: Workspace, char_budget: int) -> Observation:
    try:
        return await _read(call, workspace, char_budget)
    except MissingFile:
        if (stored := await as_stored(workspace, call.path, among_inputs=True)) == call.path:
            raise
        return await _read(call.model_copy(update={"path": stored}), workspace, char_budget)


async def _read(call: Read, workspace: Workspace, char_budget: int) -> Observation:
    kind = kinds.suffix(call.path)
    if kind in kinds.RENDERED:
        return await _read_document(call, workspace, char_budget)
    try:
        file = await open_text(workspace, call.path)
    except (FileError, ToolError):
        # A table can be too large to be text, and the parsers can name more causes.
        if kind in kinds.DELIMITED or kind in kinds.FOREIGN:
            return await _read_document(call, workspace, char_budget)
        raise
    if kind in kinds.DELIMITED and not call.ranged and _is_long(file, char_budget):
        # Without the parsers it is still text.
        with suppress(FileError):
            return await _read_document(call, workspace, char_budget)
    text = await page(workspace, file, char_budget, call.start, call.end_line, bool(call.line_numbers))
    return Observation(text, partial=workspace.seen.files.get(file.path) != Sight(file.data))


async def _read_document(call: Read, workspace: Workspace, char_budget: int) -> Observation:
    document, name = await workspace.library.open(call.path), short_name(call.path)
    if document.lines and call.start > len(document.lines):
        beyond = " that can be read. Use a script for the rest" if document.cut else ""
        raise ToolError(f"{name} has only {len(document.lines)} lines{beyond}.")
    if call.ranged:
        view = views.page(name, document, char_budget, call.start, call.end_line)
    else:
        view = views.opening(name, document, char_budget)
    return Observation(view.text, partial=not view.whole)


def _is_long(file: TextFile, char_budget: int) -> bool:
    return len(file.text) > char_budget or len(bare_lines(file.text)) > views.page_lines(char_budget)


async def page(
    workspace: Workspace,
    file: TextFile,
    char_budget: int,
    start: int = 1,
    end: int | None = None,
    numbered: bool = False,
) -> str:
    """Lines carry numbers only on request: those cost tokens, and small models copy them into edits."""
    lines = bare_lines(file.text)
    if not lines:
        workspace.seen.record(file.path, file.data, range(0), 0)
        return f"[{file.name} is empty]"
    if start > len(lines):
        raise ToolError(f"{file.name} has only {len(lines)} lines.")
    wanted = lines[start - 1 : end if end and end >= start else start - 1 + views.page_lines(char_budget)]
    if numbered:
        wanted = [f"{number}\t{line}" for number, line in enumerate(wanted, start)]
    if not (shown := views.fitting(wanted, char_budget)):
        line, width = wanted[0], max(char_budget // 8, 1)
        rest = "\n".join(line[at : at + width] for at in range(char_budget, len(line), width))
        where = f". The rest is in {path}, wrapped" if rest and (path := await workspace.spill(rest)) else ""
        size = len(lines[start - 1])
        return f"{line[:char_budget]}\n[line {start} of {len(lines)} is cut: it has {size} characters{where}]"
    end = start + len(shown) - 1
    workspace.seen.record(file.path, file.data, range(start, end + 1), len(lines))
    if len(shown) < len(lines):
        more = f" For more, use start_line={end + 1}." if end < len(lines) else ""
        shown.append(f"[lines {start}-{end} of {len(lines)}.{more}]")
    if file.caveat:
        shown.append(f"[{file.caveat}, so other characters than ASCII may be shown wrongly.]")
    return "\n".join(shown)


READ_FILE = typed_tool(
    "read_file",
    "Read a text file or a document, or a range of its lines.",
    Effect.READS,
    Read,
    read_file,
    advanced=("line_numbers",),
)
