"""The ReAct loop."""

from collections.abc import Sequence
from dataclasses import dataclass

from apodex_cli.agent.budget import Budget
from apodex_cli.agent.compaction import Compactor
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.session.events import Called, Observed
from apodex_cli.strategies.guided.coach import Coach
from apodex_cli.tools.registry import run_call
from apodex_cli.tools.tool import Observation, Tool
from apodex_cli.tools.workspace import Workspace
from inference.conversation import ToolCall


@dataclass(frozen=True)
class Loop:
    dialogue: Dialogue
    workspace: Workspace
    tools: Sequence[type[Tool]]
    coach: Coach
    budget: Budget
    compactor: Compactor
    steering: list[str]

    async def work(self) -> str:
        """Returns the answer. Every other ending is an exception, which `failures.as_stop` names."""
        while True:
            while self.steering:
                self.dialogue.say(self.steering.pop(0), by_user=True)
                self.coach.heard_user()
            if await self.compactor.make_room():
                self.coach.compacted()
            reply = await self.coach.reply(self.budget.next_turn())
            self.budget.spend(reply.usage)
            observations = [await self._act(call) for call in reply.calls]
            if await self.coach.accepts(reply, observations) and not self.steering:
                return "" if reply.calls else reply.text

    async def _act(self, call: ToolCall) -> Observation:
        async with self.workspace.tool_lock:
            return await self._run(call)

    async def _run(self, call: ToolCall) -> Observation:
        log = self.dialogue.log
        log.append(Called(call_id=call.id, name=call.name, arguments=dict(call.arguments)))
        observation = await self.coach.objection(call) or await run_call(
            self.workspace, self.tools, call, self.dialogue.char_budget
        )
        self.coach.ran(call, observation)
        log.append(
            Observed(
                call_id=call.id,
                name=call.name,
                text=observation.text,
                ok=observation.ok,
                declined=observation.declined,
            )
        )
        return observation
