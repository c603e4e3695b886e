"""Questions to the user."""

import sys
import termios
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from apodex_cli.frontends.safe import one_line
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.workspace import Proposal

YES, NO = ("y", "yes"), ("n", "no")


@dataclass(frozen=True)
class Standing:
    """An answer that also holds for later questions, for a front end that offers it as a button."""

    letter: str
    label: str
    allows: bool


Asker = Callable[[str, Sequence[Standing]], Awaitable[str]]
asker: ContextVar[Asker | None] = ContextVar("asker", default=None)
"""Set by the interactive prompt, which holds the keyboard."""


async def ask(question: str, standing: Sequence[Standing] = ()) -> str:
    """The choices follow the question mark. In a shell, Ctrl-C and Ctrl-D answer with nothing."""
    if at_prompt := asker.get():
        return await at_prompt(question, standing)
    if not sys.stdin.isatty():
        raise Stop(Status.DENIED, "This needs approval, and there is no terminal. Pass --yes to give it.")
    from prompt_toolkit import PromptSession
    from prompt_toolkit.input.typeahead import clear_typeahead

    session: PromptSession[str] = PromptSession()
    # What was typed before the question appeared is no answer to it.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    clear_typeahead(session.input)
    try:
        return (await session.prompt_async(question, handle_sigint=False)).strip()
    except (KeyboardInterrupt, EOFError):
        return ""


async def confirmed(question: str) -> bool:
    return (await ask(f"{question} [y/N] ")).lower() in YES


def chosen(answer: str, listed: Sequence[str]) -> list[str] | None:
    """Those that it names by their numbers, from 1. None unless it consists of such numbers."""
    numbered = {str(number): each for number, each in enumerate(listed, 1)}
    numbers = answer.replace(",", " ").split()
    return [numbered[number] for number in numbers] if numbers and numbered.keys() >= set(numbers) else None


async def nobody_to_ask(proposal: Proposal) -> None:
    action = {"edit": "Changing", "host": "Contacting"}.get(proposal.kind, "Running")
    raise Stop(
        Status.DENIED, f"{action} `{one_line(proposal.subject, 80)}` needs approval. Pass --yes to give it."
    )
