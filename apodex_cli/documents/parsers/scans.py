"""Reads by OCR the pages that standard input lists, and prints a line of JSON for each until time is up."""

import json
import signal
import sys
import time
from pathlib import Path

from apodex_cli.documents import kinds


def main() -> None:
    seconds_per_page, seconds = map(float, sys.argv[1:])
    deadline = time.monotonic() + seconds
    try:
        from apodex_cli.documents.parsers import ocr, pdf, picture

        recogniser = ocr.Recogniser()
    except (ImportError, OSError):
        print("null")
        return
    for path, number in json.load(sys.stdin):
        signal.alarm(int(seconds_per_page))
        source = picture if kinds.is_picture(path) else pdf
        print(json.dumps(recogniser.read(source.rendered(Path(path), number))), flush=True)
        if time.monotonic() > deadline:
            break
