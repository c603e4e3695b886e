"""Puts code that a model wrote in the place of the lines that it stands for.

The model may have written a whole definition, a few lines of it, or a new one. What it left out stays.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from apodex_cli.code.aligning import Extent, aligned, alike, anchors, hunks, indented, trimmed
from apodex_cli.code.excerpts import Excerpt
from apodex_cli.code.source import Definition, Source
from apodex_cli.code.syntax import new_syntax_error
from apodex_cli.documents.lines import bare_lines, indent_of

_FIRST_WORD = re.compile(r"\s*[\w.]*")


def spliced(part: Excerpt, code: str, *, extent: Extent = "unknown") -> str | None:
    """The whole file, or None if no reading of the code is sound."""
    new = trimmed(bare_lines(code))
    return next(_sound(part.source, _readings(part, new, extent) if new else ()), None)


def replacing(part: Excerpt, code: str) -> str | None:
    """For code that is known to be the whole of a function. What documents the old one stays."""
    source, found, new = part.source, part.definition, trimmed(bare_lines(code))
    if not (found and new and part.start <= found.line):
        return None
    signature = found.body - found.line + 1
    body = _first_statement(source, found)
    lines = indented(new, indent_of(new[0]), indent_of(source.lines[found.line - 1]), source.lines)
    return next(_sound(source, [(body, found.end, lines[signature:])]), None)


def at_line(part: Excerpt, line: int, code: str) -> list[str]:
    """The sound files that have the code in the place of one line of a part. The likeliest comes first."""
    source, old = part.source, part.source.lines[line - 1]
    if not (new := trimmed(bare_lines(code))):
        return list(_sound(source, [(line, line, []), (line, source.statement_end(line), [])]))
    texts: list[str | None] = []
    if any(each.kind == "function" for each in _defined(source.path, new)):
        texts.append(with_block({}, [part], code).get(source))
    moved = indented(new, indent_of(new[0]), indent_of(old), source.lines)
    has_line = bool(alike([old.strip()], [each.strip() for each in new], 0, 1, 0, len(new)))
    # A second `return`, or a second assignment, would leave the first one dead.
    has_line |= _FIRST_WORD.findall(moved[-1])[0] == _FIRST_WORD.findall(old)[0]
    nearby = source.lines[max(line - 1 - len(new), part.start - 1) : line + len(new)]
    copied = {each.strip() for each in nearby if any(map(str.isalnum, each))} - {old.strip()}
    if not copied.isdisjoint(map(str.strip, new)):
        # It has written the lines around it too.
        near = Excerpt(source, max(line - len(new), part.start), min(line + 2 * len(new), len(source.lines)))
        if new[0].strip() == old.strip() and (end := source.statement_end(line)) > line:
            is_whole = new[-1].strip() == source.lines[end - 1].strip() and not any(map(str.isalnum, new[-1]))
            near = Excerpt(source, line, end) if is_whole else near
        texts.append(spliced(near, code, extent="cut"))
    readings = [(line, line, moved), (line, source.statement_end(line), moved)]
    if not has_line:
        # It may have left out the line that it meant to keep.
        function = source.function_at(line)
        at = _first_statement(source, function) if function and line <= function.body else line
        inserted = indented(new, indent_of(new[0]), indent_of(source.lines[at - 1]), source.lines)
        readings.insert(0 if len(new) > 1 or at != line else 2, (at, at - 1, inserted))
    return list(dict.fromkeys([*filter(None, texts), *_sound(source, readings)]))


def moved_to_start(part: Excerpt, texts: Iterable[str]) -> list[str]:
    """For each text that only adds lines, one with them at the function's start, where a guard belongs."""
    source, function = part.source, part.definition
    if not function or function.kind != "function":
        return []
    at = _first_statement(source, function)
    changes = (hunks(source.lines, bare_lines(text)) for text in texts)
    added = (
        trimmed(list(found[0][2])) for found in changes if len(found) == 1 and found[0][0] == found[0][1]
    )
    indent = indent_of(source.lines[at - 1])
    readings = [(at, at - 1, indented(new, indent_of(new[0]), indent, source.lines)) for new in added if new]
    return list(_sound(source, readings))


def merged(texts: Mapping[Source, str], source: Source, text: str) -> dict[Source, str]:
    """Adds a change of a file to those so far. Where two meet, the earlier stands."""
    kept = hunks(source.lines, bare_lines(texts.get(source, source.text)))
    for hunk in hunks(source.lines, bare_lines(text)):
        if hunk not in kept and all(hunk[1] <= start or end <= hunk[0] for start, end, _ in kept):
            kept.append(hunk)
    lines = list(source.lines)
    for start, end, new in sorted(kept, key=lambda hunk: hunk[:2])[::-1]:
        lines[start:end] = new
    return {
        **texts,
        source: next(_sound(source, [(1, len(source.lines), lines)]), texts.get(source, source.text)),
    }


