"""Measures the model at work: how full its window is, how fast it writes, how long it has yet to read."""

import time

from inference.conversation import Reading, Usage

_SHORTEST_SAMPLE = 0.5


class Meter:
    def __init__(self) -> None:
        self.used = 0
        self.speed: float | None = None
        self._reading_since = 0.0
        self._writing_since: float | None = None
        self._written = 0

    def reading(self, progress: Reading) -> str:
        now = time.monotonic()
        if not progress.done:
            self._reading_since = now
        label = f"Reading {progress.done}/{progress.total} tokens"
        if not progress.done:
            return label
        left = (now - self._reading_since) * (progress.total - progress.done) / progress.done
        return f"{label}, {duration(left)} left"

    def wrote(self) -> None:
        """A delta is about a token. The reply's own count corrects it."""
        if self._writing_since is None:
            self._writing_since, self._written = time.monotonic(), 0
        else:
            self._written += 1
            self._measure(self._written)

    def replied(self, usage: Usage) -> None:
        if usage.completion_tokens:
            self._measure(usage.completion_tokens - 1)
            self.used = usage.prompt_tokens + usage.completion_tokens
        self._writing_since = None

    def _measure(self, tokens: int) -> None:
        if self._writing_since and (seconds := time.monotonic() - self._writing_since) > _SHORTEST_SAMPLE:
            self.speed = tokens / seconds


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
