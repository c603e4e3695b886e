"""Progress bars for downloading and converting models."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from apodex_cli.frontends.safe import plain, printable
from quant.progress import OnProgress, Progress


@contextmanager
def progress_bars(console: Console) -> Iterator[OnProgress]:
    """Without a terminal, one line for each stage."""
    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
    )
    tasks: dict[str, progress.TaskID] = {}

    def show(update: Progress) -> None:
        if update.label not in tasks:
            tasks[update.label] = bars.add_task(printable(update.label), total=update.total)
            if console.is_interactive:
                bars.start()
            else:
                console.print(plain(update.label))
        bars.update(tasks[update.label], completed=update.done, total=update.total)

    try:
        yield show
    finally:
        if bars.live.is_started:
            bars.stop()
