"""Reads blocks from stdin, and prints the file that they make as one line of JSON."""

import base64
import json
import pickle
import sys
from importlib import import_module

from apodex_cli.documents.blocks import Unwritable
from apodex_cli.documents.document import one_line

# By name, so that each waits only for its own library.
_WRITERS = {".docx": "word", ".xlsx": "workbook", ".pptx": "slides", ".pdf": "pdf"}


def main() -> None:
    print(json.dumps(_answer(sys.argv[1])))


def _answer(suffix: str) -> object:
    """Null if this Python lacks a library."""
    blocks = pickle.loads(base64.b64decode(sys.stdin.read()))
    remarks: list[str] = []
    try:
        data = import_module(f"{__package__}.{_WRITERS[suffix]}").write(blocks, remarks)
    except ImportError:
        return None
    except Unwritable as error:
        return {"error": str(error)}
    except Exception as error:
        # The libraries raise errors of every type.
        return {"error": f"The file could not be made: {one_line(str(error))[:200] or type(error).__name__}"}
    return {"data": base64.b64encode(data).decode(), "remarks": remarks}
