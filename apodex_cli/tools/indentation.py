"""Gives a model's replacement the indentation of the lines that it replaces."""

from difflib import SequenceMatcher
from itertools import pairwise

from apodex_cli.documents.lines import indent_of
from apodex_cli.tools.splice import twins


def reindent(real: list[str], quoted: list[str], new: list[str]) -> list[str]:
    """`quoted` is how the model wrote the `real` lines: the same but for the blanks around each."""
    matcher = SequenceMatcher(None, [line.strip() for line in quoted], [line.strip() for line in new], False)
    anchors = [index for index, line in enumerate(quoted) if line.strip()]
    # Models often quote from the first visible character, and then indent the later lines in full.
    first_is_odd = len(anchors) > 1 and all(indent_of(real[i]) == indent_of(quoted[i]) for i in anchors[1:])
    tabs = any(line.startswith("\t") for line in real)
    result = []
    for index, (line, twin) in enumerate(zip(new, twins(matcher), strict=True)):
        if line == quoted[twin]:
            result.append(real[twin])
        elif not line.strip() or (first_is_odd and index):
            result.append(line)
        else:
            anchor = min(anchors, key=lambda i: (_width(quoted[i]) != _width(line), abs(i - twin)))
            shift = _width(line) - _width(quoted[anchor])
            base = indent_of(real[anchor])
            if tabs:
                indent = _shifted(base, round(shift / _step(quoted + new)), "\t")
            else:
                indent = _shifted(base, shift, " ")
            result.append(indent + line.lstrip(" \t"))
    return result


def _width(line: str) -> int:
    return len(indent_of(line).expandtabs(4))


def _step(lines: list[str]) -> int:
    widths = sorted({_width(line) for line in lines if line.strip()})
    return min((wider - narrower for narrower, wider in pairwise(widths)), default=4)


def _shifted(base: str, count: int, character: str) -> str:
    return base + character * count if count >= 0 else base[:count]
