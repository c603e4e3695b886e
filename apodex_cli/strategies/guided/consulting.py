"""Finds the passages of documents that a question is about, and the ones that an answer came from."""

from collections import Counter
from collections.abc import Sequence

from apodex_cli.code.retrieval import stems
from apodex_cli.documents import kinds
from apodex_cli.documents.library import Findings
from apodex_cli.documents.numbers import figures_in
from apodex_cli.documents.passages import Passage
from apodex_cli.documents.preview import is_named, without_names
from apodex_cli.session.jail_paths import short_name
from apodex_cli.strategies.guided.job import Job
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.shelf import shelf

_PASSAGES = 7
_MOST_CITED, _NEARLY_AS_GOOD = 2, 0.8


async def passages_for(job: Job) -> Findings | None:
    """None unless the question comes with documents that are not plain text, or with much prose."""
    workspace = job.agent.workspace
    found = await shelf(workspace, await project_files(workspace))
    named = [each for each in found.entries if is_named(each, job.request)]
    meant = [each for each in named or found.material if kinds.suffix(each.path) not in kinds.TABLES]
    is_rendered = any(kinds.suffix(each.path) not in kinds.PROSE for each in meant)
    if not (is_rendered or (len(meant) > 1 and found.worth_searching)):
        return None
    question = f"{without_names(job.request, named)} {job.hints}"
    return await workspace.library.search(question, meant, _PASSAGES, workspace.command_timeout)


def label(passage: Passage) -> str:
    return f"{short_name(passage.path)}, {passage.place or f'line {passage.line}'}"


def behind(answer: str, question: str, passages: Sequence[Passage]) -> list[str]:
    """The places whose rarer words and figures the answer has. Those of the question count for less."""

    def terms(text: str) -> set[object]:
        return {*stems(text), *(figure.value for figure in figures_in(text))}

    held, said, asked = [terms(each.text) for each in passages], terms(answer), terms(question)
    spread = Counter(term for each in held for term in each)
    scores = [sum((0.5 if term in asked else 1) / spread[term] for term in each & said) for each in held]
    best = sorted(zip(scores, passages, strict=True), key=lambda pair: -pair[0])
    return [*dict.fromkeys(label(each) for score, each in best if score >= _NEARLY_AS_GOOD * best[0][0])][
        :_MOST_CITED
    ]
