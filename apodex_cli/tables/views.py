"""Schemas and results as text."""

import re

from apodex_cli.documents.document import counted, one_line
from apodex_cli.documents.views import fitting
from apodex_cli.tables.markdown import markdown
from apodex_cli.tables.records import Column, Findings, Result, Table

_WIDEST_CELL = 200
_LINE_CHARS, _FEWEST_COLUMNS = 60, 8


def schema(findings: Findings, request: str, char_budget: int) -> str:
    """Of a wide table, the columns most like the request are described, and the others named."""
    merged = {name for table in findings.tables for name in table.members}
    tables = [table for table in findings.tables if table.name not in merged]
    most = max(char_budget // max(len(tables), 1) // _LINE_CHARS, _FEWEST_COLUMNS)
    shown = fitting((_statement(table, request, most) for table in tables), 2 * char_budget)
    if rest := tables[len(shown) :]:
        shown.append(f"-- Also: {', '.join(fitting((table.name for table in rest), char_budget // 4))}")
    return "\n".join([*shown, *(f"-- {one_line(line)}" for line in findings.unreadable)])


def _statement(table: Table, request: str, most: int) -> str:
    said = set(_parts(request))

    def likeness(column: Column) -> float:
        parts = _parts(f"{column.heading} {column.name}")
        return len(said.intersection(parts)) / max(len(set(parts)), 1)

    described = sorted(table.columns, key=likeness, reverse=True)[:most]
    lines = [f"  {each.name} {each.type},{_remark(each)}" for each in table.columns if each in described]
    if others := [each.name for each in table.columns if each not in described]:
        lines.append(f"  -- {len(others)} more: {', '.join(fitting(others, most * _LINE_CHARS // 4))}")
    facts = ". ".join([f"{table.source}, {counted(table.rows, 'row')}", *table.notes, *table.doubts])
    return "\n".join([f"CREATE TABLE {table.name} ( -- {one_line(facts)}", *lines, ");"])


def _parts(text: str) -> list[str]:
    return [part.lower()[:5] for part in re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+", text)]


def _remark(column: Column) -> str:
    is_text = column.type == "VARCHAR"
    values = ", ".join("'" + each.replace("'", "''") + "'" if is_text else each for each in column.examples)
    facts = [
        f'"{column.heading}"' if _parts(column.heading) != _parts(column.name) and column.heading else "",
        values and f"{'one of' if column.is_listed else 'like'} {values}{', NULL' * column.has_gaps}",
        column.note,
        column.doubt,
    ]
    return f" -- {one_line('; '.join(filter(None, facts)))}" if any(facts) else ""


def rendered(result: Result, char_budget: int) -> str:
    """One row is a line for each value, and more are a table."""
    if result.count == 1:
        pairs = zip(result.columns, result.rows[0], strict=True)
        lines = [f"{name}: {'NULL' if cell is None else cell}" for name, cell in pairs]
        if len(shown := fitting(lines, char_budget)) == len(lines):
            return "\n".join(shown)
    head, rule, *rows = markdown(result.columns, result.rows, _WIDEST_CELL)
    shown = fitting(rows, char_budget - len(head))
    ending = [] if len(shown) == result.count > 0 else [f"[{len(shown)} of {counted(result.count, 'row')}]"]
    return "\n".join([head[:char_budget], rule[:char_budget], *shown, *ending])


def remarks(result: Result) -> list[str]:
    return [*(f"Note: {each}." for each in result.notes), *(f"Ambiguous: {each}." for each in result.doubts)]
