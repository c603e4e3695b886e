"""A small model's worker that makes one change at each use of a name, a line at a time."""

import re
from collections.abc import Sequence

from apodex_cli.agent.prompting import prompt
from apodex_cli.code.source import Source
from apodex_cli.code.syntax import new_syntax_error
from apodex_cli.code.words import words
from apodex_cli.documents.lines import indent_of
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.changing import conclude
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.patches import Patch
from apodex_cli.tools.listing import code_index
from apodex_cli.verify.regressions import Regressions

_SPARE_TOKENS = 40
_NEW_LINE = r"New line: `([^\n`]+)`"


async def rewrite(job: Job, paths: Sequence[str], name: str) -> str:
    """Shown more than the line, the model finds other things to change."""
    workspace = job.agent.workspace
    index = await code_index(workspace)
    texts: dict[Source, str] = {}
    said: dict[str, str | None] = {}
    left: list[str] = []
    for source in filter(None, map(index.source, map(short_name, paths))):
        lines = list(source.lines)
        for number in dict.fromkeys(line for line, _ in source.places_of(name)):
            old = lines[number - 1]
            if (line := old.strip()) not in said:
                said[line] = await _rewritten(job, line)
            new = said[line]
            lines[number - 1] = f"{indent_of(old)}{new}"
            if not new or new_syntax_error(source.path, source.text, "\n".join([*lines, ""])):
                lines[number - 1] = old
                left.append(f"{source.path}:{number}")
        texts[source] = "\n".join([*lines, ""])
    answer: str | None = None
    if patch := Patch.of(texts):
        broken = await Regressions(workspace).broken_by(patch.swaps(index), patch.names)
        answer = await conclude(job, patch, broken)
    if left or not answer:
        raise Unverified(f"Left as it was, with `{name}`: {', '.join(left or paths)}.", answer or "")
    return answer


async def _rewritten(job: Job, line: str) -> str | None:
    """The model changes any line that it is shown, so only the request's own words may come or go."""
    if "`" in line:
        # The reply's form has no room for one, and without its backticks a template is another string.
        return None
    tokens = 2 * job.agent.config.model.count(line) + _SPARE_TOKENS
    reply = await job.likeliest(prompt("rewrite_line", job=job, line=line), tokens, _NEW_LINE)
    if not (new := re.fullmatch(_NEW_LINE, reply.text.strip())) or new[1].strip() == line:
        return None
    return new[1].strip() if {*words(line)} ^ {*words(new[1])} <= {*words(job.request)} else None
