"""The query_tables tool."""

import base64
import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from apodex_cli.documents import kinds, markup
from apodex_cli.documents.blocks import (
    CHARTS,
    WRITTEN,
    Block,
    Chart,
    Heading,
    Paragraph,
    Unwritable,
    plain,
    runs,
)
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tables import views
from apodex_cli.tables.records import SAVED_AS, Export, Result, TableFile, filled, saved_table
from apodex_cli.tools.deliverable import Pending, prepared, present, save
from apodex_cli.tools.files import unified_diff
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.table_files import table_files, used_by
from apodex_cli.tools.tool import Effect, Observation, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace

_CHARS_PER_ROW, _MOST_NAMED = 10, 40
_DIFF_CHARS = 20_000
_NOT_TEXT = (".png", ".svg")
_TABLE = "{table}"


class Query(BaseModel):
    sql: str
    save_as: str | None = Field(None, description=f"A file for the result: {' '.join(SAVED_AS)}")
    template: str | None = Field(
        None,
        description="For a text file, each row's text with {column} in it. For a document, Markdown around "
        "{table}. Or a chart's title",
    )
    chart: str | None = Field(None, pattern=f"^({'|'.join(CHARTS)})$", description=", ".join(CHARTS))
    overwrite: SkipJsonSchema[bool] = False


async def _run(call: Query, workspace: Workspace, char_budget: int) -> Observation:
    suffix = kinds.suffix(call.save_as or "")
    if call.save_as and suffix not in SAVED_AS:
        raise ToolError(f"A result can be saved as {', '.join(SAVED_AS)}. For another kind, write a script.")
    files = await table_files(workspace, await project_files(workspace))
    used = used_by(call.sql, files)
    template = "" if suffix in WRITTEN else call.template or ""
    found = await workspace.tables.ask(
        used,
        [call.sql],
        seconds=workspace.command_timeout,
        most_rows=char_budget // _CHARS_PER_ROW,
        export=Export(suffix, template, call.chart or "") if call.save_as else None,
    )
    (result,) = found.results
    if result.error:
        names = ", ".join(f"{each.name} ({short_name(each.path)})" for each in files[:_MOST_NAMED])
        help_ = views.schema(found, call.sql, char_budget // 2) or f"The tables are: {names or 'none'}"
        return Observation(f"{result.error}\n{help_}", ok=False)
    lines = [views.rendered(result, char_budget), *views.remarks(result)]
    if call.save_as:
        sources = [
            each
            for each in used
            if any(
                t.source.startswith(short_name(each.path)) and t.name in result.tables for t in found.tables
            )
        ]
        lines.append(await _save(workspace, call.save_as, call, result, sources))
    return Observation("\n".join(lines))


async def _save(
    workspace: Workspace, name: str, call: Query, result: Result, sources: Sequence[TableFile]
) -> str:
    """The query goes beside the file, as its evidence."""

    async def pending(path: str, data: bytes) -> Pending:
        old = await present(workspace, path)
        return Pending(path, data, old, _diff(path, old, data))

    path = await workspace.jail.resolve(name)
    if any(each.path == path for each in sources):
        raise ToolError(f"The query reads {name}, which would be lost. Save the result under another name.")
    if kinds.suffix(name) not in WRITTEN:
        files = [await pending(path, base64.b64decode(result.saved))]
    else:
        try:
            files = [await prepared(workspace, name, _document(call, result), overwrite=call.overwrite)]
        except Unwritable as error:
            raise ToolError(str(error)) from None
    if workspace.may_write(f"{path}.sql"):
        files.append(await pending(f"{path}.sql", f"{call.sql.strip()}\n".encode()))
    return " ".join([f"Saved {await save(workspace, files)}.", *files[0].remarks])


def _document(call: Query, result: Result) -> list[Block]:
    """Values go in after the Markdown is read, so that none is taken for markup."""
    table = saved_table(result)
    if kinds.suffix(call.save_as or "") not in kinds.TABLES:
        # Only people read these, and total_sales is a name for programs.
        table.rows[0] = [_spelt_out(plain(each)) for each in table.rows[0]]
    figures: list[Block] = [table, *([Chart(table, call.chart)] if call.chart else [])]
    first = [*map(plain, table.rows[1])] if table.rows[1:] else [""] * len(result.columns)
    template = call.template or ""
    is_title = len(template.splitlines()) == 1 and not re.search(r"^#|[{\[]", template)
    blocks: list[Block] = []
    for block in [Heading(template)] if is_title else markup.parse(template):
        if isinstance(block, Paragraph) and plain(block.text).strip() == _TABLE:
            blocks, figures = [*blocks, *figures], []
        elif isinstance(block, Heading | Paragraph):
            text = (
                run if run.code else replace(run, text=filled(run.text, result.columns, first))
                for run in runs(block.text)
            )
            blocks.append(replace(block, text=tuple(text)))
        else:
            blocks.append(block)
    return [*blocks, *figures]


def _spelt_out(name: str) -> str:
    return name.replace("_", " ").capitalize() if re.fullmatch(r"[a-z][a-z\d_]+", name) else name


def _diff(path: str, old: bytes | None, new: bytes) -> str:
    before, after = (
        f"[{len(data):,} bytes]"
        if data and (path.endswith(_NOT_TEXT) or len(data) > _DIFF_CHARS)
        else data.decode(errors="replace")
        for data in (old or b"", new)
    )
    return unified_diff(short_name(path), before, after)


QUERY_TABLES = typed_tool(
    "query_tables",
    "Run one DuckDB query. Each CSV, TSV, XLSX, Parquet, JSONL or SQLite file is a table of its name. "
    "Tests are aggregates, NAME_p or NAME_statistic: shapiro, normaltest, ks_normal (x); pearson, spearman, "
    "chi2 (x, y); ttest, welch, mannwhitney, ks, anova, kruskal (x, group).",
    Effect.WRITES,
    Query,
    _run,
    advanced=("template", "chart"),
)
