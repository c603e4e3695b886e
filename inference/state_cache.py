"""Computed state on disk, so that a new process need not read its context again.

It is only a cache. A file that is torn, damaged, gone or of another model is a miss.
"""

import secrets
import shutil
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inference.llama_context import saved_tokens
from inference.prefixes import begins, common_length, reusable

_CHUNK = 8 << 20
# Reading a token's state from disk is hundreds of times quicker than computing it.
_WORTH_READING = 100


@dataclass(frozen=True)
class CacheSettings:
    folder: Path
    size: int


class StateCache:
    """A file is named `<model key>-<opening or session>-<CRC-32>.state`."""

    def __init__(self, settings: CacheSettings, key: str, window: int) -> None:
        self._window = window
        self._folder, self._size, self._key = settings.folder, settings.size, key
        self._tokens: dict[Path, list[int]] = {}
        self._chores: deque[tuple[list[int], Iterator[None]]] = deque()

    def held(self, tokens: Sequence[int]) -> int:
        """The length of the longest file that these tokens begin with."""
        files = (*self._entries().values(), *(saved for saved, _ in self._chores))
        return max((len(saved) for saved in files if begins(tokens, saved)), default=0)

    def load(
        self, prompt: Sequence[int], beyond: int, read: Callable[[Path, int], bool], *, whole: bool
    ) -> int | None:
        """Hands `read` the file that saves most work on the prompt, if that is more than `beyond` tokens.

        With `whole`, the model cannot drop a file's last tokens. Returns how many tokens are of use:
        0 if `read` failed, and None if it was not called.
        """
        while any(common_length(saved, prompt) > beyond for saved, _ in self._chores):
            self.tidy()
        offers = []
        for path, saved in self._entries().items():
            shared = reusable(saved, prompt)
            if len(saved) <= self._window and (shared == len(saved) or not whole):
                offers.append((shared - len(saved) / _WORTH_READING, shared, len(saved), path))
        for gain, shared, length, path in sorted(offers, reverse=True):
            if gain <= beyond:
                break
            with suppress(OSError):
                if path.stem.endswith(deque(_checksums(path), 1)[0]):
                    path.touch()
                    if read(path, length):
                        return shared
                    _remove(path)
                    return 0
            _remove(path)
        return None

    def save(self, tokens: Sequence[int], size: int, write: Callable[[Path], bool], *, opening: bool) -> None:
        """The file counts once `tidy` has sealed it."""
        draft = self._folder / f"{secrets.token_hex(8)}.draft"
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._make_room(size):
                draft.touch(0o600)
                if write(draft):
                    saved = list(tokens)
                    self._chores.append(
                        (saved, self._seal(draft, saved, "opening" if opening else "session"))
                    )
                    return
        _remove(draft)

    def tidy(self) -> bool:
        """Does a few milliseconds of the work that saving left. False when there is none."""
        if self._chores:
            try:
                next(self._chores[0][1])
            except (StopIteration, OSError):
                self._chores.popleft()
        return bool(self._chores)

    def _seal(self, draft: Path, tokens: list[int], kind: str) -> Iterator[None]:
        checksum = ""
        for checksum in _checksums(draft):  # noqa: B007
            yield
        outdated = [
            path
            for path, saved in self._entries().items()
            if "-session-" in path.name and begins(tokens, saved)
        ]
        sealed = draft.replace(self._folder / f"{self._key}-{kind}-{checksum}.state")
        for path in set(outdated) - {sealed}:
            _remove(path)

    def _entries(self) -> dict[Path, list[int]]:
        entries = {}
        with suppress(OSError):
            for path in self._folder.glob(f"{self._key}-*.state"):
                if tokens := self._tokens.get(path) or saved_tokens(path):
                    entries[path] = tokens
        self._tokens = entries
        return entries

    def _make_room(self, size: int) -> bool:
        """The files used longest ago go first. The cache never takes the disk's last space."""
        free = shutil.disk_usage(self._folder).free
        files = sorted(
            ((path.stat(), path) for path in self._folder.iterdir()), key=lambda each: each[0].st_mtime
        )
        used = sum(status.st_size for status, _ in files)
        room = min(self._size, (free + used) // 4)
        if size > room:
            return False
        for status, path in files:
            if used + size > room:
                _remove(path)
                used -= status.st_size
        return True


def forget_sessions(folder: Path) -> None:
    """The openings, which conversations share, stay."""
    for path in folder.glob("*-session-*.state"):
        _remove(path)


def _checksums(path: Path) -> Iterator[str]:
    """Of the file so far, after each chunk."""
    checksum, buffer = 0, bytearray(_CHUNK)
    yield f"{checksum:08x}"
    with path.open("rb", buffering=0) as file:
        while count := file.readinto(buffer):
            checksum = zlib.crc32(memoryview(buffer)[:count], checksum)
            yield f"{checksum:08x}"


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
