"""A session's log as a trajectory in ATIF, the Agent Trajectory Interchange Format."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from apodex_cli.session import history
from apodex_cli.session.events import (
    MAIN,
    Checked,
    Compacted,
    Ended,
    Event,
    Message,
    Observed,
    Replied,
    Rewound,
)

Json = dict[str, Any]


def trajectory(events: Sequence[Event], session_id: str, model: str) -> Json:
    """Every attempt is there, in the order of the log. Those that were taken back are marked."""

    def of(agent: str) -> Json:
        own = [event for event in events if event.agent == agent]
        steps = _steps(own, {event.id for event in history.branch(own)})
        totals = {f"total_{name}": count for name, count in asdict(history.usage(own)).items()}
        return {
            "schema_version": "ATIF-v1.7",
            "session_id": session_id,
            "trajectory_id": f"{session_id}/{agent}",
            "agent": {"name": "apodex", "version": version("apodex-cli"), "model_name": model},
            "steps": steps,
            "final_metrics": totals | {"total_steps": len(steps)},
        }

    others = map(of, dict.fromkeys(event.agent for event in events if event.agent != MAIN))
    workers = [worker for worker in others if worker["steps"]]
    return of(MAIN) | ({"subagent_trajectories": workers} if workers else {})


def _steps(events: Sequence[Event], standing: set[int]) -> list[Json]:
    steps: list[Json] = []
    callers: dict[str, Json] = {}
    for event in events:
        if isinstance(event, Observed) and event.call_id in callers:
            results = callers[event.call_id].setdefault("observation", {"results": []})["results"]
            results.append({"source_call_id": event.call_id, "content": event.text})
        elif content := _content(event):
            step = {
                "step_id": len(steps) + 1,
                "timestamp": datetime.fromtimestamp(event.time, UTC).isoformat(),
                **content,
                "extra": {"event": event.id, "abandoned": event.id not in standing},
            }
            steps.append(step)
            if isinstance(event, Replied):
                callers |= {call.id: step for call in event.calls}
    return steps


def _content(event: Event) -> Json | None:
    match event:
        case Message():
            return {"source": "user", "message": event.text}
        case Replied():
            calls = [
                {"tool_call_id": call.id, "function_name": call.name, "arguments": dict(call.arguments)}
                for call in event.calls
            ]
            optional = {"reasoning_content": event.thinking, "tool_calls": calls}
            given = {name: value for name, value in optional.items() if value}
            return {"source": "agent", "message": event.text, **given, "metrics": asdict(event.usage)}
        case Checked():
            text = f"Check {'passed' if event.passed else 'failed'}: {event.command}\n{event.output}"
        case Compacted() | Observed():
            text = event.text
        case Rewound():
            text = f"Went back. {event.reason}"
        case Ended():
            text = f"Ended: {event.status}. {event.error or ''}"
        case _:
            return None
    return {"source": "system", "message": text.strip()}
