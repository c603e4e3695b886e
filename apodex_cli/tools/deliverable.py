"""Saves blocks as an Office file or a PDF, for create_file and query_tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from apodex_cli.documents import kinds, markup, writer
from apodex_cli.documents.block_text import as_text
from apodex_cli.documents.blocks import Block, Chart, Picture, Table, Unwritable
from apodex_cli.session import history
from apodex_cli.session.jail_paths import full_path, short_name
from apodex_cli.tables.records import Export, saved_table
from apodex_cli.tools.files import LARGEST_FILE, unified_diff
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.spelling import as_stored
from apodex_cli.tools.table_files import table_files, together
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import MissingFile
from sandbox.secrets.jail import WITHHELD

_MOST_PICTURE_BYTES, _MOST_CELLS = 32 << 20, 20_000
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Pending:
    """A file that is made, and not yet approved."""

    path: str
    data: bytes
    old: bytes | None
    diff: str
    remarks: Sequence[str] = ()


async def present(workspace: Workspace, path: str) -> bytes | None:
    try:
        return (await workspace.jail.read(path, limit=16 * LARGEST_FILE)).data
    except MissingFile:
        return None


async def save(workspace: Workspace, files: Sequence[Pending]) -> str:
    """Returns their names."""
    with workspace.approving_as_one("\n".join(each.diff for each in files)):
        for each in files:
            await workspace.write(each.path, each.data, expected=each.old, diff=each.diff)
    return " and ".join(short_name(each.path) for each in files)


async def prepared(workspace: Workspace, name: str, blocks: Sequence[Block], *, overwrite: bool) -> Pending:
    path, suffix = await workspace.jail.resolve(name), kinds.suffix(name)
    old = await present(workspace, path)
    is_users = bool(old and not _is_own(workspace, path, old))
    if is_users and not overwrite:
        raise ToolError(
            f"{short_name(path)} exists, and all of its content and formatting would be lost. Use another "
            "name, or edit it with a script. If the user wants it replaced, pass overwrite=true or remove it."
        )
    blocks, remarks = await _loaded(workspace, blocks, path.rpartition("/")[0])
    blocks = markup.with_charts(blocks)
    if not blocks:
        raise Unwritable("The file would be empty. Give Markdown as content.")
    cells = sum(len(each.rows) * len(each.rows[0]) for each in blocks if isinstance(each, Table))
    if cells > _MOST_CELLS and suffix != ".xlsx":
        raise Unwritable(f"The tables have over {_MOST_CELLS:,} cells. Sum them up, or use .xlsx.")
    shown = workspace.jail.mask(as_text(blocks))
    if found := _CONTROL.search(shown):
        raise Unwritable(f"A document cannot hold the control character {found[0]!a}.")
    data, noted = await writer.render(workspace.tables.jail, suffix, blocks)
    lost = "all of its content and formatting" if is_users else "the earlier version"
    diff = unified_diff(short_name(path), f"[{len(old):,} bytes: {lost}]" if old else "", shown)
    return Pending(path, data, old, diff, [*remarks, *noted, *_hint(blocks)])


def _hint(blocks: Sequence[Block]) -> list[str]:
    """Said here, it costs the first request no token."""
    has_figures = any(isinstance(each, Table) and each.has_figures for each in blocks)
    is_shown = any(isinstance(each, Chart | Picture) for each in blocks)
    hint = "If a chart is wanted, put ![title](chart:bar), or line, pie or scatter, under its table."
    return [hint] if has_figures and not is_shown else []


def _is_own(workspace: Workspace, path: str, data: bytes) -> bool:
    """Whether this session made it, or wrote it whole, and nobody has changed it since."""
    ledger = workspace.ledger
    steps = history.steps(ledger.log.events)
    latest = next(
        (step for step in reversed(steps) if any(c.path == path for c in ledger.changes([step]))), None
    )
    if latest and sha256(data).digest() in workspace.seen.documents:
        # An undo, a sync or a viewer may have touched it, and these are still the bytes that it wrote.
        return True
    is_new = any(each.path == path and each.kind == "added" for each in ledger.changes(steps))
    return ledger.rewrote(path) and (is_new or bool(latest and latest.kind == "edit"))


async def _loaded(
    workspace: Workspace, blocks: Sequence[Block], folder: str
) -> tuple[list[Block], list[str]]:
    """Files are read through the model's own jail, which shows none that is hidden."""
    loaded: list[Block] = []
    remarks: list[str] = []
    room = _MOST_PICTURE_BYTES
    for block in blocks:
        if isinstance(block, Picture) and not block.path.startswith(markup.CHART):
            if re.match(r"\w+:|//", block.path):
                raise Unwritable(f"{block.path[:100]} is not fetched. Use a picture in the workspace.")
            path = await _found(workspace, block.path, folder)
            workspace.jail.secrets.refresh()
            if workspace.jail.is_secret(path):
                raise ToolError(f"{block.path} {WITHHELD}")
            if kinds.suffix(path) in kinds.TABLES:
                block = await _table(workspace, path, remarks)
            else:
                block = replace(block, data=(await workspace.jail.read(path, limit=_MOST_PICTURE_BYTES)).data)
                if (room := room - len(block.data)) < 0:
                    raise Unwritable(f"The pictures have over {_MOST_PICTURE_BYTES >> 20} MiB together.")
        loaded.append(block)
    return loaded, remarks


async def _found(workspace: Workspace, name: str, folder: str) -> str:
    """Beside the document, or else from the workspace."""
    if await workspace.existing([beside := full_path(name, folder)]):
        return await workspace.jail.resolve(beside)
    return await workspace.jail.resolve(await as_stored(workspace, name, among_inputs=True))


async def _table(workspace: Workspace, path: str, remarks: list[str]) -> Table:
    files = await table_files(workspace, await project_files(workspace))
    if not (used := together([each for each in files if each.path == path], files)):
        raise ToolError(f"{short_name(path)} is not among the tables.")
    found = await workspace.tables.ask(
        used, [f'FROM "{used[0].name}"'], seconds=workspace.command_timeout, export=Export(".xlsx")
    )
    if (result := found.results[0]).error:
        raise ToolError(" ".join(found.unreadable) or f"{short_name(path)} is not one table. {result.error}")
    remarks += [f"{each}." for each in (*result.notes, *result.doubts)]
    return saved_table(result)
