"""A small model's worker that makes one change at each use of a name, a line at a time."""

from collections.abc import Sequence

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.languages import language_name
from apodex_cli.code.source import Source
from apodex_cli.code.syntax import new_syntax_error
from apodex_cli.documents.lines import indent_of
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.changing import conclude
from apodex_cli.strategies.guided.drafts import code_in
from apodex_cli.strategies.guided.job import COLDEST, Job
from apodex_cli.strategies.guided.patches import Patch
from apodex_cli.tools.listing import code_index
from apodex_cli.verify.regressions import Regressions

_SPARE_TOKENS = 40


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
                said[line] = await _rewritten(job, source.path, line)
            new = said[line]
            lines[number - 1] = old if new in (None, line) else f"{indent_of(old)}{new}"
            if not new or new_syntax_error(source.path, source.text, "\n".join([*lines, ""])):
                lines[number - 1] = old
                left.append(f"{source.path}:{number}")
        texts[source] = "\n".join([*lines, ""])
    answer: str | None = f"No line with `{name}` needs the change."
    if patch := Patch.of(texts):
        broken = await Regressions(workspace).broken_by(patch.swaps(index), patch.names)
        answer = await conclude(job, patch, broken)
    if left or not answer:
        raise Unverified(f"The change could not be made in {', '.join(left or paths)}.", answer or "")
    return answer


async def _rewritten(job: Job, path: str, line: str) -> str | None:
    language = language_name(path)
    question = Question(prompt("rewrite_line", job=job, language=language, line=line), thinks=False)
    tokens = 2 * job.agent.config.model.count(line) + _SPARE_TOKENS
    (reply,) = await job.sample(question, tokens, rf"```{language}\n\S[^\n]*\n```", count=1, heat=COLDEST)
    written = [code.strip() for code in code_in(reply.text)] if reply.stop == "end" else []
    return written[0] if written and "\n" not in written[0] else None
