"""Process review: scores how a task was worked on, on the six headings of HDS6, and writes a repair note."""

import json
from collections.abc import Sequence
from contextlib import closing
from itertools import accumulate

from apodex_cli.agent import asking
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.request import request_text, standing_task
from apodex_cli.session import history
from apodex_cli.session.events import (
    MAIN,
    Appraised,
    Called,
    Checked,
    Event,
    Message,
    Observed,
    Replied,
    Rewound,
)
from apodex_cli.session.log import Log
from apodex_cli.session.records import Score
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.clipping import clip

HEADINGS = {
    "tools": "choosing tools, calling them and reading their results",
    "repair": "fixing the cause of a failure, and confirming the fix",
    "alternatives": "weighing rival explanations",
    "coherence": "keeping the state and the constraints straight",
    "evidence": "tying claims to observations",
    "scope": "saying where a conclusion stops holding",
}
MOST_POINTS = 5
_STEP_CHARS, _MOST_CHARS = 300, 16_000
_CITED, _REASON, _NOTE = 3, 200, 500


def steps(events: Sequence[Event]) -> dict[int, str]:
    """By event id. How the task ended is not among them, nor anything that a reviewer said."""
    asides = {event.id - 1 for event in events if isinstance(event, Rewound) and not event.reason}
    described = ((event, _describe(event)) for event in events if event.id not in asides)
    return {
        event.id: ("" if event.agent == MAIN else f"{event.agent}: ") + _short(text)
        for event, text in described
        if text and not event.agent.startswith("reviewer")
    }


async def appraise(events: Sequence[Event], log: Log, config: AgentConfig) -> Appraised:
    """It reads `events` and nothing else, so no grader's word can reach the note. `log` gets the exchange."""
    model, budget = config.model, Budget(1, config.reply_tokens, None)
    task = await standing_task(events, log, config, budget)
    if not (every := steps(history.since(events, task.id))):
        raise Stop(Status.ERROR, "The task ended before its first step, so there is nothing to review.")
    shown = _fitted(every, min(model.window, _MOST_CHARS))
    score = asking.record(
        steps=asking.several(asking.one_of([*shown]), _CITED, 1),
        reason=asking.text(_REASON),
        points=asking.one_of(range(1, MOST_POINTS + 1)),
    )
    schema = asking.record(**dict.fromkeys(HEADINGS, score), note=asking.text(_NOTE))
    question = prompt(
        "appraise",
        task=clip(request_text(events, task), model.window // 2),
        steps=shown,
        omitted=len(every) - len(shown),
        headings=HEADINGS,
    )
    with closing(asking.reviewer(log, config)) as dialogue:
        found = await asking.ask(dialogue, budget, question, schema, config.seed)
    if not found:
        raise Stop(
            Status.ERROR, "The model gave no review that cites real steps. Try again, or another --model."
        )
    scores = [
        Score(heading=name, **found[name] | {"steps": sorted({*found[name]["steps"]})}) for name in HEADINGS
    ]
    return log.append(Appraised(task=task.id, scores=tuple(scores), note=found["note"]))


def _describe(event: Event) -> str:
    match event:
        case Message(by_user=True):
            return f"The user added: {event.text}"
        case Replied() if event.text:
            return f"It said: {event.text}"
        case Called():
            return f"It called {event.name} {json.dumps(event.arguments, ensure_ascii=False)}"
        case Observed():
            return f"Result: {event.text}"
        case Checked():
            return f"The check `{event.command}` " + (
                "passed." if event.passed else f"failed: {event.output}"
            )
        case Rewound() if event.reason:
            return f"The attempt was taken back. {event.reason}"
    return ""


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _STEP_CHARS else f"{text[: _STEP_CHARS // 2]} … {text[-_STEP_CHARS // 2 :]}"


def _fitted(every: dict[int, str], char_budget: int) -> dict[int, str]:
    """The first and the last steps, by turns, for as long as there is room."""
    numbers = sorted(enumerate(every), key=lambda pair: min(pair[0], len(every) - 1 - pair[0]))
    sizes = accumulate(len(every[number]) for _, number in numbers)
    kept = {number for (_, number), size in zip(numbers, sizes, strict=True) if size <= char_budget}
    return {number: text for number, text in every.items() if number in kept}
