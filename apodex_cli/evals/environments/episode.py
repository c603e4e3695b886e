"""One try at an environment: its actions as the agent's tools, and its own score as the verdict."""

import json
import re
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from apodex_cli.evals.environments.process import Process
from apodex_cli.evals.judges.verdict import Grade, JudgeError, Submission, Verdict
from apodex_cli.evals.reading import first_fault
from apodex_cli.evals.stage import Stage
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.actions import Action
from apodex_cli.tools.clipping import clip_pageable
from apodex_cli.tools.tool import Effect, Json, Observation
from apodex_cli.tools.workspace import Workspace

JUDGE = "environment"
_PARAMS = "params"
_REASON_CHARS = 500


class _Offer(BaseModel):
    doc: str
    cost: float


class Opening(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    brief: str = Field(min_length=1)
    actions: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")], _Offer] = Field(min_length=1)


class _Step(BaseModel):
    envelope: dict[str, Any]
    done: bool


class _Result(BaseModel):
    score: float = Field(strict=True, allow_inf_nan=False)
    feedback: Any = None


class Ending(BaseModel):
    done: bool
    result: Any
    trajectory: list[Any]

    def verdict(self) -> Verdict:
        if not self.done:
            return Verdict.of(False, "The episode was not ended, so it scores nothing.")
        try:
            result = _Result.model_validate(self.result)
        except ValueError as error:
            raise JudgeError(f"The environment ended without a score: {first_fault(error)}.") from None
        lines = result.feedback if isinstance(result.feedback, list) else [result.feedback or ""]
        return Verdict.scored(result.score, "; ".join(map(str, lines))[:_REASON_CHARS])


class Episode:
    name = JUDGE

    def __init__(self, process: Process, opening: Opening) -> None:
        self._process, self._is_over = process, False
        self.tools = tuple(
            Action(
                name,
                f"{offer.doc} (costs {offer.cost:g})",
                _schema(name, opening.brief),
                Effect.READS,
                partial(self._act, name),
                is_over=lambda: self._is_over,
            )
            for name, offer in opening.actions.items()
        )

    async def prepare(self, stage: Stage) -> Grade:
        return self._grade

    async def _act(self, name: str, given: Json, workspace: Workspace, char_budget: int) -> Observation:
        try:
            step = await self._process.ask(_Step, "act", name=name, params=_params(given))
        except JudgeError as error:
            raise Stop(Status.ERROR, str(error)) from None
        if step.done:
            self._is_over = True
            # The last reply has the score and often the answer, which a process review must not read.
            return Observation("The episode is over.")
        shown = {key: value for key, value in step.envelope.items() if key != "protocol"}
        text = json.dumps(shown, ensure_ascii=False).encode(errors="replace").decode()
        return Observation(await clip_pageable(text, workspace, char_budget), ok=shown.get("status") == "ok")

    async def _grade(self, submission: Submission) -> Verdict:
        try:
            ending = await self._process.ask(Ending, "ending")
        except JudgeError:
            (submission.evidence / "grader.txt").write_text(self._process.service.errors, encoding="utf-8")
            raise
        (submission.evidence / "grader.txt").write_text(json.dumps(ending.result, indent=1) + "\n")
        rows = (json.dumps(row) + "\n" for row in ending.trajectory)
        (submission.evidence / "episode.jsonl").write_text("".join(rows))
        return ending.verdict()


def _schema(action: str, brief: str) -> Json:
    """An environment names an action's parameters only in its brief, and checks their types itself.

    They go into one object, since an XML call could not tell the text `[]` from a list without a type.
    """
    signatures = re.findall(rf"(?m)^[ \t]*{re.escape(action)}\(([^()\n]*)\)", brief)
    if signatures and not any(signatures):
        return {"type": "object", "properties": {}}
    parts = [part.strip() for part in max(signatures, key=len, default="").split(",")]
    params = {
        "type": "object",
        "properties": {found[0]: {} for part in parts if (found := re.match(r"[A-Za-z_]\w*", part))},
        "required": list(dict.fromkeys(part for part in parts if re.fullmatch(r"[A-Za-z_]\w*", part))),
        "additionalProperties": True,
    }
    return {"type": "object", "properties": {_PARAMS: params}, "required": [_PARAMS]}


def _params(given: Json) -> Json:
    """A server that holds the model to no schema lets it quote the object, or follow the brief's spelling."""
    inner = given.get(_PARAMS) if len(given) == 1 else None
    if isinstance(inner, str):
        with suppress(ValueError):
            inner = json.loads(inner)
    return inner if isinstance(inner, dict) else dict(given)
