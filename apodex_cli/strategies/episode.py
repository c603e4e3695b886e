"""Sees an episode through. Only an action ends it, so an answer does not, and no workflow applies."""

from apodex_cli.agent.loop import Agent, stuck
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.task import TaskSpec
from apodex_cli.session import history
from apodex_cli.session.events import Task
from apodex_cli.session.status import Unverified
from apodex_cli.tools.actions import actions_among
from apodex_cli.verify.checks import Checks
from inference.conversation import Request, RequiredCall

_MOST_IDLE_TURNS = 4
_LAST_TURNS = 3
_PREAMBLE_TOKENS = 40


async def play(agent: Agent, task: TaskSpec, checks: Checks) -> str:
    actions, budget = actions_among(agent.config.tools.values()), agent.budget
    begun = history.last(agent.log.events, Task)
    agent.dialogue.say(prompt("episode", task=task.text, advice=begun and begun.advice))
    # Left to itself, a small model describes the actions, and makes up their results.
    form = RequiredCall(_PREAMBLE_TOKENS, tuple(each.basic_spec() for each in actions))
    idle = 0
    while True:
        await agent.catch_up()
        if 0 < (left := budget.max_turns - budget.turns) <= _LAST_TURNS:
            agent.dialogue.say(prompt("episode_open", turns=left))
        turn = await agent.turn(Request(budget.reply_tokens, form if agent.config.guided else None))
        if any(each.is_over() for each in actions):
            return turn.reply.text
        idle = idle + 1 if turn.fault or turn.is_answer else 0
        if idle >= _MOST_IDLE_TURNS:
            if turn.fault:
                raise stuck(turn.fault.value)
            raise Unverified("The model stopped without ending the episode.", turn.reply.text)
        if turn.is_answer:
            agent.dialogue.say(prompt("episode_open", turns=None))
