"""Puts the workers' rows into one table, and has the request answered by a query of it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from apodex_cli.agent.prompting import prompt
from apodex_cli.code.words import words
from apodex_cli.documents import kinds
from apodex_cli.session.records import Card
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.job import Job, Redirected
from apodex_cli.strategies.guided.tabulating import deliverables, tabulate
from apodex_cli.strategies.team.gathering import FIGURE
from apodex_cli.tables.records import TableFile
from apodex_cli.tools.create import CREATE_FILE
from apodex_cli.tools.query_tables import QUERY_TABLES
from apodex_cli.tools.table_files import table_files, together

_SOURCE = "source_file"
_LABELLED = re.compile(rf"([^\W\d]{{4,}}) ({FIGURE.pattern})")


async def collate(job: Job, cards: Sequence[Card]) -> str | None:
    """The table is JSON Lines, where a version such as 3.10 stays what it is."""
    gaps = " ".join(dict.fromkeys(card.reason for card in cards if card.state == "blocked"))
    rows = [row for card in cards if card.report for row in card.report.rows]
    if not (rows and (sought := cards[0].sought)):
        raise Unverified(gaps or "The workers found nothing of what was asked for.")
    names = [*sought.columns, _SOURCE]
    *found, sources = zip(*((*row.values, row.source) for row in rows), strict=True)
    questions = (f"{sought.thing} {name} {question}" for name, question in sought.columns.items())
    columns = [*map(_typed, map(_bare, found, questions)), sources]
    records = (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))
    content = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)
    asked, wanted = {*words(job.request)}, await deliverables(job)
    may_be_all = len(wanted) == 1 and kinds.suffix(wanted[0]) in kinds.TABLES and asked.issuperset(names[:-1])
    job = replace(job, request=prompt("gathered", request=job.request, sought=sought))
    table: list[TableFile] = []
    while True:
        try:
            table = table or await _saved(job, content)
            answer = await tabulate(job, table)
            break
        except Redirected as said:
            job = job.redirected(str(said))
        except Unverified:
            if not (may_be_all and table):
                raise
            # All the rows are of more use than a doubtful choice among them.
            sql = f"SELECT * EXCLUDE ({_SOURCE}) FROM {table[0].name}"
            turn = await job.act([(QUERY_TABLES.name, {"sql": sql, "save_as": wanted[0]})])
            if not turn.observations[0].ok:
                raise
            answer = job.conclude(turn.observations[0].text)
            doubt = f"The model's queries do not agree, so {wanted[0]} has every row that was found."
            raise Unverified(f"{doubt} {gaps}".strip(), answer) from None
    if gaps:
        raise Unverified(f"Rows are missing. {gaps}", answer or "")
    return answer


async def _saved(job: Job, content: str) -> list[TableFile]:
    path = await _unused_path(job)
    await job.act([(CREATE_FILE.name, {"path": path, "content": content})])
    files = await table_files(job.agent.workspace)
    if not (table := [each for each in files if each.path == path]):
        raise Unverified(f"The workers' rows could not be saved as {path}.")
    return together(table, files)


def _bare(values: Sequence[str], question: str) -> Sequence[str]:
    """In a column of figures, some workers copy a label too, as in "Version 2.1".

    A word that the question lacks belongs to the value, as in "March 2024".
    """
    if 3 * sum(bool(FIGURE.fullmatch(value)) for value in values) < sum(map(bool, values)):
        return values
    labels = words(question.casefold().replace("_", " "))
    return [
        found[2] if (found := _LABELLED.fullmatch(value)) and found[1].casefold() in labels else value
        for value in values
    ]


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
