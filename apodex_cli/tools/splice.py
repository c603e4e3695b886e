"""Puts new text into a file without disturbing its line endings."""

from difflib import SequenceMatcher

from apodex_cli.documents.lines import split_lines


def with_endings(text: str, start: int, end: int, new: str) -> str:
    """What replaces text[start:end]. Lines that stay keep their ending, and others take a neighbour's."""
    if "\n" not in new and "\r" not in new:
        return new
    old_lines, new_lines = split_lines(text[start:end]), split_lines(new)
    nearby = (
        split_lines(text[end : end + 10_000])[:1] + split_lines(text[max(start - 10_000, 0) : start])[::-1]
    )
    outside = next(filter(None, map(_ending, nearby)), "\n")
    endings = [_ending(line) for line in old_lines]
    bare_old, bare_new = ([line.rstrip("\r\n") for line in lines] for lines in (old_lines, new_lines))
    pieces = []
    for index, twin in enumerate(twins(SequenceMatcher(None, bare_old, bare_new))):
        ending = next(filter(None, endings[max(twin - 1, 0) : twin + 1][::-1]), outside)
        pieces.append(bare_new[index] + (ending if _ending(new_lines[index]) else ""))
    return "".join(pieces)


def twins(matcher: SequenceMatcher[str]) -> list[int]:
    """For each new line, the old one that it is, that it replaces, or that it is inserted after."""
    return [
        max(old_from - 1 if tag == "insert" else min(old_from + index - new_from, old_to - 1), 0)
        for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes()
        for index in range(new_from, new_to)
    ]


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
