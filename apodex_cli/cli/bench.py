"""`apodex bench`."""

from typing import Annotated

from typer import Option

from apodex_cli.frontends.options import Threads

_WINDOW = 4096


def bench(
    model: Annotated[
        str | None, Option(metavar="NAME|PATH", help="The default is the one that a run takes.")
    ] = None,
    context: Annotated[
        int, Option(min=_WINDOW, metavar="N", help="The context window, in tokens.")
    ] = _WINDOW,
    threads: Threads = None,
    rounds: Annotated[int, Option(min=1, help="How often each figure is measured.")] = 3,
) -> None:
    """Measure a model's speed on this machine."""
    import asyncio

    from apodex_cli.cli.benchmark.report import report

    asyncio.run(report(model, context, threads, rounds))
