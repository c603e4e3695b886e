"""`apodex bench`."""

from typing import Annotated

from typer import Option


def bench(
    model: Annotated[
        str | None, Option(metavar="NAME|PATH", help="The default is the one that a run takes.")
    ] = None,
    threads: Annotated[int | None, Option(help="The default is the physical cores.")] = None,
    rounds: Annotated[int, Option(min=1, help="How often each figure is measured.")] = 3,
) -> None:
    """Measure a model's speed on this machine."""
    import asyncio

    from apodex_cli.cli.benchmark.report import report

    asyncio.run(report(model, threads, rounds))