def with_block(
    texts: Mapping[Source, str], parts: Sequence[Excerpt], code: str, extent: Extent = "unknown"
) -> dict[Source, str]:
    """Adds a block to the changes so far, or nothing if any of it has no place.

    Each of its definitions goes to the part most like it. A new value goes above the code that uses it.
    """
    path, result = parts[0].path, dict(texts)
    pieces = _pieces(path, trimmed(bare_lines(code)))
    known = {each.name for part in parts for each in part.source.definitions}
    values: dict[str, list[str]] = {}
    for piece in pieces:
        first = next(iter(_defined(path, piece)), None)
        if pieces[1:] and first and first.kind == "value" and first.name not in known:
            values[first.name] = piece
            continue
        is_method = "(self" in "".join(piece[:3])
        likeness = {
            part: (_likeness(part.lines, piece), is_method and "(self" in part.text) for part in parts
        }
        for part in sorted(parts, key=likeness.__getitem__, reverse=True)[:2]:
            if text := spliced(part, "\n".join(piece), extent=extent):
                result = merged(result, part.source, text)
                break
        else:
            return dict(texts)
    return {source: _with_values(source, text, values) for source, text in result.items()}


def _with_values(source: Source, text: str, values: Mapping[str, list[str]]) -> str:
    """One that nothing uses is an example, and is left out."""
    for name, piece in reversed([*values.items()]):
        after = Source(source.path, text)
        uses = [line for line, _ in after.places_of(name)]
        if user := next((d for d in after.definitions if any(d.start <= at <= d.end for at in uses)), None):
            gap = [""] * (user.kind != "value") * (1 + source.path.endswith(".py"))
            lines = [*indented(piece, indent_of(piece[0]), "", source.lines), *gap]
            text = next(_sound(after, [(user.start, user.start - 1, lines)]), text)
    return text


def _sound(source: Source, readings: Iterable[tuple[int, int, list[str]]]) -> Iterator[str]:
    for start, end, lines in readings:
        text = _joined(source, [*source.lines[: start - 1], *lines, *source.lines[end:]])
        if not new_syntax_error(source.path, source.text, text) and _keeps_definitions(source, text):
            yield text


def _joined(source: Source, lines: Sequence[str]) -> str:
    return "\n".join(lines) + "\n" * source.text.endswith(("\n", "\r"))


def _first_statement(source: Source, function: Definition) -> int:
    rest = range(function.body + 1, function.end + 1)
    return next((at for at in rest if at not in source.prose and source.lines[at - 1].strip()), function.end)


def _pieces(path: str, lines: list[str]) -> list[list[str]]:
    """The block's functions and values, if it has several or wraps them in a class; else the block."""
    found = [each for each in _defined(path, lines) if not each.is_local]
    leaves = [each for each in found if not any(other.parent is each for other in found)]
    if len(found) < 2 and not (found and found[0].kind == "function"):
        return [lines] if lines else []
    if all(each.kind == "value" for each in found):
        return [lines]
    return [lines[each.start - 1 : each.end] for each in leaves]


def _likeness(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(len(new[at].strip()) for _, at in anchors(old, new))


def _readings(part: Excerpt, new: list[str], extent: Extent) -> Iterator[tuple[int, int, list[str]]]:
    """The first and last line to replace, and the new lines. The likeliest comes first."""
    source = part.source
    written = _defined(source.path, new)
    known = {each.name for each in source.definitions}
    functions = [each for each in written if each.kind == "function" and not each.is_local]
    is_addition = bool(functions) and known.isdisjoint(each.name for each in written)
    if not is_addition:
        # It may be a definition of the same file that was not shown.
        namesakes = [each for each in source.definitions if [each.name] == [f.name for f in functions]]
        targets = [Excerpt.of(source, each) for each in namesakes if len(namesakes) == 1]
        for target in (*(each for each in targets if not each.overlaps(part)), part):
            for lines in aligned(target, new, extent, begins_whole=bool(functions)):
                yield target.start, target.end, lines
    if is_addition or not written:
        yield from _insertions(part, new, is_definition=is_addition)


def _insertions(
    part: Excerpt, new: list[str], *, is_definition: bool
) -> Iterator[tuple[int, int, list[str]]]:
    source = part.source
    holders = [
        each for each in source.definitions if each.start <= part.end <= each.end and not each.is_local
    ]
    places = [(each.end, indent_of(source.lines[each.line - 1])) for each in reversed(holders)]
    if holders and holders[-1].kind == "type":
        # The part is the head of a class, so a method goes after it, or else after the first one.
        inside = [
            each for each in source.definitions if each.parent is holders[-1] and each.kind == "function"
        ]
        places[:0] = [(each.end, indent_of(source.lines[each.line - 1])) for each in inside[:1]]
    is_method = bool(indent_of(new[0])) or "(self" in "".join(new[:3])
    if source.path.endswith(".py") and not is_method:
        places = places[-1:]
    for after, indent in places if is_definition and places else [(part.end, indent_of(part.lines[-1]))]:
        gap = [""] * (is_definition + (is_definition and not indent and source.path.endswith(".py")))
        yield after + 1, after, [*gap, *indented(new, indent_of(new[0]), indent, source.lines)]


def _defined(path: str, lines: list[str]) -> list[Definition]:
    """A method parses only inside a class."""
    text = "\n".join(line.removeprefix(indent_of(lines[0])) for line in lines)
    if (alone := Source(path, text)).errors and not (inside := Source(path, f"class _ {{ {text}\n}}")).errors:
        return [
            replace(each, parent=None)
            for each in inside.definitions
            if each.parent and not each.parent.parent
        ]
    return alone.definitions


def _keeps_definitions(source: Source, text: str) -> bool:
    """None is lost, and none is there twice that was not."""
    before, after = (
        Counter(each.qualified for each in file.definitions if each.kind != "value" and not each.is_local)
        for file in (source, Source(source.path, text))
    )
    return all(after[name] == count for name, count in before.items()) and all(
        count == 1 for name, count in after.items() if name not in before
    )
