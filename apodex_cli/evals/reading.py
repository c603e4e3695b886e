"""Reads the files that describe tasks."""

import hashlib
import os
from pathlib import Path

from pydantic import ValidationError

from apodex_cli.documents.text import decode
from apodex_cli.session.status import UsageError

_LARGEST = 256 << 20


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise UsageError(f"{path} is missing.")
    if path.stat().st_size > _LARGEST:
        raise UsageError(f"{path} is larger than 256 MB. Split it.")
    return path.read_bytes()


def read_text(path: Path) -> str:
    if not (decoded := decode(read_bytes(path))):
        raise UsageError(f"{path} is not a text file. Save it as UTF-8.")
    return decoded.text.replace("\r\n", "\n")


def first_fault(error: ValueError) -> str:
    if isinstance(error, UnicodeError):
        return f"{error}. Save it as UTF-8"
    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors()[0]
    return ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"])))


def files_in(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.relative_to(folder).parts)
    return sorted(filter(Path.is_file, paths))


def digest(folder: Path, *, without: Path | None = None) -> str:
    whole = hashlib.sha256()
    for path in (path for path in files_in(folder) if path != without):
        with path.open("rb") as file:
            whole.update(os.fsencode(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]
