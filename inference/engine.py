"""The one thread that loads the model and computes."""

import asyncio
import atexit
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Generic, TypeVar

from inference.conversation import InferenceError
from inference.scheduled import Job
from inference.scheduler import Scheduler

_PAUSE_SECONDS = 2
"""Idle for this long, the engine is waiting for a person or a long command, and has time to save."""
# A write cannot be stopped, so a large one waits for a pause some ten times as long as it will take.
_BYTES_PER_SECOND_OF_PAUSE = 40e6

Loaded = TypeVar("Loaded")
Loader = Callable[[ExitStack, Callable[[], bool]], tuple[Scheduler, Loaded]]
"""Registers what must be freed on the stack, and gives up when the callback turns false."""


class Engine(Generic[Loaded]):
    def __init__(self, load: Loader[Loaded]) -> None:
        self._inbox: queue.SimpleQueue[Callable[[Scheduler], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._stopping = False
        self._loaded: Future[Loaded] = Future()
        self._loaded.set_running_or_notify_cancel()
        # Python joins other threads before it runs exit handlers, so only a daemon can be stopped by one.
        self._thread = threading.Thread(target=self._run, args=(load,), name="engine", daemon=True)
        atexit.register(self._stop_and_wait)
        self._thread.start()

    async def loaded(self) -> Loaded:
        try:
            return await asyncio.wrap_future(self._loaded)
        except asyncio.CancelledError:
            self._stop()
            raise

    def submit(self, job: Job) -> None:
        with self._lock:
            if self._stopping:
                raise InferenceError("The model is closed. Load it again.")
            self._inbox.put(lambda scheduler: scheduler.submit(job))

    def release(self, owner: object) -> None:
        self._inbox.put(lambda scheduler: scheduler.release(owner))

    async def close(self) -> None:
        self._stop()
        await asyncio.to_thread(self._thread.join)
        atexit.unregister(self._stop_and_wait)

    def _stop(self) -> None:
        with self._lock:
            self._stopping = True
            self._inbox.put(lambda _: None)

    def _stop_and_wait(self) -> None:
        """Exiting in the middle of a batch would unload llama.cpp under its own threads."""
        self._stop()
        while self._thread.is_alive():
            with suppress(KeyboardInterrupt):
                self._thread.join()

    def _run(self, load: Loader[Loaded]) -> None:
        with ExitStack() as resources:
            try:
                scheduler, loaded = load(resources, lambda: not self._stopping)
            except Exception as error:
                self._loaded.set_exception(error)
                return
            self._loaded.set_result(loaded)
            reason: Exception = InferenceError("The model was closed before it had replied.")
            try:
                self._serve(scheduler)
                scheduler.close()
            except Exception as error:
                reason = error
            self._stop()
            self._read_inbox(scheduler)
            for job in scheduler.jobs:
                job.fail(reason)

    def _serve(self, scheduler: Scheduler) -> None:
        while not self._stopping:
            if scheduler.jobs:
                scheduler.step()
            elif not scheduler.tidy():
                self._wait(scheduler)
            self._read_inbox(scheduler)

    def _wait(self, scheduler: Scheduler) -> None:
        pause = max(_PAUSE_SECONDS, scheduler.held_bytes() / _BYTES_PER_SECOND_OF_PAUSE)
        try:
            self._inbox.get(timeout=pause)(scheduler)
        except queue.Empty:
            scheduler.rest()
            if not scheduler.tidy():
                self._inbox.get()(scheduler)

    def _read_inbox(self, scheduler: Scheduler) -> None:
        while not self._inbox.empty():
            self._inbox.get()(scheduler)
