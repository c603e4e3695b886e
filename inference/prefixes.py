"""How sequences begin alike."""

from collections.abc import Sequence

from inference.picture_tokens import is_stand_in


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    limit = min(len(first), len(second))
    return next((index for index in range(limit) if first[index] != second[index]), limit)


def reusable(tokens: Sequence[int], prompt: Sequence[int]) -> int:
    """Never the prompt's last token, because the logits after it are needed, nor a part of a picture."""
    length = common_length(tokens, prompt[:-1])
    while length and is_stand_in(prompt[length]) and is_stand_in(prompt[length - 1]):
        length -= 1
    return length


def begins(tokens: Sequence[int], start: list[int]) -> bool:
    return list(tokens[: len(start)]) == start
