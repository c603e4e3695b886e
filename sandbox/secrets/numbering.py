"""Gives each secret a number that it keeps for the whole session, however often that is resumed."""

import hmac
import os
import re
from contextlib import suppress
from pathlib import Path

PLACEHOLDER = re.compile(r"\[secret-(\d{1,12})\]")
_KEY = re.compile(rb"(?m)^key ([0-9a-f]{64})$")
_ENTRY = re.compile(rb"(?m)^(\d{1,12}) ([0-9a-f]{64})$")


class Numbering:
    """Its file holds a keyed hash of each value, and never the value."""

    def __init__(self, file: Path, conversation: str) -> None:
        """No number in `conversation` is given out again, so a lost file cannot change what one means."""
        self._file = file
        stored = b""
        with suppress(OSError):
            stored = file.read_bytes()
        self._key = key[1] if (key := _KEY.search(stored)) else os.urandom(32).hex().encode()
        self._unsaved = "" if key else f"\nkey {self._key.decode()}"
        self._numbers = {digest.decode(): int(number) for number, digest in _ENTRY.findall(stored)}
        self._last = max([0, *self._numbers.values(), *map(int, PLACEHOLDER.findall(conversation))])

    def placeholder(self, secret: str) -> str:
        digest = hmac.digest(self._key, secret.encode(errors="surrogatepass"), "sha256").hex()
        if digest not in self._numbers:
            self._numbers[digest] = self._last = self._last + 1
            with suppress(OSError), self._file.open("a") as file:
                file.write(f"{self._unsaved}\n{self._last} {digest}")
                self._unsaved = ""
        return f"[secret-{self._numbers[digest]}]"

    def issued(self, text: str) -> list[str]:
        """The placeholders in a text that stand for something, or once did."""
        return [each[0] for each in PLACEHOLDER.finditer(text) if 0 < int(each[1]) <= self._last]
