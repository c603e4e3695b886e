"""The errors that checkpoints raise."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class CheckpointError(Exception):
    """Says in one line what happened and what to do next."""


class NotStored(CheckpointError):
    """An object is missing from the store, or damaged."""


def explain(doing: str, error: OSError) -> CheckpointError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return CheckpointError(f"Cannot {doing}: the disk is full. Free some space and try again.")
    where = f" ({error.filename!r})" if error.filename else ""
    return CheckpointError(f"Cannot {doing}: {error.strerror}{where}. Fix that and try again.")


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise explain(doing, error) from error
