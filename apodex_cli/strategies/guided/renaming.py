"""Renames a definition everywhere. The model says only which name becomes which."""

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.renaming import renamed
from apodex_cli.code.retrieval import defining
from apodex_cli.code.words import words
from apodex_cli.strategies.guided.changing import conclude
from apodex_cli.strategies.guided.finding import may_edit
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.patches import Patch
from apodex_cli.strategies.guided.scripting import run_script
from apodex_cli.tools.listing import code_index
from apodex_cli.verify.regressions import Regressions

_MOST_WORDS, _MOST_FILES, _MOST_NAMED, _TOKENS = 60, 200, 8, 60
_NO_NAME = "No, files."


async def rename(job: Job) -> str | None:
    """A request that has no definition's name, and a name that none has, may be about files."""
    workspace = job.agent.workspace
    index = await code_index(workspace)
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
    paths = index.mentioning(old, _MOST_FILES)
    sources = [each for each in map(index.source, paths) if each and old in words(each.text)]
    editable = [each for each in sources if may_edit(job, each.path)]
    texts = renamed(index, editable, old, new) if len(paths) < _MOST_FILES else None
    if not (patch := Patch.of(texts or {})):
        return None
    left = [each.path for each in sources if old in words(patch.texts.get(each, each.text))]
    note = f"`{old}` is still mentioned in {', '.join(left[:_MOST_NAMED])}." if left else ""
    swaps = patch.swaps(index)
    broken = None if job.checks.commands else await Regressions(workspace).broken_by(swaps, [old])
    return await conclude(job, patch, broken, note=note)
