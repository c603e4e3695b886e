"""Ends a script's work from outside: on a signal, a timeout, or the loss of its reader."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from apodex_cli.session.status import Status, Stop, timed_out

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class CancelScope:
    """It cancels once, and only inside `applying`, so a step is always closed and a result always written."""

    def __init__(self) -> None:
        self.stop: Stop | None = None
        """Why nothing more may start."""
        self.signalled = False
        self._cancelled = False
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[object] | None = None
        for number in SIGNALS:
            under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
            if not under_nohup:
                signal.signal(number, self._on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)

    def pull(self, stop: Stop) -> None:
        self.stop = self.stop or stop
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._cancel, self.stop)

    @contextmanager
    def applying(self, timeout: float | None = None) -> Iterator[None]:
        if self.stop:
            raise self.stop
        task = self._task = asyncio.current_task()
        self._cancelled, timer = False, None
        if timeout:
            timer = self._loop.call_later(timeout, self._cancel, timed_out(timeout))
        try:
            yield
        finally:
            self._task = None
            if timer:
                timer.cancel()
            if task and self._cancelled:
                task.uncancel()

    def _cancel(self, stop: Stop) -> None:
        if self._task and not self._cancelled:
            self._cancelled = True
            self._task.cancel(stop)

    def _on_signal(self, number: int, frame: object) -> None:
        self.signalled = True
        self.pull(Stop(Status.INTERRUPTED, "Interrupted."))
