"""Renames a definition everywhere. The model says only which name becomes which."""

import re

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.languages import language_name
from apodex_cli.code.retrieval import defining
from apodex_cli.code.source import Source
from apodex_cli.code.words import code_names, words
from apodex_cli.strategies.guided.changing import conclude
from apodex_cli.strategies.guided.finding import may_edit
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.patches import Patch
from apodex_cli.strategies.guided.scripting import run_script
from apodex_cli.tools.listing import project_files
from apodex_cli.verify.regressions import Regressions

_MOST_WORDS, _MOST_FILES, _TOKENS = 60, 200, 60
_NO_NAME = "No, files."


async def rename(job: Job) -> str | None:
    """A request that has no definition's name, and a name that none has, may be about files."""
    workspace = job.agent.workspace
    index = workspace.code
    await index.refresh(await project_files(workspace))
    said = [word for word in dict.fromkeys(words(job.request)[:_MOST_WORDS]) if word.isidentifier()]
    defined = [word for word in said if defining(index, word)]
    if not defined or not (free := [word for word in said if word not in defined]):
        return await run_script(job)
    regex = f"(?:{'|'.join(defined)}) -> (?:{'|'.join(free)})|{_NO_NAME}"
    (reply,) = await job.sample(
        Question(prompt("rename", job=job, no_name=_NO_NAME), thinks=False), _TOKENS, regex, count=1, heat=-2
    )
    if reply.text.strip() == _NO_NAME:
        return await run_script(job)
    old, _, new = (word.strip("` \n") for word in reply.text.partition(" -> "))
    if old not in defined or new not in free:
        return None
    # A plain word that several things are called by cannot be told apart by its spelling.
    is_distinct = old in code_names(old)
    count = sum(
        each.name == old and each.kind != "value"
        for file in defining(index, old)
        for each in file.definitions
    )
    paths = [
        path for path in index.mentioning(old, _MOST_FILES) if language_name(path) and may_edit(job, path)
    ]
    if (count > 1 and not is_distinct) or len(paths) == _MOST_FILES:
        return None
    sources = filter(None, map(index.source, paths))
    if not (patch := Patch.of({source: _renamed(source, old, new, is_distinct) for source in sources})):
        return None
    broken = None if job.checks.commands else await Regressions(workspace).broken_by(patch.swaps, [old])
    return await conclude(job, patch, broken)


def _renamed(source: Source, old: str, new: str, in_prose_too: bool) -> str:
    if in_prose_too:
        return re.sub(rf"(?<![\w$]){old}(?![\w$])", new, source.text)
    lines = list(source.lines)
    for line, column in sorted(source.places_of(old), reverse=True):
        lines[line - 1] = lines[line - 1][:column] + new + lines[line - 1][column + len(old) :]
    return "\n".join([*lines, ""])
