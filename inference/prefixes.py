"""How sequences begin alike."""

from collections.abc import Sequence


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    limit = min(len(first), len(second))
    return next((index for index in range(limit) if first[index] != second[index]), limit)


def begins(tokens: Sequence[int], start: list[int]) -> bool:
    return list(tokens[: len(start)]) == start
