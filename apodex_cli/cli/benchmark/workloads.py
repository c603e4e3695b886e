"""The work that is timed. Each starts from the agent's own prefix and a 100-line file that has been read."""

import asyncio
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from importlib.resources import files

from apodex_cli.agent.prompting import prompt
from apodex_cli.tools.create import CREATE_FILE
from apodex_cli.tools.registry import ALWAYS_OFFERED
from inference.conversation import (
    Conversation,
    Delta,
    Mark,
    Model,
    Reading,
    Reply,
    Request,
    RequiredCall,
    UserTurn,
)

SAMPLE = files(__package__).joinpath("sample.txt").read_text("utf-8")
SHOWN = f"stock.py:\n```python\n{SAMPLE}```"
# A template that prints the date would void saved state in a run that crosses midnight.
_DAY = date(2026, 1, 1)
STORY = "Leave the code. Write a long story about {}, without tools."
TOPICS = ("a lighthouse", "an orchard", "a night train", "a glacier")


@dataclass(frozen=True)
class Timing:
    reply: Reply
    reading: float
    writing: float

    @property
    def read_rate(self) -> float:
        usage = self.reply.usage
        return (usage.prompt_tokens - usage.cached_tokens) / self.reading

    @property
    def write_rate(self) -> float:
        """The first token comes with the prompt."""
        return (self.reply.usage.completion_tokens - 1) / self.writing


def opened(model: Model) -> Conversation:
    tools = [tool.basic_spec() for tool in ALWAYS_OFFERED]
    return model.start(prompt("system", network=False), tools, thinking=False, today=_DAY)


async def timed(conversation: Conversation, text: str, request: Request) -> Timing:
    conversation.append(UserTurn(text))
    started = read = time.perf_counter()

    def watch(delta: Delta) -> None:
        nonlocal read
        if isinstance(delta, Reading):
            read = time.perf_counter()

    reply = await conversation.generate(request, watch)
    return Timing(reply, read - started, time.perf_counter() - read)


async def at_depth(model: Model) -> Conversation:
    conversation = opened(model)
    await timed(conversation, SHOWN, Request(1))
    conversation.rewind(Mark(1))
    conversation.append(Reply("I have read it."))
    return conversation


async def aside(conversation: Conversation, text: str, request: Request) -> Timing:
    """In a fork, or the next round would draft from this one's reply."""
    with closing(conversation.fork()) as fork:
        return await timed(fork, text, request)


async def reading(conversation: Conversation) -> Timing:
    return await aside(conversation, f"{time.time()}\n{SAMPLE[:1100]}", Request(1))


async def prose(conversation: Conversation, tokens: int) -> Timing:
    return await aside(conversation, STORY.format(TOPICS[0]), Request(tokens, seed=1))


async def rewrite(conversation: Conversation, tokens: int) -> Timing:
    """The schema fixes how the file begins, or a small model would write only the changed line."""
    text = (
        "Write stock.py again with create_file: all 100 lines, exactly as they are, but with LOW_STOCK = 8."
    )
    content = {"type": "string", "pattern": f"^{SAMPLE.partition(' csv')[0]}"}
    form = RequiredCall(0, (CREATE_FILE.basic_spec(content=content),))
    return await aside(conversation, text, Request(tokens, form, extra_temperature=-1))


async def stories(conversation: Conversation, tokens: int, *, together: bool) -> float:
    """Tokens a second over four forks, whose prompts have been read."""
    forks = [conversation.fork() for _ in TOPICS]
    for fork, topic in zip(forks, TOPICS, strict=True):
        await timed(fork, STORY.format(topic), Request(1))
        fork.rewind(Mark(len(fork.turns) - 1))
    started = time.perf_counter()
    works = [fork.generate(Request(tokens, seed=1), lambda _: None) for fork in forks]
    replies = await asyncio.gather(*works) if together else [await work for work in works]
    seconds = time.perf_counter() - started
    for fork in forks:
        fork.close()
    return sum(reply.usage.completion_tokens for reply in replies) / seconds
