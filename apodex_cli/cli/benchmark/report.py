"""`apodex bench`: runs the workloads on the user's model, and prints each figure as it comes."""

import statistics
import time
from pathlib import Path

from apodex_cli.app import settings
from apodex_cli.app.model import open_model
from apodex_cli.cli.benchmark import workloads
from apodex_cli.frontends.progress import progress_bars
from apodex_cli.frontends.safe import open_console, printable
from apodex_cli.session.status import UsageError

_WINDOW = 4096
_PROSE_TOKENS = 48
_COPY_TOKENS = 256


async def report(name: str | None, threads: int | None, rounds: int) -> None:
    flags = {key: value for key, value in (("model", name), ("threads", threads)) if value is not None}
    chosen = settings.load(Path.cwd(), flags | {"context": _WINDOW, "cache_gb": 0}, {})
    if chosen.endpoint:
        raise UsageError("bench measures a local model. Remove the endpoint setting for this command.")
    started = time.perf_counter()
    with progress_bars(open_console(stderr=True)) as on_progress:
        model, _ = await open_model(chosen, on_progress, sequences=len(workloads.TOPICS))
    try:
        _show(f"{printable(model.name)}: loading", time.perf_counter() - started, "s")
        conversation = await workloads.at_depth(model)
        print(
            f"At a depth of {model.window - conversation.free_tokens} tokens, medians of {rounds}:",
            flush=True,
        )
        rates = [(await workloads.reading(conversation)).read_rate for _ in range(rounds)]
        _show("reading a prompt", statistics.median(rates))
        rates = [(await workloads.prose(conversation, _PROSE_TOKENS)).write_rate for _ in range(rounds)]
        _show("writing prose", statistics.median(rates))
        rates = [(await workloads.rewrite(conversation, _COPY_TOKENS)).write_rate for _ in range(rounds)]
        _show("rewriting a file", statistics.median(rates))
        rates = [await workloads.stories(conversation, _PROSE_TOKENS, together=True) for _ in range(rounds)]
        _show("four replies at once, in all", statistics.median(rates))
    finally:
        await model.close()


def _show(label: str, value: float, unit: str = "tokens/s") -> None:
    print(f"{label:32} {value:7.1f} {unit}", flush=True)
