"""The read_file tool."""

from contextlib import suppress

from apodex_cli.documents import kinds, views
from apodex_cli.jail_paths import short_name
from apodex_cli.tools.files import TextFile, bare_lines, open_text
from apodex_cli.tools.seen import Sight
from apodex_cli.tools.spelling import as_stored
from apodex_cli.tools.tool import Observation, Tool, ToolError
from apodex_cli.tools.workbench import Workbench
from sandbox.errors import FileError, MissingFile


class ReadFile(Tool):
    name = "read_file"
    description = "Read a text file or a document, or a range of its lines."

    path: str
    start_line: int | None = None
    end_line: int | None = None

    async def run(self, bench: Workbench, room: int) -> Observation:
        try:
            return await self._read(bench, self.path, room)
        except MissingFile:
            if (stored := await as_stored(bench, self.path, among_inputs=True)) == self.path:
                raise
            return await self._read(bench, stored, room)

    async def _read(self, bench: Workbench, path: str, room: int) -> Observation:
        kind = kinds.suffix(path)
        if kind in kinds.RENDERED:
            return await self._read_document(bench, path, room)
        try:
            file = await open_text(bench, path)
        except (FileError, ToolError):
            # A table can be too large to be text, and the parsers can name more causes.
            if kind in kinds.DELIMITED or kind in kinds.FOREIGN:
                return await self._read_document(bench, path, room)
            raise
        if kind in kinds.DELIMITED and not self._ranged and _is_long(file, room):
            # Without the parsers it is still text.
            with suppress(FileError):
                return await self._read_document(bench, path, room)
        text = page(bench, file, room, max(self.start_line or 1, 1), self.end_line)
        return Observation(text, partial=bench.seen.files.get(file.path) != Sight(file.data))

    async def _read_document(self, bench: Workbench, path: str, room: int) -> Observation:
        document, name = await bench.library.open(path), short_name(path)
        start = max(self.start_line or 1, 1)
        if document.lines and start > len(document.lines):
            beyond = " that can be read. Use a script for the rest" if document.cut else ""
            raise ToolError(f"{name} has only {len(document.lines)} lines{beyond}.")
        if self._ranged:
            view = views.page(name, document, room, start, self.end_line)
        else:
            view = views.opening(name, document, room)
        return Observation(view.text, partial=not view.whole)

    @property
    def _ranged(self) -> bool:
        return self.start_line is not None or self.end_line is not None


def _is_long(file: TextFile, room: int) -> bool:
    return len(file.text) > room or len(bare_lines(file.text)) > views.PAGE_LINES


def page(bench: Workbench, file: TextFile, room: int, start: int = 1, end: int | None = None) -> str:
    """Lines carry no numbers, which cost tokens and which small models copy into their edits."""
    lines = bare_lines(file.text)
    if not lines:
        bench.seen.record(file.path, file.data, range(0), 0)
        return f"[{file.name} is empty]"
    if start > len(lines):
        raise ToolError(f"{file.name} has only {len(lines)} lines.")
    shown = views.fitting(
        lines[start - 1 : end if end and end >= start else start - 1 + views.PAGE_LINES], room
    )
    if not shown:
        line = lines[start - 1]
        return f"{line[:room]}\n[line {start} of {len(lines)} is cut: it has {len(line)} characters]"
    end = start + len(shown) - 1
    bench.seen.record(file.path, file.data, range(start, end + 1), len(lines))
    if len(shown) < len(lines):
        more = f" For more, use start_line={end + 1}." if end < len(lines) else ""
        shown.append(f"[lines {start}-{end} of {len(lines)}.{more}]")
    return "\n".join(shown)
