"""The code that a workflow shows the model."""

from apodex_cli.code.excerpts import Excerpt, excerpts
from apodex_cli.code.languages import is_code
from apodex_cli.code.retrieval import best_within, ranked
from apodex_cli.code.roles import is_check_file, is_test_file, weight
from apodex_cli.session.jail_paths import full_path
from apodex_cli.strategies.guided.job import Job
from apodex_cli.tools.listing import code_index

_LONGEST_PROSE = 14
_FEW_FILES = 20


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
    return best_within(index, found, char_budget)


def may_edit(job: Job, path: str) -> bool:
    """The tests that judge a change are out of its reach."""
    commands = "\n".join(job.checks.commands)
    judges = bool(job.checks.failing) and (is_test_file(path) or is_check_file(path, commands))
    return not judges and job.agent.workspace.may_write(full_path(path))


def abridged(part: Excerpt) -> str:
    """With only the start of a long comment or docstring."""
    lines, run = [], 0
    for number, line in enumerate(part.lines, part.start):
        run = run + 1 if number in part.source.prose else 0
        closes_it = line.strip().endswith(('"""', "'''", "*/"))
        run = 0 if closes_it and run > 1 else run
        if run <= _LONGEST_PROSE:
            lines.append(line)
    return "\n".join(lines)
