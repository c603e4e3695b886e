"""A served model's window, and the bounds on a prompt's tokens that keep a server from cutting it unseen."""

import re
from collections.abc import Sequence

from inference.conversation import ContextFull, ModelUnusable, Reply, Turn, UserTurn
from inference.endpoint_request import estimate_pictures, to_json
from inference.endpoint_servers import ServedModel

ASSUMED_WINDOW = 32768
_SMALLEST_DEFAULT_WINDOW = 4096
"""Ollama's and LM Studio's."""
_ROOMY_WINDOW = 16384
_TEMPLATE_TOKENS = 12
"""Around one message."""

_STATED_LIMIT = re.compile(r"context (?:length|size)(?: is| of(?: only)?)? \(?(\d{4,}) tokens", re.I)
_SHORT_PIECE = re.compile(r"[ ]?[A-Z]?[a-z]{1,4}|[ ]{2,4}|.", re.DOTALL)
_WORD = re.compile(r"\w+")


class Window:
    """Shared by a model's conversations. It shrinks when the server proves to hold less."""

    def __init__(self, served: ServedModel, asked: int | None) -> None:
        self._served = served
        self._asked = asked
        self._is_guess = served.may_truncate and not (served.window or asked)
        self._longest_read = 0
        self.tokens = min(filter(None, (asked, served.window)), default=ASSUMED_WINDOW)

    @property
    def caveat(self) -> str | None:
        """What the user should know of it before a task."""
        served = self._served
        if not (served.window or self._asked):
            return (
                f"The server states no window for {served.id}, so {self.tokens} tokens are assumed until it "
                "refuses a prompt or is seen to cut one. Give the true one with --context."
            )
        if served.window and served.may_truncate and served.window < (self._asked or _ROOMY_WINDOW):
            return f"{served.id} has a window of only {served.window} tokens. {served.server.widening}."
        return None

    @property
    def remedy(self) -> str:
        if self.tokens == self._asked:
            return "Raise --context, or give the model less to read."
        return f"{self._served.server.widening}, or give the model less to read."

    def refused(self, refusal: ContextFull, prompt_tokens: int) -> None:
        """Learns from a prompt of about that size, which the server found too long."""
        if stated := _STATED_LIMIT.search(str(refusal)):
            self.tokens = min(self.tokens, int(stated[1]))
        elif not self._served.window:
            self.tokens = min(self.tokens, max(prompt_tokens, self._longest_read))

    def require_whole(self, read: int, least: int) -> None:
        """The server `read` that many tokens of a prompt that has at `least` so many."""
        self._longest_read = max(self._longest_read, read)
        if not self._served.may_truncate or read >= least:
            return
        if not self._served.window:
            self.tokens = min(self.tokens, self._longest_read)
        raise ContextFull(
            f"The server cut the conversation to {read} tokens, so its reply was discarded. {self.remedy}"
        )

    def doubtful_limit(self, prompt_tokens: int) -> int | None:
        """A usual window, which the server has never exceeded and a prompt of at most that size may have."""
        limit = max(1 << (self._longest_read - 1).bit_length(), _SMALLEST_DEFAULT_WINDOW)
        return limit if self._is_guess and limit < prompt_tokens else None

    def require_safe_uncounted(self, prompt_tokens: int) -> None:
        """For a prompt of about that size, of which the server gave no count."""
        if self._is_guess and prompt_tokens > _SMALLEST_DEFAULT_WINDOW:
            raise ModelUnusable(
                "The server states no window and does not count a prompt's tokens, so it may have cut this "
                "conversation unseen. Give its window with --context."
            )


def most_tokens(turns: Sequence[Turn]) -> int:
    """A high estimate. Digits, punctuation and encoded data take a token for every byte or two."""
    text = "".join(
        f"{turn.thinking}{turn.text}{to_json([vars(call) for call in turn.calls])}"
        if isinstance(turn, Reply)
        else turn.text
        for turn in turns
    )
    wide = (len(text.encode(errors="replace")) - len(text)) // 4
    return len(_SHORT_PIECE.findall(text)) + wide + _TEMPLATE_TOKENS * len(turns) + estimate_pictures(turns)


def most_reasoning(turns: Sequence[Turn]) -> int:
    """A high estimate of the reasoning alone."""
    return most_tokens(
        [UserTurn(turn.thinking) for turn in turns if isinstance(turn, Reply) and turn.thinking]
    )


def least_tokens(turns: Sequence[Turn]) -> int:
    """A low estimate: a token seldom spans two words. Replies count as none, since templates trim them."""
    text = "\n".join(turn.text for turn in turns if not isinstance(turn, Reply))
    return min(len(_WORD.findall(text)) * 9 // 10, len(text) // 5)
