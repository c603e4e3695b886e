"""Parses the files that are named as arguments, and prints one line of JSON for each."""

import json
import signal
import sys
from bisect import bisect
from dataclasses import asdict
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from types import ModuleType

from apodex_cli.documents import kinds
from apodex_cli.documents.document import MOST_CHARACTERS, Document, Unreadable, one_line
from apodex_cli.documents.parsers.stand_ins import actual_kind, refuse_stand_ins

# By name, so that a PDF does not wait for the spreadsheet library to load.
_PARSERS = {
    ".pdf": "pdf",
    ".docx": "word",
    ".pptx": "slides",
    ".doc": "old_office",
    ".ppt": "old_office",
    ".odt": "opendocument",
    ".odp": "opendocument",
    kinds.NOTEBOOK: "notebook",
    **dict.fromkeys(kinds.PICTURES, "picture"),
    **dict.fromkeys(kinds.WORKBOOKS, "workbook"),
    **dict.fromkeys(kinds.DELIMITED, "delimited"),
}


def main() -> None:
    seconds, cell_range, *paths = sys.argv[1:]
    for path in paths:
        # With no handler this ends the process, also in the middle of a library's native code.
        signal.alarm(int(seconds))
        print(json.dumps(_answer(Path(path), cell_range)), flush=True)


def _answer(path: Path, cell_range: str) -> object:
    """A document, the reason why there is none, or null if this Python lacks a library."""
    try:
        refuse_stand_ins(path)
        if cell_range:
            return asdict(_bounded(_parser("cell_range").parse(path, cell_range)))
        kind = actual_kind(path)
        document = _parser(_PARSERS.get(kind, "prose")).parse(path)
        if kind != kinds.suffix(path.name):
            document.flaw = document.flaw or f"it is a {kind} file, despite its name"
        return asdict(_bounded(document))
    except ImportError:
        return None
    except Unreadable as error:
        return str(error)
    except PermissionError:
        return "may not be read. Check its permissions."
    except Exception as error:
        # On a damaged file the libraries raise errors of every type.
        kind, detail = path.suffix[1:].upper(), one_line(str(error))[:160] or type(error).__name__
        return f"is damaged, or is not a real {kind} file ({detail})."


def _parser(name: str) -> ModuleType:
    try:
        return import_module(f"{__package__}.{name}")
    except OSError as error:
        raise ImportError(name) from error


def _bounded(document: Document) -> Document:
    kept = bisect(list(accumulate(map(len, document.lines))), MOST_CHARACTERS)
    document.cut |= kept < len(document.lines)
    document.lines = [line.encode(errors="replace").decode() for line in document.lines[:kept]]
    document.sections = [section for section in document.sections if section.start < kept]
    return document
