"""Makes files from tables, one by one, and in steps where one query is too much for a small model."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.words import words
from apodex_cli.documents import kinds
from apodex_cli.documents.blocks import CHARTS, WRITTEN
from apodex_cli.documents.numbers import figures_in
from apodex_cli.session.jail_paths import full_path
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.querying import Aim, Vote, described, run, voted
from apodex_cli.tables.records import DRAWN, Result, TableFile
from apodex_cli.tools.query_tables import QUERY_TABLES
from apodex_cli.tools.table_files import table_files, together

_LAYOUT_TOKENS, _KEYS_TOKENS = 200, 120
_MOST_KEYS = 6
_DIGITS = re.compile(r"\d+")


async def deliver(job: Job, files: Sequence[TableFile], names: Sequence[str]) -> dict[str, Vote]:
    """Up to the first that fails. A table that is saved is the source of later files, so that they agree."""
    votes: dict[str, Vote] = {}
    made: list[TableFile] = []
    for name in names:
        if not (vote := await _query_for(job, name, names, files, made)):
            break
        call = {"sql": vote.sql, "save_as": name, **await _layout(job, name, vote)}
        if not (await job.act([(QUERY_TABLES.name, call)])).observations[0].ok:
            break
        votes[name] = vote
        if kinds.suffix(name) in kinds.TABLES:
            saved = [each for each in await table_files(job.agent.workspace) if each.path == full_path(name)]
            made += together(saved, files)
    return votes


async def _query_for(
    job: Job, name: str, names: Sequence[str], files: Sequence[TableFile], made: Sequence[TableFile]
) -> Vote | None:
    """The model hears only of this file, where the request gives each a line."""

    def is_about(line: str, path: str) -> bool:
        return PurePosixPath(path).name in line

    lines = job.request.splitlines()
    own = [line for line in lines if is_about(line, name)]
    said = own[-1].strip("-* ") if lines[1:] and own else ""
    others = [each for each in names if each != name]
    kept = [line for line in lines if line in own or not any(is_about(line, each) for each in others)]
    job = replace(job, request="\n".join(kept if own else lines))
    tables, kind = [*files, *made], kinds.suffix(name)
    found = await described(job, tables)
    if kind == ".json" and (keys := await _keys(job, name, said or job.request))[1:]:
        general = replace(job, request="\n".join(line for line in kept if not said or line not in own))
        votes = {}
        for key, meaning in keys:
            aim = Aim(prompt("aim", made=made, key=key, said=meaning), partial(_is_no_value, made))
            if not (vote := await voted(general, tables, found, aim)):
                return None
            votes[key] = vote
        return await _side_by_side(job, tables, votes)
    text = prompt("aim", name=name, kind=kind, made=made, key="", said=said)
    misfit = _has_own_text if kind in kinds.PROSE else _repeats_label if kind in DRAWN else None
    return await voted(job, tables, found, Aim(text, misfit))


async def _keys(job: Job, name: str, said: str) -> list[tuple[str, str]]:
    """Of a JSON file of single values, each with its meaning. They can only be words of the request."""
    known = "|".join(map(re.escape, dict.fromkeys(words(said))))
    regex = rf"LIST|- (?:{known}): [^\n]+(?:\n- (?:{known}): [^\n]+){{0,{_MOST_KEYS - 1}}}"
    question = Question(prompt("keys", name=name, said=said), thinks=False)
    (reply,) = await job.sample(question, _KEYS_TOKENS, regex, count=1, likeliest_first=True)
    found = re.findall(rf"(?m)^- ({known}): (.+)", reply.text) if reply.stop == "end" else []
    # The model may give an example for a meaning, and its queries would then look for that figure.
    given = {*_DIGITS.findall(said)}
    return [
        (key, text if given.issuperset(_DIGITS.findall(text)) else "") for key, text in dict(found).items()
    ]


def _is_no_value(made: Sequence[TableFile], sql: str, result: Result) -> str:
    """An earlier file has lost the rows that it left out, so a zero from it alone proves nothing."""
    if result.count != 1:
        return f"It gives {result.count} rows, and one value is wanted."
    if list(result.rows[0]) == ["0"] and {*result.tables} <= {each.name for each in made}:
        return f"It gives 0, since {' and '.join(result.tables)} lacks what it needs. Use another table."
    return ""


def _has_own_text(sql: str, result: Result) -> str:
    return "Select the plain values, without ||." if "||" in sql and len(result.columns) == 1 else ""


def _repeats_label(sql: str, result: Result) -> str:
    """Numbers may repeat, as in a scatter plot."""
    labels = [row[0] for row in result.rows]
    is_sound = result.is_numeric[0] or len({*labels}) == len(labels)
    return "" if is_sound else f"It gives the same {result.columns[0]} twice. Give one row for each."


async def _side_by_side(job: Job, files: Sequence[TableFile], votes: dict[str, Vote]) -> Vote | None:
    """One row, with each query's column that is named in its key, or else its first."""

    def column(key: str, vote: Vote) -> str:
        names = [each.lower() for each in vote.result.columns]
        query = vote.sql.rstrip("; \n")
        if len(names) > 1:
            at = max(range(len(names)), key=lambda at: len(names[at]) * (names[at] in key.lower()))
            query = f"SELECT #{at + 1} FROM ({query})"
        return f'({query}) AS "{key}"'

    sql = "SELECT\n  " + ",\n  ".join(column(key, vote) for key, vote in votes.items())
    (result,) = await run(job, files, [sql])
    return None if result.error else Vote(sql, result, all(vote.is_agreed for vote in votes.values()))


