"""Reads the files that describe tasks."""

from pathlib import Path

from pydantic import ValidationError

from apodex_cli.documents.text import decode
from apodex_cli.session.status import UsageError

_LARGEST = 256 << 20


def read_text(path: Path) -> str:
    if not path.is_file():
        raise UsageError(f"{path} is missing.")
    if path.stat().st_size > _LARGEST or not (decoded := decode(path.read_bytes())):
        raise UsageError(f"{path} is not a text file of at most 256 MB.")
    return decoded.text.replace("\r\n", "\n")


def first_fault(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors()[0]
    return ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"])))
