"""Which status each kind of failure ends a run with."""

import asyncio
import os
import traceback

from apodex_cli.session.status import Status, Stop
from checkpoints.errors import CheckpointError
from inference.conversation import ContextFull, InferenceError, ModelUnusable
from quant.errors import ModelError
from sandbox.errors import JailError


def as_stop(failure: BaseException) -> Stop:
    match failure:
        case Stop():
            return failure
        case asyncio.CancelledError(args=(Stop() as reason,)):
            return reason
        case asyncio.CancelledError() | KeyboardInterrupt():
            return Stop(Status.INTERRUPTED, "Interrupted.")
        case ModelError() | ModelUnusable() | JailError():
            return Stop(Status.SETUP, str(failure))
        case ContextFull():
            return Stop(Status.BUDGET, str(failure))
        case InferenceError() | CheckpointError() | OSError():
            return Stop(Status.ERROR, str(failure))
        case _:
            if os.environ.get("APODEX_CLI_DEBUG"):
                traceback.print_exception(failure)
            return Stop(
                Status.ERROR, f"A fault in apodex: {failure!r}. APODEX_CLI_DEBUG=1 shows the traceback."
            )
