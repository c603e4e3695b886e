"""The read_file tool."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel, Field

from apodex_cli.documents import kinds, views
from apodex_cli.documents.document import Document
from apodex_cli.documents.lines import bare_lines
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.files import TextFile, open_text
from apodex_cli.tools.seen import Sight
from apodex_cli.tools.spelling import as_stored
from apodex_cli.tools.tool import Effect, Observation, Tool, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import FileError, MissingFile

_PAGE_RANGE = re.compile(r"(\d{1,9})(-(\d{1,9})?)?")
_APPLIES_TO = {"pages": kinds.PAGED, "cell_range": kinds.WORKBOOKS}


class Read(BaseModel):
    path: str
    start_line: int | None = None
    end_line: int | None = None
    line_numbers: bool | None = None
    pages: str | None = Field(default=None, description='Like "1-5,12,40-"')
    cell_range: str | None = Field(default=None, description='Like "Sheet1!A3:D15"')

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
    for argument, suffixes in _APPLIES_TO.items():
        if getattr(call, argument) and kind not in suffixes:
            raise ToolError(
                f"{argument} is only for {' '.join(sorted(suffixes))}. Use start_line and end_line."
            )
    if kind in kinds.RENDERED | kinds.PICTURES:
        return await _read_document(call, workspace, char_budget)
    try:
        file = await open_text(workspace, call.path)
    except (FileError, ToolError):
        # A table can be too large to be text, and the parsers can name more causes.
        if kind in kinds.DELIMITED:
            return await _read_document(call, workspace, char_budget)
        raise
    if kind in kinds.DELIMITED and not call.ranged and _is_long(file, char_budget):
        # Without the parsers it is still text.
        with suppress(FileError):
            return await _read_document(call, workspace, char_budget)
    text = await page(workspace, file, char_budget, call.start, call.end_line, bool(call.line_numbers))
    return Observation(text, partial=workspace.seen.files.get(file.path) != Sight(file.data))


async def _read_document(call: Read, workspace: Workspace, char_budget: int) -> Observation:
    library = workspace.library
    if call.cell_range:
        view = _view(call, await library.cells(call.path, call.cell_range), char_budget)
    else:
        document = await library.open(call.path, ocr_seconds=0)
        # A line past the end may be on a page that is not read yet.
        is_beyond = call.start > len(document.lines) and document.unread
        if unread := document.unread if is_beyond else _view(call, document, char_budget).unread:
            document = await library.open(call.path, pages=unread)
        view = _view(call, document, char_budget)
    excerpt = next((argument for argument in _APPLIES_TO if getattr(call, argument)), None)
    note = f"\n[These line numbers hold only with the same {excerpt}.]" if excerpt and not view.whole else ""
    return Observation(view.text + note, partial=bool(excerpt) or not view.whole)


def _view(call: Read, document: Document, char_budget: int) -> views.View:
    name = short_name(call.path)
    if call.pages:
        document = document.only(_page_numbers(call.pages, document, name))
    if document.lines and call.start > len(document.lines):
        beyond = " that can be read. Use a script for the rest" if document.cut else ""
        so_far = " so far, since OCR has not read all of it. Try again" if document.unread else ""
        raise ToolError(f"{name} has only {len(document.lines)} lines{so_far or beyond}.")
    if call.ranged or document.unread:
        return views.page(name, document, char_budget, call.start, call.end_line, until_unread=True)
    return views.opening(name, document, char_budget)


def _page_numbers(pages: str, document: Document, name: str) -> set[int]:
    present, wanted = {section.page for section in document.sections}, set[int]()
    for part in filter(None, "".join(pages.split()).split(",")):
        if not (found := _PAGE_RANGE.fullmatch(part)):
            raise ToolError(f'pages must be like "1-5,12,40-", not {pages!r}.')
        first = int(found[1])
        last = int(found[3]) if found[3] else max(present, default=0) if found[2] else first
        wanted |= {page for page in present if first <= page <= last}
    if not wanted:
        raise ToolError(f"{name} has nothing on pages {pages}. It is a {document.summary}.")
    return wanted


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


_READ = typed_tool(
    "read_file",
    "Read a text file or a document, or a range of its lines.",
    Effect.READS,
    Read,
    read_file,
    advanced=("line_numbers", *_APPLIES_TO),
)


def read_tool(suffixes: Collection[str]) -> Tool:
    """It takes every argument, but spends prompt tokens only on those that apply to such files."""
    idle = [argument for argument, useful in _APPLIES_TO.items() if useful.isdisjoint(suffixes)]
    offered = {name: schema for name, schema in _READ.parameters["properties"].items() if name not in idle}
    return replace(_READ, parameters={**_READ.parameters, "properties": offered})


READ_FILE = read_tool(())
