"""The stand-ins that a picture has in a list of tokens, one for each of its embeddings.

They are negative, and spell a hash of the picture, so that whatever compares, saves or snapshots tokens
tells pictures apart. With M-RoPE a picture takes fewer positions than tokens. Its stand-ins say how
many, so that a saved state needs nothing beside its tokens.
"""

import hashlib
import struct
from collections.abc import Sequence


def stand_ins(identity: str, count: int, positions: int) -> tuple[int, ...]:
    """An odd one takes a position, and an even one does not."""
    words = struct.unpack(f"<{count}I", hashlib.shake_256(identity.encode()).digest(4 * count))
    return tuple(-2 * (word >> 2) - (1 if index < positions else 2) for index, word in enumerate(words))


def is_stand_in(token: int) -> bool:
    return token < 0


def without_position(tokens: Sequence[int], start: int = 0) -> list[int]:
    """The indices of those that take none, if the first token's is `start`."""
    return [index for index, token in enumerate(tokens, start) if is_stand_in(token) and token % 2 == 0]


def text_length(tokens: Sequence[int]) -> int:
    """How many come before the first picture."""
    return next((index for index, token in enumerate(tokens) if is_stand_in(token)), len(tokens))
