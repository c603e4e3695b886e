"""Lines up code that a model wrote with the old lines that it copies or changes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal

from apodex_cli.code.excerpts import Excerpt
from apodex_cli.code.source import Source
from apodex_cli.documents.lines import indent_of

_ALIKE = 0.62
_ELLIPSES = ("...", "…")
Extent = Literal["cut", "whole", "unknown"]
"""Whether the code is known to lack its end, or a function in it to have one."""


def hunks(before: Sequence[str], after: Sequence[str]) -> list[tuple[int, int, Sequence[str]]]:
    """Each slice of `before` that differs, with what stands in its place."""
    opcodes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [(start, end, after[first:last]) for tag, start, end, first, last in opcodes if tag != "equal"]


def aligned(part: Excerpt, new: list[str], extent: Extent, *, begins_whole: bool) -> Iterator[list[str]]:
    old = part.lines
    if not (pairs := anchors(old, new)):
        return
    (first, first_new), (last, last_new) = pairs[0], pairs[-1]
    new = indented(new, indent_of(new[first_new]), indent_of(old[first]), part.source.lines)
    was_prose = {number - part.start for number in part.source.prose}
    is_prose = {number - 1 for number in Source(part.path, "\n".join(new)).prose}

    def between(start: int, end: int, start_new: int, end_new: int) -> list[str]:
        """Comments that it left out stay, and so does code that it replaced by a comment or an ellipsis."""
        gone, come = range(start, end), range(start_new, end_new)
        had_code = any(old[at].strip() and at not in was_prose for at in gone)
        said = [at for at in come if new[at].strip()]
        if had_code and said and all(at in is_prose or new[at].strip() in _ELLIPSES for at in said):
            return old[start:end]
        if not had_code and is_prose.isdisjoint(come):
            return [*old[start:end], *(trimmed(new[start_new:end_new]) if gone else new[start_new:end_new])]
        kept = [old[at] for at in gone if at in was_prose] if is_prose.isdisjoint(come) else []
        return [*kept, *new[start_new:end_new]]

    above = {line.strip() for line in old[max(first - first_new, 0) : first]}
    lines = [*old[:first], *(line for line in new[:first_new] if line.strip() not in above)]
    for (at, at_new), (following, following_new) in pairwise(pairs):
        lines += [new[at_new], *between(at + 1, following, at_new + 1, following_new)]
    lines.append(new[last_new])
    with_tail = [*lines, *new[last_new + 1 :], *old[last + 1 :]]
    # Only the rest of the definition that it was writing can have been dropped on purpose.
    holder = part.source.function_at(part.start + last)
    end = max(min(holder.end - part.start + 1, len(old)), last + 1) if holder else last + 1
    without_tail = [*lines, *between(last + 1, end, last_new + 1, len(new)), *old[end:]]
    if extent == "cut":
        yield with_tail
    elif begins_whole and (last_new < len(new) - 1 or extent == "whole"):
        yield from (without_tail, with_tail)
    else:
        yield from (with_tail, without_tail)


def anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The lines that are the same or alike, as rising pairs. A lone brace is none at either end."""
    ours, theirs = ([line.strip() for line in lines] for lines in (old, new))
    pairs: list[tuple[int, int]] = []
    for tag, start, end, first, last in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if tag == "equal":
            pairs += zip(range(start, end), range(first, last), strict=True)
        elif tag == "replace":
            pairs += alike(ours, theirs, start, end, first, last)
    telling = [pair for pair in pairs if any(map(str.isalnum, ours[pair[0]]))]
    if not telling:
        return []
    found = [pair for pair in pairs if telling[0] <= pair <= telling[-1]]
    # The brackets that close what came before belong to it.
    for pair in pairs[pairs.index(telling[-1]) + 1 :]:
        if any(map(str.isalnum, "".join(ours[found[-1][0] + 1 : pair[0]]))):
            break
        found.append(pair)
    return [pair for pair in found if ours[pair[0]]]


def alike(
    old: Sequence[str], new: Sequence[str], start: int, end: int, first: int, last: int
) -> list[tuple[int, int]]:
    """The most alike pair, and then those before and after it."""
    candidates = (
        (matcher.ratio(), -at, at_new)
        for at in range(start, end)
        for at_new in range(first, last)
        if old[at] and (matcher := SequenceMatcher(None, old[at], new[at_new])).quick_ratio() >= _ALIKE
    )
    ratio, at, at_new = max(candidates, default=(0, 0, 0))
    if ratio < _ALIKE:
        return []
    before, after = (
        alike(old, new, start, -at, first, at_new),
        alike(old, new, 1 - at, end, at_new + 1, last),
    )
    return [*before, (-at, at_new), *after]


def indented(lines: list[str], was: str, wanted: str, file: Sequence[str]) -> list[str]:
    """Moves a line with the indentation `was` to `wanted`, and the others too, in the file's own steps."""
    step, own = _step(lines), _step(file)
    by_tabs = sum(line.startswith("\t") for line in file) > sum(line.startswith("  ") for line in file)
    tabs = "\t" in wanted if wanted else by_tabs
    # A line that is only copied keeps its own tabs and trailing blanks, which a string may need.
    copies = {(_width(line), line.strip()): line for line in reversed(file) if line.strip()}

    def moved(line: str) -> str:
        depth = _width(line) - _width(was)
        if step != own and not depth % step:
            depth = depth // step * own
        width = max(_width(wanted) + depth, 0)
        indent = "\t" * (width // 4) + " " * (width % 4) if tabs else " " * width
        return copies.get((width, line.strip()), (indent + line.lstrip(" \t")).rstrip())

    return [moved(line) for line in lines]


def _step(lines: Sequence[str]) -> int:
    widths = [_width(line) for line in lines if line.strip()]
    steps = Counter(b - a for a, b in pairwise(widths) if b - a in (2, 3, 4, 8))
    return steps.most_common(1)[0][0] if steps else 4


def _width(line: str) -> int:
    return len(indent_of(line).expandtabs(4))


def trimmed(lines: list[str]) -> list[str]:
    filled = [at for at, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []
