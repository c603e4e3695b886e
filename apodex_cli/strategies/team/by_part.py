"""How a small model splits more than it can read. It says what is wanted, and the runtime cuts."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from apodex_cli.agent.prompting import prompt
from apodex_cli.code.languages import is_code
from apodex_cli.code.words import code_names, words
from apodex_cli.documents import kinds
from apodex_cli.documents.document import Document
from apodex_cli.session.jail_paths import full_path, short_name
from apodex_cli.session.records import Card, Sought
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.routing import Kind, routed
from apodex_cli.strategies.guided.tabulating import deliverables
from apodex_cli.strategies.team.gathering import reading_room, sections
from apodex_cli.tables.records import SAVED_AS
from apodex_cli.tools.listing import code_index

_EDITS = (Kind.EDIT, Kind.DOCUMENT, Kind.FIX)
_NO_LINES = "None: the change only adds new lines."
_MOST_COLUMNS, _MOST_NAMES, _TOKENS = 6, 6, 200
_ROW = r"Each file (is|has a list, and a row is) one ([\w-]{1,30}(?: [\w-]{1,30}){0,3})\."
_COLUMN = r"- ([^\n:`]{1,40}): ([^\n?]{3,120}\?)"


async def by_part(job: Job, material: Mapping[str, Document | str], most: int) -> list[Card]:
    """No cards where one workflow does it all at once, as for a rename."""
    texts = {path: each for path, each in material.items() if isinstance(each, Document)}
    owed = await deliverables(job)
    if any(kinds.suffix(name) not in SAVED_AS for name in owed):
        return []
    if not owed:
        kind, job = await routed(job)
        if kind in _EDITS:
            return await _changes(job, [*texts], most)
        # A search serves a question about code, or about one document, better than reading it all.
        is_survey = kind in (Kind.QUESTION, Kind.TEXT) and len(texts) > 1 and not any(map(is_code, texts))
        if not (is_survey or kind is Kind.COMPUTE):
            return []
    if not (texts and (sought := await _sought(job, len(material)))):
        return []
    if sought.is_one_row or len(material) > most // 2:
        shares = [(group, sought) for group in _dealt([*material], most)]
    else:
        room, each_most = reading_room(job.agent), most // len(material)
        shares = [
            ((path,), sought.model_copy(update={"lines": span}))
            for path, each in material.items()
            for span in _spans(each, room, each_most)
        ]
    return [
        Card(
            number=at,
            goal=prompt("gather_goal", sought=own, names=map(short_name, reads)),
            reads=reads,
            sought=own,
        )
        for at, (reads, own) in enumerate(shares, 1)
    ]


async def _changes(job: Job, paths: Sequence[str], most: int) -> list[Card]:
    """Only at the uses of a name: given a module with nothing to change, the model changes something."""
    index = await code_index(job.agent.workspace)
    sources = [each for each in map(index.source, map(short_name, paths)) if each]
    capitalised = [word for word in words(job.request) if word[1:] != word[1:].lower()]
    users = {
        name: [full_path(each.path) for each in sources if name in each.text and any(each.places_of(name))]
        for name in [*code_names(job.request), *capitalised][:_MOST_NAMES]
    }
    offered = {f"Those that have `{name}`.": name for name in users if users[name]}
    choices = [*offered, _NO_LINES]
    regex = "|".join(map(re.escape, choices))
    said = await _answer(job, prompt("which_lines", job=job, choices=choices), regex) if offered else ""
    name = offered.get(said, "")
    return [
        Card(
            number=at,
            goal=prompt("by_file", name=", ".join(map(short_name, group))),
            reads=group,
            writes=group,
            rewrites=name,
        )
        for at, group in enumerate(_dealt(users[name], most) if name else (), 1)
    ]


async def _sought(job: Job, files: int) -> Sought | None:
    regex = rf"{_ROW}(?:\n{_COLUMN}){{1,{_MOST_COLUMNS}}}"
    said = await _answer(job, prompt("gather_columns", job=job), regex)
    if not ((row := re.search(_ROW, said)) and (columns := re.findall(_COLUMN, said))):
        return None
    is_one_row = row[1] == "is" and files > 1
    questions = {name.strip(): question for name, question in columns}
    return Sought(thing=row[2], columns=questions, is_one_row=is_one_row)


async def _answer(job: Job, text: str, regex: str) -> str:
    reply = await job.likeliest(text, _TOKENS, regex)
    return reply.text.strip() if reply.stop == "end" else ""


def _dealt(paths: Sequence[str], most: int) -> list[tuple[str, ...]]:
    size = math.ceil(len(paths) / most)
    return [tuple(paths[at : at + size]) for at in range(0, len(paths), size)]


def _spans(document: Document | str, room: int, most: int) -> list[tuple[int, int] | None]:
    """Runs of whole sections."""
    if isinstance(document, str):
        return [None]
    starts = [each.start for each in sections(document.lines, range(len(document.lines)), room)]
    cuts = [*starts[:: math.ceil(len(starts) / most) or 1], len(document.lines)]
    return [(start + 1, end) for start, end in pairwise(cuts)]
