"""Has the model say what kind of request it has, in one question, which also yields words to search for.

It says in English what it will do, and has to begin in one of a few ways. A small model chooses among those
far better than among bare labels. Every change begins with the same word: with a word each, their chances
would be divided, and a complaint about the code would be taken for a question.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum

from apodex_cli.agent.briefing.briefing import mentioned_in
from apodex_cli.agent.briefing.leads import words_in
from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.languages import is_code
from apodex_cli.session.events import Choice, Notice
from apodex_cli.session.jail_paths import short_name
from apodex_cli.strategies.guided.job import COLDEST, Job
from apodex_cli.tools.clipping import clip
from inference.conversation import Pattern, Request

_REQUEST_CHARS, _TOKENS = 700, 28
_MOST_NAMED = 6


class Kind(StrEnum):
    """Each value is how the model's reply begins."""

    QUESTION = "I will explain"
    TEXT = "I will reply with"
    EDIT = "I will change the code to"
    DOCUMENT = "I will change the comments"
    FIX = "I will change the code, fixing"
    RENAME = "I will change the code to rename"
    CREATE = "I will change the project, creating"
    COMPOSE = "I will make the document"
    COMPUTE = "I will compute"
    FILES = "I will change the files"
    OTHER = "I will run"


_CHOSEN: Mapping[Choice | None, tuple[Kind, ...]] = {
    "ask": (Kind.QUESTION, Kind.TEXT),
    "edit": (
        Kind.EDIT,
        Kind.DOCUMENT,
        Kind.FIX,
        Kind.RENAME,
        Kind.CREATE,
        Kind.COMPOSE,
        Kind.COMPUTE,
        Kind.FILES,
    ),
    None: tuple(Kind),
}


async def routed(job: Job) -> tuple[Kind, Job]:
    """Where the user has chosen, the model chooses only among what they may have meant."""
    task, kinds = job.task, _CHOSEN[job.task.choice]
    if job.checks.required or (job.checks.failing and not task.follow_up):
        # No mere answer can end such a task.
        kinds = tuple(kind for kind in kinds if kind not in _CHOSEN["ask"])
    elif task.schema and task.inputs and not (task.choice or job.checks.commands):
        # Data in and JSON out is an extraction. Taken for an edit, it would change code that nobody named.
        kinds = (*_CHOSEN["ask"], Kind.COMPUTE, Kind.OTHER)
    said = await restated(job, prompt("routing"), rf"({'|'.join(kinds)})[ :,][^\n]*")
    kind = max(filter(said.startswith, kinds), key=len, default=kinds[0] if task.choice else Kind.OTHER)
    if kind is Kind.DOCUMENT and job.pictures and Kind.QUESTION in kinds and not _names_code(job):
        # A small model takes the text in a picture for comments, and would go and change some.
        kind = Kind.QUESTION
    job.agent.log.append(Notice(text=f"Kind of request: {kind.name.lower()}."))
    return kind, replace(job, hints=said.removeprefix(kind), is_about_prose=kind is Kind.DOCUMENT)


async def restated(job: Job, system: str, regex: str) -> str:
    """The model's one line on the request, after the examples in `system`."""
    task = job.task
    attached = dict.fromkeys(map(short_name, (*mentioned_in(job.request), *task.inputs, *task.reads)))
    text = prompt(
        "route",
        request=clip(job.request.removesuffix("\n\n@/inputs/stdin"), _REQUEST_CHARS),
        earlier=clip(job.earlier, _REQUEST_CHARS // 2),
        attached=[*attached][:_MOST_NAMED],
        required=job.checks.required[:_MOST_NAMED],
    )
    question = Question(text, system, thinks=False)
    (reply,) = await job.agent.sample(question, Request(_TOKENS, Pattern(regex), extra_temperature=COLDEST))
    return reply.text.strip().partition("\n")[0]


def _names_code(job: Job) -> bool:
    return any(map(is_code, words_in(job.request)))
