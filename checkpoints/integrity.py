"""Finds damage to the store before anything relies on it. Only the holder of the lock may use this.

Git never changes an object's file, so each is read once, and after that its stamp vouches for it. A check
costs one `lstat` for each pack, ref and loose object, and packing keeps those few.
"""

import hashlib
import marshal
import os
import re
import time
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

from checkpoints.durable import write_atomically
from checkpoints.repair import repair
from checkpoints.repository import Repository

REREAD_SECONDS = 7 * 86_400
"""A disk can spoil a file without changing its stamp."""
_BLOCK = 1 << 20
_CHECKSUM_BYTES = 20
_LOOSE = re.compile("[0-9a-f]{38}")
_PACK = re.compile(r"pack-[0-9a-f]{40}\.(pack|idx)")
_REF = re.compile(r"[\w%-]+")

# The stamp that a file had when it was found sound, and that time. None for one that has not been read yet.
_Proof = tuple[tuple[int, int, int], float] | None


class Inventory:
    """The files of the repository, as the last holder of the lock left them."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._folder = repository.git.repository
        self._file = self._folder.parent / "inventory"
        self._saved = self._load()
        self._proofs = dict(self._saved or {})

    def verify(self) -> None:
        names = self._list()
        damaged = [name for name in names if not self._is_sound(name)]
        vanished = self._proofs.keys() - names
        unindexed = any(name.endswith(".pack") and f"{name[:-4]}idx" not in names for name in names)
        if damaged or vanished or unindexed or (names and self._saved is None):
            # Without an inventory the next holder repairs too, so a repair that is killed gets finished.
            self._file.unlink(missing_ok=True)
            self._saved = None
            repair(self._repository, damaged, vanished)
            self.save()

    def save(self) -> None:
        """If this fails, the next holder merely has more to read."""
        with suppress(OSError):
            proofs = {name: self._proofs.get(name) for name in self._list()}
            if proofs != self._saved:
                write_atomically(self._file, marshal.dumps(proofs, 2), durable=False)
                self._saved = proofs

    def _load(self) -> dict[str, _Proof] | None:
        with suppress(FileNotFoundError, EOFError, ValueError, TypeError):
            return dict(marshal.loads(self._file.read_bytes()))
        return None

    def _list(self) -> set[str]:
        folders = {f"objects/{name}": _LOOSE for name in _children(self._folder, "objects") if len(name) == 2}
        folders |= {"objects/pack": _PACK, "refs/sessions": _REF}
        return {
            f"{folder}/{name}"
            for folder, pattern in folders.items()
            for name in _children(self._folder, folder)
            if pattern.fullmatch(name)
        }

    def _is_sound(self, name: str) -> bool:
        status, now = os.lstat(f"{self._folder}/{name}"), time.time()
        stamp = (status.st_ctime_ns, status.st_size, status.st_ino)
        if (proof := self._proofs.get(name)) and proof[0] == stamp and now - proof[1] < REREAD_SECONDS:
            return True
        file = self._folder / name
        if name.startswith("refs/"):
            sound = bool(re.fullmatch(b"[0-9a-f]{40}\n", file.read_bytes()))
        else:
            sound = _matches_checksum(file, status.st_size) if file.suffix else _matches_name(file)
        self._proofs[name] = (stamp, now) if sound else None
        return sound


def _children(repository: Path, folder: str) -> list[str]:
    try:
        return os.listdir(f"{repository}/{folder}")
    except FileNotFoundError:
        return []


def _matches_name(loose: Path) -> bool:
    digest, inflater = hashlib.sha1(usedforsecurity=False), zlib.decompressobj()
    with loose.open("rb") as stream, suppress(zlib.error):
        for block in iter(partial(stream.read, _BLOCK), b""):
            digest.update(inflater.decompress(block))
    return inflater.eof and not inflater.unused_data and digest.hexdigest() == loose.parent.name + loose.name


def _matches_checksum(file: Path, size: int) -> bool:
    """A pack and its index each end with the SHA-1 of the rest."""
    digest, body = hashlib.sha1(usedforsecurity=False), size - _CHECKSUM_BYTES
    with file.open("rb") as stream:
        for start in range(0, body, _BLOCK):
            digest.update(stream.read(min(_BLOCK, body - start)))
        return stream.read() == digest.digest()
