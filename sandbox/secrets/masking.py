"""Puts a numbered placeholder in the place of each secret, in whole texts and in streams."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from urllib.parse import quote, unquote

from sandbox.secrets.numbering import PLACEHOLDER, Numbering
from sandbox.secrets.values import RUN, Value, is_common, is_ordinary, is_random

Span = tuple[int, int]

_STUMP = 12
"""Test runners and `cut` shorten a token. This much of either end of one gives it away."""
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/]{31,}=*")
_LONGEST_KEY = 8192
_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY")
_ISSUED = re.compile(
    r"(?:gh[pousr]_|github_pat_|glpat-|npm_|pypi-AgE|hf_|xox[abpr]-|sk-ant-|sk-proj-|sk_live_)[\w-]{20,255}",
    re.ASCII,
)
_TOKEN_REST = re.compile(r"[A-Za-z0-9+/_-]{0,4096}=*")
_LONGEST_HELD = 4096


class Masker:
    """It never forgets a value: a copy or a commit may hold one that its file has lost."""

    def __init__(self, numbering: Numbering) -> None:
        self._placeholder = numbering.placeholder
        self._anywhere: set[str] = set()
        self._named: dict[str, set[str]] = {}
        """Common words, each with the names after which it is a secret."""
        self._heads: set[str] = set()
        self._tails: set[str] = set()
        self._key_lines: set[str] = set()
        self._public: set[str] = set()

    def learn(self, text: str, values: Iterable[Value], words: Collection[str]) -> None:
        """`words` are common in this project."""
        for value in values:
            for line in filter(None, map(str.strip, text[value.start : value.end].splitlines())):
                if line.startswith("-----"):
                    continue
                if value.credential and not value.name and _KEY_LINE.fullmatch(line.lstrip("+")):
                    self._key_lines |= {line.lstrip("+")[:32], line.rstrip("=")[-32:]}
                    if len(line) in (64, 70):
                        continue
                common = is_common(line) or line in words or (value.name and is_ordinary(line))
                if value.credential and not common:
                    self._anywhere |= {line, json.dumps(line)[1:-1], quote(line, "", errors="replace")}
                    self._anywhere |= {plain for plain in [unquote(line)] if not is_common(plain)}
                elif value.credential and not value.name.lower().endswith(line.lower()):
                    self._named.setdefault(line, set()).add(value.name)
                for token in filter(is_random, RUN.findall(line)):
                    self._anywhere.add(token)
                    self._heads.add(token[:_STUMP])
                    self._tails.add(token.rstrip("=")[-_STUMP:])

    def publish(self, text: str) -> None:
        """The user has shown this text, so its secrets are masked no more."""
        self._public |= {text[start:end] for start, end in self._spans(text)}

    def mask(self, text: str, values: Iterable[Value] = ()) -> str:
        """`values` are masked too, though only here."""
        return self.masked(text, values)[0]

    def masked(self, text: str, values: Iterable[Value] = ()) -> tuple[str, dict[str, str]]:
        """With what each placeholder stands for."""
        spans = self.spans(text, [(value.start, value.end) for value in values])
        originals = {self._placeholder(text[start:end]): text[start:end] for start, end in spans}
        return self.replaced(text, spans, 0, len(text)), originals

    def spans(self, text: str, more: Iterable[Span] = ()) -> list[Span]:
        """In order, and apart."""
        merged: list[Span] = []
        for start, end in sorted({*self._spans(text), *more}):
            if text[start:end] in self._public or (start and PLACEHOLDER.match(text, start - 1)):
                continue
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(merged[-1][1], end))
            else:
                merged.append((start, end))
        return merged

    def replaced(self, text: str, spans: Iterable[Span], start: int, stop: int) -> str:
        pieces = []
        for begin, end in spans:
            if start < end and begin < stop:
                pieces += [text[start:begin], self._placeholder(text[begin:end])]
                start = end
        return "".join([*pieces, text[start:stop]])

    def unfinished(self, text: str) -> int:
        """How much of the end of a text may be the start of a secret."""
        end = text[-_LONGEST_HELD:]
        # Dots are how test runners show their progress.
        word = re.split(r"[\s\0]", end)[-1]
        begun = [
            len(end) - at
            for value in (*self._anywhere, *self._named)
            if " " in value or "\t" in value or value[0] == "."
            for at in range(max(len(end) - len(value), 0), len(end))
            if end[at] == value[0] and value.startswith(end[at:])
        ]
        return max([len(word.lstrip(".")), *begun])

    def _spans(self, text: str) -> Iterator[Span]:
        for value in self._anywhere:
            yield from _occurrences(value, text)
        for head in self._heads:
            for start, end in _occurrences(head, text):
                yield start, end + _run_length(text[end : end + _LONGEST_HELD])
        for tail in self._tails:
            for start, end in _occurrences(tail, text):
                yield start - _stump_before(text[max(start - 200, 0) : start]), end
        for value, names in self._named.items():
            yield from (span for span in _occurrences(value, text) if _is_named(text, span, names))
        if self._key_lines:
            for line in _KEY_LINE.finditer(text):
                if line[0][:32] in self._key_lines or line[0].rstrip("=")[-32:] in self._key_lines:
                    yield line.span()
        yield from (token.span() for token in _ISSUED.finditer(text) if is_random(token[0]))
        for header in _KEY_START.finditer(text):
            limit = header.end() + _LONGEST_KEY
            end = text.find("-----END", header.end(), limit)
            lines = _KEY_LINE.finditer(text, header.end(), limit if end < 0 else end)
            yield from (line.span() for line in lines if is_random(line[0]) and not line[0].islower())


class MaskedStream:
    """Passes text on as it comes, but for an end that may turn out to be the start of a secret."""

    def __init__(self, masker: Masker, deliver: Callable[[str], None]) -> None:
        self._masker = masker
        self._deliver = deliver
        self._sent = ""
        """The last of it, where a name or a key's header may stand."""
        self._held = ""

    def add(self, piece: str) -> None:
        self._held += piece
        self._release(self._masker.unfinished(self._held))

    def close(self) -> None:
        self._release(0)

    def _release(self, kept: int) -> None:
        text, start = self._sent + self._held, len(self._sent)
        if (stop := len(text) - kept) <= start:
            return
        spans = self._masker.spans(text)
        stop = next((max(begin, start) for begin, end in spans if begin < stop < end), stop)
        if len(text) - stop > 2 * _LONGEST_KEY:
            stop = len(text)
        self._sent, self._held = text[max(stop - _LONGEST_KEY, 0) : stop], text[stop:]
        if stop > start:
            self._deliver(self._masker.replaced(text, spans, start, stop))


def _occurrences(value: str, text: str) -> Iterator[Span]:
    start = text.find(value)
    while start >= 0:
        yield start, start + len(value)
        start = text.find(value, start + len(value))


def _run_length(text: str) -> int:
    return len(run[0]) if (run := _TOKEN_REST.match(text)) else 0


def _stump_before(text: str) -> int:
    """A token's tail follows more of the token, or else an ellipsis."""
    return len(run[0]) if (run := re.match(r"[A-Za-z0-9+/_-]*", text[::-1])) else 0


def _is_named(text: str, span: Span, names: set[str]) -> bool:
    before, after = text[max(span[0] - 100, 0) : span[0]], text[span[1] : span[1] + 1]
    if before.endswith(":") and after == "@":
        return True
    name = before.rstrip("\"' \t=:>")
    return name != before and not re.match(r"\w", after) and name.endswith(tuple(filter(None, names)))
