"""Judges in which a model reads the answer."""

import json
from importlib import resources
from typing import TypeVar

from jinja2 import StrictUndefined, Template
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from apodex_cli.agent.asking import Misfit, first_that_fits
from apodex_cli.evals.judges.verdict import Grade, JudgeError, Submission, Verdict
from inference.conversation import InferenceError, Reply, Request, Schema, UserTurn

_TRIES = 2
_REPLY_TOKENS = 2048
_PASSING_POINTS = 7
_PASSING_SHARE = 0.5
_NO_ANSWER = Verdict.of(False, "There is no answer.")


class _Finding(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    reason: str
    """First, so that the model has argued before it decides."""


class _Decision(_Finding):
    holds: bool


class _Points(_Finding):
    points: float = Field(ge=0, le=10)


class _Criterion(BaseModel):
    criteria: str


class _Criteria(BaseModel):
    rubric: list[_Criterion] = Field(min_length=1)


class _Weighted(BaseModel):
    rubric_detail: str
    rubric_weight: float = Field(allow_inf_nan=False)


F = TypeVar("F", bound=_Finding)


def equivalent(question: str, truth: str) -> Grade:
    async def grade(submission: Submission) -> Verdict:
        decision = await _ask(submission, _Decision, question=question, reference=truth)
        return Verdict.of(decision.holds, decision.reason)

    return _unless_blank(grade)


def out_of_ten(question: str, truth: str) -> Grade:
    async def grade(submission: Submission) -> Verdict:
        found = await _ask(submission, _Points, question=question, rubric=truth)
        return Verdict(found.points / 10, found.points >= _PASSING_POINTS, found.reason)

    return _unless_blank(grade)


def every_criterion(question: str, truth: str) -> Grade:
    rubric = _Criteria.model_validate_json(truth).rubric
    return _checklist(question, [(each.criteria, 1) for each in rubric], passing=1)


def weighted(question: str, truth: str) -> Grade:
    rubric = TypeAdapter(list[_Weighted]).validate_json(truth)
    if not any(each.rubric_weight > 0 for each in rubric):
        raise ValueError("no rubric_weight is positive")
    return _checklist(question, [(each.rubric_detail, each.rubric_weight) for each in rubric], _PASSING_SHARE)


def _checklist(question: str, criteria: list[tuple[str, float]], passing: float) -> Grade:
    """One request for each criterion. They differ only at the end, so the rest is computed once."""

    async def grade(submission: Submission) -> Verdict:
        held = [
            weight
            for criterion, weight in criteria
            if (await _ask(submission, _Decision, question=question, criterion=criterion)).holds
        ]
        score = max(sum(held), 0) / sum(weight for _, weight in criteria if weight > 0)
        return Verdict(score, score >= passing, f"{len(held)} of {len(criteria)} criteria hold.")

    return _unless_blank(grade)


def _unless_blank(grade: Grade) -> Grade:
    async def checked(submission: Submission) -> Verdict:
        return await grade(submission) if submission.answer.strip() else _NO_ANSWER

    return checked


async def _ask(submission: Submission, shape: type[F], **material: str) -> F:
    assert submission.model
    # As JSON, the answer cannot close its own quotation and go on as the judge's instructions.
    values = {"answer": json.dumps(submission.answer, ensure_ascii=False), **material}
    request = _prompt("request", **dict.fromkeys(("reference", "rubric", "criterion"), "") | values)
    conversation = submission.model.start(_prompt("system"), [])
    schema, said = shape.model_json_schema(), list[str]()

    async def attempt(fault: str | None) -> Reply:
        conversation.rewind(asked)
        seed = None if submission.seed is None else submission.seed + len(said)
        reply = await conversation.generate(
            Request(_REPLY_TOKENS, Schema(schema), seed=seed), lambda delta: None
        )
        said.append(reply.text)
        with (submission.evidence / "grader.txt").open("a", encoding="utf-8", errors="replace") as notes:
            notes.write(f"{material.get('criterion', '')}\n{reply.text}\n\n".lstrip())
        return reply

    try:
        conversation.append(UserTurn(request))
        asked = conversation.mark()
        return shape.model_validate(await first_that_fits(attempt, schema, _TRIES))
    except Misfit:
        raise JudgeError(
            f"The judge's model gave no verdict in {_TRIES} tries. It said: {said[-1][:80]!r}"
        ) from None
    except InferenceError as error:
        raise JudgeError(f"The judge's model failed. {error}") from None
    finally:
        conversation.close()


def _prompt(name: str, **values: str) -> str:
    source = resources.files(__package__).joinpath(f"{name}.txt").read_text(encoding="utf-8")
    return str(Template(source, undefined=StrictUndefined, trim_blocks=True).render(values)).strip()
