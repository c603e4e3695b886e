"""Says what a script's task is doing while its transcript is silent."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from apodex_cli.frontends.transcript import Transcript

_FIRST_SECONDS = 10
_EVERY_SECONDS = 30


@contextmanager
def heartbeat(transcript: Transcript) -> Iterator[None]:
    # Loading the model has a display of its own, so that time is no silence.
    transcript.printed_at = time.monotonic()
    beating = asyncio.create_task(_beat(transcript))
    try:
        yield
    finally:
        beating.cancel()


async def _beat(transcript: Transcript) -> None:
    """It goes by the clock, because some servers send nothing until a tool call is complete."""
    while True:
        since = transcript.printed_at
        await asyncio.sleep(since + _FIRST_SECONDS - time.monotonic())
        while transcript.printed_at == since:
            transcript.remind()
            await asyncio.sleep(_EVERY_SECONDS)