async def _outline(job: Job, name: str, vote: Vote) -> dict[str, str]:
    """A document's title, with no digit of the model's own, and its chart, if the result suits one."""
    result = vote.result
    pieces = [r"[^\d{}\[#*`\n]", *(re.escape(figure.text) for figure in figures_in(job.request))]
    regex = f"Title: ((?:{'|'.join(pieces)}){{1,80}})\nChart: ({'|'.join(CHARTS)}|none)"
    text = prompt("outline", job=job, name=name, columns=result.columns, charts=CHARTS)
    (reply,) = await job.sample(
        Question(text, thinks=False), _LAYOUT_TOKENS, regex, count=1, likeliest_first=True
    )
    if not (found := re.fullmatch(regex, reply.text.strip())):
        return {}
    is_drawn = found[2] in CHARTS and any(result.is_numeric[1:])
    return {"template": found[1].strip(), **({"chart": found[2]} if is_drawn else {})}


async def _layout(job: Job, name: str, vote: Vote) -> dict[str, str]:
    """A chart's kind, or a text's words. Those can have no digit of the model's own."""
    if kinds.suffix(name) in WRITTEN:
        # The user has asked for a file of this name, and is shown that it replaces one.
        return await _outline(job, name, vote) | (
            {"overwrite": "true"} if name in job.checks.required else {}
        )
    is_chart, columns = kinds.suffix(name) in DRAWN, vote.result.columns
    if not is_chart and kinds.suffix(name) not in kinds.PROSE:
        return {}
    pieces = [r"[^\d{}`\n]", *(re.escape(f"{{{each}}}") for each in columns)]
    pieces += [re.escape(figure.text) for figure in figures_in(job.request)]
    line = f"(?:{'|'.join(pieces)}){{1,300}}\n"
    regex = "|".join(CHARTS) if is_chart else f"```\n(?:{line}){{1,12}}```|TABLE"
    text = prompt(
        "layout", job=job, name=name, columns=columns, charts=CHARTS * is_chart, count=vote.result.count
    )
    (reply,) = await job.sample(
        Question(text, thinks=False), _LAYOUT_TOKENS, regex, count=1, likeliest_first=True
    )
    if is_chart:
        return {"chart": next((each for each in CHARTS if each in reply.text), CHARTS[0])}
    template = reply.text.strip().strip("`\n")
    is_sound = re.fullmatch(f"(?:{line}|\n)+", f"{template}\n") and any(
        f"{{{each}}}" in template for each in columns
    )
    return {"template": template} if is_sound else {}
