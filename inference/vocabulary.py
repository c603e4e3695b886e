"""Text to tokens and back, such that only a template's own text can become a marker token."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from inference.picture import Picture

if TYPE_CHECKING:
    from inference.llama import Weights


@dataclass(frozen=True)
class Markup:
    """Text of ours or of the template's, in which a marker's spelling means the marker."""

    text: str


Part = Markup | Picture | str
"""A plain string comes from a user, a file, a tool or a model, and always stays text."""

# llama.cpp's pre-tokenizers recurse or take quadratic time within one unbroken run.
_LONG_RUN = re.compile(r"\S{1024}|\s{1024}")


def text_of(parts: Iterable[Part]) -> str:
    return "".join(
        part if isinstance(part, str) else part.text for part in parts if not isinstance(part, Picture)
    )


class Vocabulary:
    def __init__(self, weights: "Weights", see: Callable[[Picture], list[int]] = lambda _: []) -> None:
        """`see` gives a picture's tokens."""
        self._see = see
        self._weights = weights
        self.pieces, kinds = weights.tokens()
        special = [(token, self.pieces[token], kind) for token, kind in kinds]
        self.ends = frozenset(token for token, _, kind in special if kind == "end")
        self.controls = frozenset(token for token, _, kind in special if kind in ("control", "unused"))
        # Some vocabularies declare runs of whitespace as user-defined tokens. Those are only text.
        spellings = {piece.decode(errors="replace"): token for token, piece, _ in special if piece.strip()}
        self.markers = {spelling: token for spelling, token in spellings.items() if len(spelling) > 1}
        any_marker = "|".join(map(re.escape, sorted(self.markers, key=len, reverse=True))) or "(?!)"
        self.marker = re.compile(f"({any_marker})")
        self.bos_text, self.eos_text = (
            self.spell([token]) if token >= 0 else "" for token in (weights.bos, weights.eos)
        )
        self.first = [weights.bos] if weights.adds_bos and weights.bos >= 0 else []
        """What every token sequence must begin with."""
        self.fingerprint = hashlib.sha256(b"\xff".join(self.pieces)).hexdigest()

    def spell(self, tokens: Iterable[int]) -> str:
        return b"".join(self.pieces[token] for token in tokens).decode(errors="replace")

    def encode(self, *parts: Part) -> list[int]:
        """Neighbouring text is tokenised together, as it was when the model was trained."""
        tokens: list[int] = []
        text = ""
        for part in parts:
            if isinstance(part, str):
                text += part
                continue
            if isinstance(part, Picture):
                tokens += [*self._encode_text(text), *self._see(part)]
                text = ""
                continue
            for index, fragment in enumerate(self.marker.split(part.text)):
                if index % 2:
                    tokens += [*self._encode_text(text), self.markers[fragment]]
                    text = ""
                else:
                    text += fragment
        return [*tokens, *self._encode_text(text)]

    def _encode_text(self, text: str) -> Iterator[int]:
        cuts = {0, len(text), *(run.end() for run in _LONG_RUN.finditer(text))}
        position = 0
        while marker := self.marker.search(text, position):
            position = marker.start() + 1
            cuts.add(position)
        for start, end in pairwise(sorted(cuts)):
            yield from self._weights.tokenize(text[start:end].encode(errors="replace"))
