"""The read_file tool."""

from contextlib import suppress

from apodex_cli.documents import kinds, views
from apodex_cli.documents.lines import bare_lines
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.files import TextFile, open_text
from apodex_cli.tools.seen import Sight
from apodex_cli.tools.spelling import as_stored
from apodex_cli.tools.tool import Observation, Tool, ToolError
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import FileError, MissingFile


class ReadFile(Tool):
    name = "read_file"
    description = "Read a text file or a document, or a range of its lines."

    path: str
    start_line: int | None = None
    end_line: int | None = None

    async def run(self, workspace: Workspace, char_budget: int) -> Observation:
        try:
            return await self._read(workspace, self.path, char_budget)
        except MissingFile:
            if (stored := await as_stored(workspace, self.path, among_inputs=True)) == self.path:
                raise
            return await self._read(workspace, stored, char_budget)

    async def _read(self, workspace: Workspace, path: str, char_budget: int) -> Observation:
        kind = kinds.suffix(path)
        if kind in kinds.RENDERED:
            return await self._read_document(workspace, path, char_budget)
        try:
            file = await open_text(workspace, path)
        except (FileError, ToolError):
            # A table can be too large to be text, and the parsers can name more causes.
            if kind in kinds.DELIMITED or kind in kinds.FOREIGN:
                return await self._read_document(workspace, path, char_budget)
            raise
        if kind in kinds.DELIMITED and not self._ranged and _is_long(file, char_budget):
            # Without the parsers it is still text.
            with suppress(FileError):
                return await self._read_document(workspace, path, char_budget)
        text = page(workspace, file, char_budget, max(self.start_line or 1, 1), self.end_line)
        return Observation(text, partial=workspace.seen.files.get(file.path) != Sight(file.data))

    async def _read_document(self, workspace: Workspace, path: str, char_budget: int) -> Observation:
        document, name = await workspace.library.open(path), short_name(path)
        start = max(self.start_line or 1, 1)
        if document.lines and start > len(document.lines):
            beyond = " that can be read. Use a script for the rest" if document.cut else ""
            raise ToolError(f"{name} has only {len(document.lines)} lines{beyond}.")
        if self._ranged:
            view = views.page(name, document, char_budget, start, self.end_line)
        else:
            view = views.opening(name, document, char_budget)
        return Observation(view.text, partial=not view.whole)

    @property
    def _ranged(self) -> bool:
        return self.start_line is not None or self.end_line is not None


def _is_long(file: TextFile, char_budget: int) -> bool:
    return len(file.text) > char_budget or len(bare_lines(file.text)) > views.PAGE_LINES


def page(
    workspace: Workspace, file: TextFile, char_budget: int, start: int = 1, end: int | None = None
) -> str:
    """Lines carry no numbers, which cost tokens and which small models copy into their edits."""
    lines = bare_lines(file.text)
    if not lines:
        workspace.seen.record(file.path, file.data, range(0), 0)
        return f"[{file.name} is empty]"
    if start > len(lines):
        raise ToolError(f"{file.name} has only {len(lines)} lines.")
    shown = views.fitting(
        lines[start - 1 : end if end and end >= start else start - 1 + views.PAGE_LINES], char_budget
    )
    if not shown:
        line = lines[start - 1]
        return f"{line[:char_budget]}\n[line {start} of {len(lines)} is cut: it has {len(line)} characters]"
    end = start + len(shown) - 1
    workspace.seen.record(file.path, file.data, range(start, end + 1), len(lines))
    if len(shown) < len(lines):
        more = f" For more, use start_line={end + 1}." if end < len(lines) else ""
        shown.append(f"[lines {start}-{end} of {len(lines)}.{more}]")
    return "\n".join(shown)
