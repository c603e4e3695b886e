"""Tells what a file really is, and names those that cannot be read as what their suffix says."""

import re
import zipfile
from pathlib import Path

from apodex_cli.documents import kinds
from apodex_cli.documents.document import ENCRYPTED, Unreadable
from apodex_cli.documents.text import decode_start

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_STREAMS = {"WordDocument": ".doc", "PowerPoint Document": ".ppt", "Workbook": ".xls", "Book": ".xls"}
_PARTS = {
    "word/document.xml": ".docx",
    "ppt/presentation.xml": ".pptx",
    "xl/workbook.xml": ".xlsx",
    "xl/workbook.bin": ".xlsb",
}
_MEDIA = {b"text": ".odt", b"spreadsheet": ".ods", b"presentation": ".odp"}
_MARKUP = {
    r"\{\\rtf": "rich text (RTF)",
    r"MIME-Version:": "a web archive (MHTML)",
    r"<\?xml(?!.*<html)": "XML",
    r"<[a-z!?]": "a web page (HTML)",
}
_START = 4096


def refuse_stand_ins(path: Path) -> None:
    kind, start = kinds.suffix(path.name), _start(path)
    if not start:
        raise Unreadable("is empty.")
    if start.startswith(b"version https://git-lfs"):
        raise Unreadable("is only a Git LFS pointer. The user can fetch the file with: git lfs pull")
    if start.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in path.read_bytes():
            raise Unreadable(ENCRYPTED)
        if kind not in kinds.OTHER_OFFICE:
            raise Unreadable(
                f"is in an old Office format, despite its name. The user must save it as {kind}."
            )


def actual_kind(path: Path) -> str:
    """Programs export all sorts of things under the old formats' names, since Office opens them anyway."""
    if (kind := kinds.suffix(path.name)) not in kinds.OTHER_OFFICE:
        return kind
    start = _start(path)
    if start.startswith(_COMPOUND_FILE):
        import olefile

        with olefile.OleFileIO(str(path)) as file:
            return next((actual for name, actual in _STREAMS.items() if file.exists(name)), kind)
    if start.startswith(b"PK\3\4"):
        with zipfile.ZipFile(path) as archive:
            if "mimetype" in (names := archive.namelist()):
                return _MEDIA.get(archive.read("mimetype").strip().rpartition(b".")[2], kind)
        return next((actual for name, actual in _PARTS.items() if name in names), kind)
    if not (decoded := decode_start(start)):
        return kind
    for pattern, name in _MARKUP.items():
        if re.match(pattern, decoded.text.lstrip(), re.IGNORECASE | re.DOTALL):
            raise Unreadable(
                f"is {name}, despite its name. A command can show its markup,"
                f" or the user can open it and save it as a real {kind} file."
            )
    return ".csv" if kind in kinds.WORKBOOKS else ".txt"


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START)
