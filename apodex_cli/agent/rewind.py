"""Marks a state of the files and the conversation, and goes back to it."""

from dataclasses import dataclass

from apodex_cli.agent.loop import Agent
from apodex_cli.agent.ownership import are_own
from apodex_cli.session import history
from apodex_cli.session.events import Stepped
from apodex_cli.tools.seen import Seen


@dataclass(frozen=True)
class Mark:
    event: int
    seen: Seen


def mark(agent: Agent) -> Mark:
    return Mark(agent.dialogue.mark(), agent.workspace.seen.copy())


def steps_since(agent: Agent, start: Mark) -> list[Stepped]:
    """The model's own steps that still stand."""
    return [
        step for step in history.standing_steps(agent.log.events) if step.id > start.event and step.by_model
    ]


async def go_back(agent: Agent, start: Mark, reason: str) -> bool:
    """False, with nothing undone, where that might undo what is not the agent's own."""
    workspace, ledger = agent.workspace, agent.workspace.ledger
    if steps := steps_since(agent, start):
        plan = await ledger.plan_revert(steps)
        if any(entry.action not in ("restore", "delete") for entry in plan.entries):
            return False
        if not await are_own(workspace, steps, may_replay=not agent.config.network):
            return False
        await ledger.revert("rewind", reason, steps, plan)
    agent.dialogue.rewind(start.event, reason)
    agent.results_seen.clear()
    workspace.seen = start.seen.copy()
    return True
