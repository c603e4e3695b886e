"""The code that a workflow shows the model."""

import builtins
import re
from collections.abc import Sequence
from itertools import zip_longest

from apodex_cli.agent.prompting import prompt
from apodex_cli.code.excerpts import Excerpt, excerpts
from apodex_cli.code.index import CodeIndex
from apodex_cli.code.languages import is_code
from apodex_cli.code.retrieval import defining, filled, ranked, worth_showing
from apodex_cli.code.roles import is_check_file, is_test_file, weight
from apodex_cli.code.signatures import spelt_in
from apodex_cli.code.synopses import synopses
from apodex_cli.code.words import words
from apodex_cli.session.jail_paths import full_path
from apodex_cli.strategies.guided.job import Job
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.listing import code_index

_FEW_FILES = 20
_OFFERED, _CHOSEN, _SEARCHED = 14, 3, 3
_REQUEST_CHARS, _CHOICE_TOKENS = 700, 60


async def about(job: Job, char_budget: int, *, editable: bool = False) -> list[Excerpt]:
    index = await code_index(job.agent.workspace)
    found = ranked(index, job.request, job.hints)
    found = [each for each in found if not editable or may_edit(job, each[1].path)]
    own = [name for name in index.names if is_code(name) and weight(name) == 1][:_FEW_FILES]
    sources = [each for each in map(index.source, own) if each and each.lines]
    if len(own) < _FEW_FILES and 0 < sum(len(each.text) for each in sources) <= char_budget:
        # So little code is better read whole.
        rest = [each for each in found[:1] if each[1].path not in own and each[0] > 1]
        parts = [
            part
            for source in sources
            for part in excerpts(source)
            if not editable or may_edit(job, part.path)
        ]
        best = [part for _, part in found if part in parts]
        return list(dict.fromkeys([*best, *parts, *(part for _, part in rest)]))
    owners = [part for _, part in found if editable and _sets_up_named_class(part, job.request)][:1]
    owners = owners if owners and spelt_in(job.request) else []
    return filled(index, [*owners, *await _likeliest(job, _without_wrappers(found))], char_budget)


def names_new_function(job: Job) -> bool:
    """Whether the first function that the request spells out is unknown, to the project and to Python."""
    names = [each.name for each in spelt_in(job.request)[:1] if not hasattr(builtins, each.name)]
    index = job.agent.workspace.code
    return any(not (defining(index, name) or _is_called(index, name)) for name in names)


def _is_called(index: CodeIndex, name: str) -> bool:
    """Outside the tests, and so it is a library's."""
    sources = (index.source(path) for path in index.mentioning(name, _FEW_FILES) if not is_test_file(path))
    return any(source and any(source.calls_of(name)) for source in sources)


def _sets_up_named_class(part: Excerpt, request: str) -> bool:
    """A new method needs the constructor, which shows what an instance holds."""
    owner = part.definition.parent if part.definition and part.definition.is_constructor else None
    return owner is not None and weight(part.path) == 1 and owner.name.lower() in words(request.lower())


async def _likeliest(job: Job, found: Sequence[tuple[float, Excerpt]]) -> list[Excerpt]:
    """The model's choices among the search's results, in turns with the search's own best.

    Words alone put the right code first less than half of the time, and a small model is misled by more.
    """
    searched = worth_showing(found)[:_SEARCHED]
    offered = [part for _, part in found if part.definition and weight(part.path) == 1][:_OFFERED]
    if len(offered) <= _SEARCHED:
        return searched
    request = clip(job.request, _REQUEST_CHARS)
    listed = zip(offered, synopses(offered, f"{request} {job.hints}"), strict=True)
    question = prompt("choose", job=job, request=request, listed=[*listed])
    # Held to the listed names, it takes any that starts like the one that it wanted.
    regex = "\n".join(rf"{number + 1}\. `[\w.]{{1,80}}`" for number in range(_CHOSEN))
    reply = await job.likeliest(question, _CHOICE_TOKENS, regex)
    said = re.findall("`(.*)`", reply.text)
    chosen = [part for name in said for part in offered if f".{part.name}".endswith(f".{name}")]
    turns = zip_longest([*dict.fromkeys(chosen)][:_CHOSEN], searched)
    return [part for turn in turns for part in turn if part]


def _without_wrappers(found: Sequence[tuple[float, Excerpt]]) -> list[tuple[float, Excerpt]]:
    """One that only calls its namesake says nothing, and a change to it misses other callers."""

    def is_wrapper(part: Excerpt) -> bool:
        body = [part.source.lines[at - 1] for at in part.body if words(part.source.lines[at - 1])]
        return bool(part.definition and part.signature) and len(body) == 1 and f".{own(part)}(" in body[0]

    def own(part: Excerpt) -> str:
        return part.name.rpartition(".")[2]

    wrapped = {own(part) for _, part in found[:_OFFERED] if not is_wrapper(part)}
    return [each for each in found if not (own(each[1]) in wrapped and is_wrapper(each[1]))]


def may_edit(job: Job, path: str) -> bool:
    """The tests that judge a change are out of its reach."""
    commands = "\n".join(job.checks.commands)
    judges = bool(job.checks.failing) and (is_test_file(path) or is_check_file(path, commands))
    return not judges and job.agent.workspace.may_write(full_path(path))
