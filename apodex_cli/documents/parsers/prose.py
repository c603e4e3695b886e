"""Plain text, with the line numbers that the file has."""

import io
from pathlib import Path

from apodex_cli.documents.document import MOST_CHARACTERS, Document, Section, Unreadable, counted
from apodex_cli.documents.text import Decoded, decode, decode_start


def parse(path: Path) -> Document:
    decoded, cut = start_of(path, MOST_CHARACTERS)
    lines = lines_of(decoded, cut)
    return Document(f"text, {'over ' * cut}{counted(len(lines), 'line')}", lines, [Section(0, "")], cut=cut)


def start_of(path: Path, size: int) -> tuple[Decoded, bool]:
    """The text of the first bytes, and whether there are more."""
    with path.open("rb") as file:
        data, cut = file.read(size), bool(file.read(1))
    if decoded := (decode_start if cut else decode)(data):
        return decoded, cut
    raise Unreadable("holds NUL bytes: it is binary, or UTF-16 with no byte order mark. Save it as UTF-8.")


def lines_of(decoded: Decoded, cut: bool) -> list[str]:
    lines = [line.rstrip("\n") for line in io.StringIO(decoded.text, newline=None)]
    return lines[:-1] if cut and len(lines) > 1 else lines
