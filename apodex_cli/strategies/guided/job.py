"""What each workflow of the guided strategy is given, and the ways in which it acts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.loop import Agent, Author, Turn
from apodex_cli.agent.task import TaskSpec
from apodex_cli.session import history
from apodex_cli.session.events import Attached, Replied
from apodex_cli.verify.checks import Checks
from inference.conversation import THINKING_TOKENS, Pattern, Reply, Request, Speech, ToolCall

COLDEST = -2.0
"""Added to any temperature, it leaves only the likeliest token."""


class Redirected(Exception):
    """The user has said something more, which is the message."""


@dataclass(frozen=True)
class Job:
    agent: Agent
    task: TaskSpec
    checks: Checks
    request: str
    earlier: str = ""
    """The request and the answer before this one."""
    hints: str = ""
    """Words to search the code for."""
    is_about_prose: bool = False
    """Whether comments are what is to be written. Otherwise they would only take tokens."""
    pictures: tuple[Attached, ...] = ()
    """Those that the request is about."""

    async def sample(
        self,
        question: Question,
        tokens: int,
        regex: str,
        *,
        count: int | None = None,
        heat: float = 0.0,
        likeliest_first: bool = False,
    ) -> list[Reply]:
        agent = self.agent
        if agent.steering:
            said = "\n".join(agent.steering)
            await agent.catch_up()
            raise Redirected(said)
        request = Request(tokens + self.thinking_room, Pattern(regex), extra_temperature=heat)
        requests = [request] * (count or agent.config.settings.samples)
        # At no temperature at all, a thinking model loops.
        if likeliest_first and not self.thinking_room:
            requests[0] = replace(request, extra_temperature=COLDEST)
        return await agent.sample(replace(question, pictures=self.pictures), *requests)

    async def likeliest(self, text: str, tokens: int, regex: str) -> Reply:
        """One reply, at no temperature and without thinking."""
        (reply,) = await self.sample(Question(text, thinks=False), tokens, regex, count=1, heat=COLDEST)
        return reply

    @property
    def thinking_room(self) -> int:
        config = self.agent.config
        may_think = config.settings.thinking or (config.settings.thinking is None and config.model.thinks)
        return (config.settings.thinking_tokens or THINKING_TOKENS) if may_think else 0

    async def act(self, calls: Sequence[tuple[str, Mapping[str, object]]]) -> Turn:
        """These become the model's next calls, with the usual approval and checkpoints."""
        agent = self.agent
        adopted = [ToolCall(f"call_{agent.log.head}_{at}", *call) for at, call in enumerate(calls)]

        async def author(request: Request) -> Reply:
            return agent.dialogue.adopt(adopted)

        return await self.turn(author=author)

    async def turn(self, request: Request | None = None, author: Author | None = None) -> Turn:
        """What the user says in declining a call redirects the job."""
        turn = await self.agent.turn(request, author)
        if refusal := next((seen for seen in turn.observations if seen.declined), None):
            raise Redirected(refusal.text.partition(": ")[2])
        return turn

    def conclude(self, answer: str, *, shown: str = "") -> str:
        """It becomes the model's reply. The user has already read the start that was `shown`."""
        self.agent.log.show(Speech(answer.removeprefix(shown)))
        return self.agent.dialogue.adopt((), answer).text

    def redirected(self, said: str) -> "Job":
        return replace(self, request=f"{self.request}\n{said}")


def last_exchange(agent: Agent) -> str:
    """A later request may lean on it, as "and why?" does."""
    tasks = [pair for pair in history.by_task(history.branch(agent.log.events)) if not pair[0].is_command]
    if len(tasks) < 2:
        return ""
    task, during = tasks[-2]
    reply = history.last(during, Replied)
    return f"User: {task.text.strip()[:400]}\nYou: {reply.text[:800] if reply else ''}"
