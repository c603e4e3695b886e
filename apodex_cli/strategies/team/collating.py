"""Puts the workers' rows into one table, and has the request answered by a query of it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from apodex_cli.agent.prompting import prompt
from apodex_cli.session.records import Card
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.job import Job, Redirected
from apodex_cli.strategies.guided.tabulating import tabulate
from apodex_cli.tables.records import TableFile
from apodex_cli.tools.create import CREATE_FILE
from apodex_cli.tools.table_files import table_files, together

_SOURCE = "source_file"


async def collate(job: Job, cards: Sequence[Card]) -> str | None:
    """The table is JSON Lines, where a version such as 3.10 stays what it is."""
    blocked = [card.reason for card in cards if card.state == "blocked"]
    rows = [row for card in cards if card.report for row in card.report.rows]
    if not (rows and cards[0].sought):
        raise Unverified(blocked[0] if blocked else "The workers found nothing of what was asked for.")
    names = [*cards[0].sought.columns, _SOURCE]
    columns = [_typed(values) for values in zip(*((*row.values, row.source) for row in rows), strict=True)]
    records = (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))
    content = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)
    job, answer, table = replace(job, earlier=prompt("gathered")), None, None
    while True:
        try:
            table = table or await _saved(job, content)
            answer = await tabulate(job, table)
            break
        except Redirected as said:
            job = job.redirected(str(said))
    if blocked:
        raise Unverified(f"Rows are missing. {blocked[0]}", answer or "")
    return answer


async def _saved(job: Job, content: str) -> list[TableFile]:
    path = await _unused_path(job)
    await job.act([(CREATE_FILE.name, {"path": path, "content": content})])
    files = await table_files(job.agent.workspace)
    if not (table := [each for each in files if each.path == path]):
        raise Unverified(f"The workers' rows could not be saved as {path}.")
    return together(table, files)


def _typed(values: Sequence[str]) -> Sequence[object]:
    """Numbers, where every value would be written the same again."""
    with suppress(ValueError):
        numbers = [json.loads(value) if value else None for value in values]
        pairs = [(number, value) for number, value in zip(numbers, values, strict=True) if value]
        if all(type(number) in (int, float) and repr(number) == value for number, value in pairs):
            return numbers
    return [value or None for value in values]


async def _unused_path(job: Job) -> str:
    paths = (f"/outputs/findings{f'_{number}' * (number > 1)}.jsonl" for number in count(1))
    while await job.agent.workspace.existing([path := next(paths)]):
        pass
    return path
