"""What can go wrong with the jail, and with a file inside it."""

from collections.abc import Iterator
from contextlib import contextmanager


class JailError(Exception):
    """The jail cannot start or was set up wrongly. The message is one line for the user, with the remedy."""


class FileError(Exception):
    """A file operation failed and changed no file. The message is for the model."""


class MissingFile(FileError):
    """There is no such file."""


class StaleFile(FileError):
    """The file is no longer what the writer expected to replace."""


class Overrun(Exception):
    """A command passed a limit and was stopped. The message says which, and what to do, for the model."""


@contextmanager
def preparing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JailError(
            f"Cannot prepare the jail: {error}. Check that path, and the free disk space."
        ) from None
