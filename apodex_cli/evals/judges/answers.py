"""The judges of question files, by name."""

from collections.abc import Callable
from dataclasses import dataclass

from apodex_cli.evals.judges import artefacts, matching, rubrics
from apodex_cli.evals.judges.verdict import Grade, Submission, Verdict
from apodex_cli.evals.stage import Stage


@dataclass(frozen=True)
class Method:
    build: Callable[[str, str], Grade]
    """From the question and its ground truth. Raises ValueError for one of the wrong shape."""
    request: str = ""
    """Follows the question, so that the answer comes in a form that can be judged."""
    by_model: bool = False


@dataclass(frozen=True)
class AnswerJudge:
    name: str
    grade: Grade

    async def prepare(self, stage: Stage) -> Grade:
        return self.grade


def _elsewhere(question: str, truth: str) -> Grade:
    async def grade(submission: Submission) -> Verdict:
        return Verdict(None, False)

    return grade


EXTERNAL = "external"
_LAST_LINE = 'End your reply with a line that starts with "Answer:" and gives only the answer'
METHODS = {
    "exact": Method(matching.exact, f"{_LAST_LINE}."),
    "numeric": Method(matching.numeric, f"{_LAST_LINE}."),
    "items": Method(matching.items, f"{_LAST_LINE}, with semicolons between its items."),
    "table": Method(matching.table, "Give the answer as one Markdown table."),
    "artefacts": Method(artefacts.deliverables, "Write the deliverables to /outputs."),
    "equivalent": Method(rubrics.equivalent, f"{_LAST_LINE}.", by_model=True),
    "rubric": Method(rubrics.out_of_ten, by_model=True),
    "criteria": Method(rubrics.every_criterion, by_model=True),
    "weighted": Method(rubrics.weighted, by_model=True),
    EXTERNAL: Method(_elsewhere),
}
