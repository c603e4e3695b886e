"""Answers at once and without tools: from the text that was attached, or from the code that is found."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress

from apodex_cli.agent.asking import first_that_fits, schema_prompt
from apodex_cli.agent.briefing.briefing import mentioned_in
from apodex_cli.agent.briefing.leads import pointed_to
from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.looking import read_picture
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.excerpts import Excerpt
from apodex_cli.documents import kinds
from apodex_cli.documents.library import Findings
from apodex_cli.documents.lines import split_lines
from apodex_cli.session.events import Notice
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.consulting import behind, label, passages_for
from apodex_cli.strategies.guided.finding import about
from apodex_cli.strategies.guided.job import COLDEST, Job
from apodex_cli.strategies.guided.pictures import pictures_named
from apodex_cli.tools.files import TextFile, open_text
from apodex_cli.tools.secrets import explained
from apodex_cli.tools.tool import ToolError
from inference.conversation import Reply, Request, Schema
from sandbox.errors import FileError

_CODE_CHARS, _NAMED_FILE_CHARS = 4500, 6000
_ANSWER_TOKENS, _NOTE_TOKENS = 400, 300
_MOST_PARTS = 16
_MOST_CITED = 4
_COOLER = -0.4
_TABLES = kinds.DELIMITED | kinds.RENDERED


async def answer_question(job: Job) -> str | None:
    return await _answer(job, is_about_code=True)


async def answer_from_text(job: Job) -> str | None:
    return await _answer(job, is_about_code=False)


async def _answer(job: Job, *, is_about_code: bool) -> str | None:
    """None where it takes tools: to make a text of a whole document, or of more than is worth reading."""
    workspace, task = job.agent.workspace, job.task
    if job.checks.required or task.role != "alone":
        return None
    given = pictures_named(job)
    if given or job.pictures:
        return await _from_pictures(job, given)
    if is_about_code and (found := await passages_for(job)):
        return await _from_passages(job, found)
    files = []
    for path in dict.fromkeys([*mentioned_in(job.request), *task.inputs]):
        with suppress(FileError, ToolError):
            files.append(await open_text(workspace, path))
    if len({file.path for file in files}) < len(task.inputs):
        return None
    named = await pointed_to(job.request, (), workspace)
    if any(
        kinds.suffix(name) in _TABLES for name in (*job.request.split(), *(f.name for f in (*files, *named)))
    ):
        return None
    if not is_about_code or sum(len(file.text) for file in named) <= _NAMED_FILE_CHARS // 2:
        files += named
    texts = {file.path: file for file in files}.values()
    is_attached = any(file.path.startswith("/inputs/") for file in texts) or (texts and not is_about_code)
    if is_attached:
        return await _from_texts(job, list(texts), is_brief=is_about_code)
    if not (is_about_code or task.schema):
        return await reply_from(job, [], lambda answer: prompt("ungrounded"))
    parts = await about(job, _CODE_CHARS)
    material = [(file.name, file.text) for file in texts if len(file.text) <= _NAMED_FILE_CHARS]
    parts = [part for part in parts if part.path not in dict(material)]
    cited = [*dict(material), *_places(parts)]
    # A small model heeds most what it has read last.
    material += [(part.label, part.abridged) for part in reversed(parts)]
    ending = prompt("sources", places=cited[:_MOST_CITED]) if cited else prompt("ungrounded")
    return await reply_from(job, material, lambda answer: ending, is_brief=True, is_code=True)


async def _from_pictures(job: Job, given: Sequence[str]) -> str | None:
    """A model that cannot see gets the text in those that were `given`."""
    agent, workspace = job.agent, job.agent.workspace
    others = {short_name(path) for path in (*mentioned_in(job.request), *job.task.inputs)} - {*given}
    files = await pointed_to(" ".join([job.request, *job.task.inputs]), (), workspace)
    material = [(file.name, file.text) for file in files if len(file.text) <= _NAMED_FILE_CHARS]
    if others - dict(material).keys():
        # The conversation has the pictures too, and the tools to read the rest.
        return None
    if not job.pictures:
        if not agent.config.model.why_blind:
            raise Unverified(f"No picture could be opened, so there is no answer: {', '.join(given)}.")
        room = agent.dialogue.char_budget // len(given)
        material += [(path, await read_picture(workspace, path, room)) for path in given]
    return await reply_from(job, material)


async def _from_passages(job: Job, found: Findings) -> str | None:
    gaps = " ".join(found.gaps[:_MOST_CITED])
    if not found.passages:
        raise Unverified(f"No passage of the documents has the words of this question. {gaps}".strip())

    def ending(answer: str) -> str:
        return f"Source: {'; '.join(behind(answer, job.request, found.passages))}\n{gaps}".strip()

    material = [(label(each), f"{each.header}\n{each.text}") for each in reversed(found.passages)]
    return await reply_from(job, material, ending, is_brief=True)


async def _from_texts(job: Job, files: Sequence[TextFile], *, is_brief: bool) -> str | None:
    """What is longer than the window goes in parts, and the answer is made from the notes on each."""
    model = job.agent.config.model
    room = model.window * 5 // 8 - model.count(job.request + job.earlier) - job.thinking_room
    material = [(file.name, file.text) for file in files]
    if sum(model.count(text) for _, text in material) > room:
        parts = [(name, part) for name, text in material for part in _parts(text, model.count(text), room)]
        if room <= 0 or len(parts) > min(_MOST_PARTS, 4 * room // _NOTE_TOKENS):
            return None
        material = []
        for number, (name, part) in enumerate(parts, 1):
            job.agent.log.append(Notice(text=f"Reading part {number} of {len(parts)}."))
            text = prompt(
                "part_of_text", name=name, text=part, request=job.request, number=number, count=len(parts)
            )
            most = min(_NOTE_TOKENS, room // len(parts)) + job.thinking_room
            (notes,) = await job.agent.sample(Question(text, prompt("assistant")), Request(most))
            material.append((f"Notes on part {number} of {name}", notes.text))
    return await reply_from(job, material, is_brief=is_brief)


def _parts(text: str, tokens: int, room: int) -> list[str]:
    size = max(len(text) * max(room, 1) // max(tokens, 1) * 9 // 10, 1)
    parts = [""]
    for piece in (line[at : at + size] for line in split_lines(text) for at in range(0, len(line), size)):
        if len(parts[-1]) + len(piece) > size:
            parts.append("")
        parts[-1] += piece
    return parts


async def reply_from(
    job: Job,
    material: Sequence[tuple[str, str]],
    ending: Callable[[str], str] | None = None,
    *,
    is_brief: bool = False,
    is_code: bool = False,
) -> str | None:
    agent, schema = job.agent, job.task.schema
    request = job.request.removesuffix("\n\n@/inputs/stdin")
    shown = [(name, explained(text.strip("\n"))) for name, text in material]

    async def attempt(fault: str | None) -> Reply:
        wanted = schema and schema_prompt(schema, fault)
        text = prompt(
            "answer",
            material=shown,
            earlier=job.earlier,
            request=request,
            brief=is_brief,
            cites=is_code,
            schema=wanted,
        )
        most = agent.budget.reply_tokens if schema or not is_brief else _ANSWER_TOKENS + job.thinking_room
        form = Schema(schema) if schema else None
        question = Question(
            text, prompt("viewer" if job.pictures else "assistant"), is_shown=True, pictures=job.pictures
        )
        # At no temperature at all, a thinking model loops.
        heat = _COOLER if job.thinking_room or fault else COLDEST
        return (await agent.sample(question, Request(most, form, extra_temperature=heat)))[0]

    if schema:
        answer = json.dumps(await first_that_fits(attempt, schema), ensure_ascii=False)
        return job.conclude(answer, shown=answer)
    reply = await attempt(None)
    if not reply.text.strip():
        return None
    notes = [*[prompt("cut_short")] * (reply.stop != "end"), *([ending(reply.text)] if ending else [])]
    return job.conclude("\n\n".join([reply.text, "\n".join(notes)]).strip(), shown=reply.text)


def _places(parts: Sequence[Excerpt]) -> list[str]:
    return list(dict.fromkeys(part.label for part in parts))
