"""Questions to the user."""

import sys
import termios
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from apodex_cli.frontends.safe import one_line
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.workspace import Proposal

YES, NO = ("y", "yes"), ("n", "no")

asker: ContextVar[Callable[[str], Awaitable[str]] | None] = ContextVar("asker", default=None)
"""Set by the interactive prompt, which holds the keyboard."""


async def ask(question: str) -> str:
    """The choices follow the question mark. In a shell, Ctrl-C and Ctrl-D answer with nothing."""
    if at_prompt := asker.get():
        return await at_prompt(question)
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


async def nobody_to_ask(proposal: Proposal) -> None:
    action = {"edit": "Changing", "host": "Contacting"}.get(proposal.kind, "Running")
    raise Stop(
        Status.DENIED, f"{action} `{one_line(proposal.subject, 80)}` needs approval. Pass --yes to give it."
    )
