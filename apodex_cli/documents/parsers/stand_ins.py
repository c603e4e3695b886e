"""Names the files that are not what their suffix says."""

from pathlib import Path

from apodex_cli.documents import kinds
from apodex_cli.documents.document import Unreadable

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def refuse_stand_ins(path: Path) -> None:
    kind = kinds.suffix(path.name)
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise Unreadable("is empty.")
    if start.startswith(b"version https://git-lfs"):
        raise Unreadable("is only a Git LFS pointer. The user can fetch the file with: git lfs pull")
    if start.startswith(_COMPOUND_FILE) and kind not in kinds.FOREIGN:
        if "EncryptedPackage".encode("utf-16-le") in path.read_bytes():
            raise Unreadable("is encrypted with a password. The user must save a copy without one.")
        raise Unreadable(f"is in an old Office format, despite its name. The user must save it as {kind}.")
