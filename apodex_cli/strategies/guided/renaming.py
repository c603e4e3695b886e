"""Renames a definition everywhere. The model says only which name becomes which."""

import re

from apodex_cli.agent.prompting import prompt
from apodex_cli.code.renaming import renamed
from apodex_cli.code.retrieval import defining
from apodex_cli.code.words import words
from apodex_cli.strategies.guided.changing import change, conclude
from apodex_cli.strategies.guided.finding import may_edit
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.patches import Patch
from apodex_cli.strategies.guided.scripting import run_script
from apodex_cli.tools.listing import code_index
from apodex_cli.verify.regressions import Regressions

_MOST_WORDS, _MOST_FILES, _MOST_NAMED, _TOKENS = 60, 200, 8, 60
_NAMED_WITHIN = 2
# The model also calls it a rename when only the parameters change: `f(a)` to `f(a, b)`.
_SAME_NAME = re.compile(r"[^`]*`(\w+)\([^`]*`[^`]*`\1\(")
_FILES, _VALUE = "No, files.", "No, a value."


async def rename(job: Job) -> str | None:
    """What is to be called something else may also be a file, or a string in the code."""
    if _SAME_NAME.match(job.hints):
        return await change(job)
    workspace = job.agent.workspace
    index = await code_index(workspace)
    said = [word for word in dict.fromkeys(words(job.request)[:_MOST_WORDS]) if word.isidentifier()]
    defined = [word for word in said if defining(index, word)]
    free = [word for word in said if word not in defined]
    # The model has just said whose name it will change. Asked again, it may go back on that.
    settled = [word for word in words(job.hints)[:_NAMED_WITHIN] if word in defined]
    defined = settled or defined
    pairs = [f"(?:{'|'.join(defined)}) -> (?:{'|'.join(free)})"] if defined and free else []
    regex = "|".join(pairs if pairs and settled else [*pairs, _FILES, _VALUE])
    reply = await job.likeliest(prompt("rename", job=job, files=_FILES, value=_VALUE), _TOKENS, regex)
    if reply.text.strip() == _FILES:
        return await run_script(job)
    old, _, new = (word.strip("` \n") for word in reply.text.partition(" -> "))
    if old not in defined or new not in free:
        return await change(job)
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
