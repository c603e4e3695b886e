"""A script's stdout or stderr, which may close, fill up or stall at any moment."""

import errno
import io
import os
import select
from collections.abc import Callable
from typing import Any

_PATIENCE_SECONDS = 1


class Outlet(io.RawIOBase):
    """Unbuffered, and never raises: it is written from the middle of steps that have to be completed."""

    def __init__(
        self,
        descriptor: int,
        stopping: Callable[[], bool],
        on_failure: Callable[[OSError], None] | None = None,
    ) -> None:
        self.failure: OSError | None = None
        self._descriptor = descriptor
        self._stopping = stopping
        self._on_failure = on_failure

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        left = memoryview(data)
        while left and not self.failure:
            try:
                # A pipe with any room takes PIPE_BUF bytes without blocking.
                if select.select([], [self._descriptor], [], _PATIENCE_SECONDS)[1]:
                    left = left[os.write(self._descriptor, left[: select.PIPE_BUF]) :]
                elif self._stopping():
                    raise OSError(errno.ETIMEDOUT, "nobody reads it")
            except BlockingIOError:
                continue
            except OSError as error:
                self.failure = error
                if self._on_failure:
                    self._on_failure(error)
        return len(data)
