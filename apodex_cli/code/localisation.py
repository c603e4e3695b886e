"""Locates a fault: the test that fails, its error, and the code that is most likely to be wrong."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from apodex_cli.code.excerpts import Excerpt, around
from apodex_cli.code.index import CodeIndex
from apodex_cli.code.languages import is_code
from apodex_cli.code.retrieval import ranked
from apodex_cli.code.roles import is_test_file
from apodex_cli.code.source import Definition, Source
from apodex_cli.code.test_runs import Call, Place, TestRun
from apodex_cli.code.words import spelt, words
from apodex_cli.documents.lines import indent_of

_FRAME = re.compile(r"""(?<![\w./@-])([\w./@-]{1,300}\.\w{1,4})(?:", line |:|\()(\d{1,7})\b""")
_NOISE = re.compile(r"\s*(?:at .*:\d+.*|[\s^~=-]*|node:internal.*|throw .*|\[exit code .*)$")
_ERROR = re.compile(r"^\W*(?:\w*(?:Error|Exception)\b|FAIL|not ok|thread .* panicked)|: error\b")
_ASSERTION = re.compile(r"\s*(?:(?:self|console)\.)?(?:assert|expect\()")
_CHATTER = re.compile(r"Use -v|where .* at 0x")
_TEST_LINES, _SUSPECT_LINES = 22, 110
_MESSAGE_LINES, _MESSAGE_CHARS = 8, 500
_MOST_SUSPECTS = 12
_RUN_BY_FAILING_LINE = 0.15
_SHORTNESS, _CALLED_BY_FIRST = 0.6, 0.4
# Beside a line's suspiciousness, which is at most 1.
_IN_TRACE, _ON_FAILING_LINE, _IN_TEST, _IN_TITLE, _SEARCHED = 0.15, 0.2, 0.1, 0.25, 0.3


@dataclass(frozen=True)
class Fault:
    title: str
    """The failing test's name, if it has one."""
    test: str
    """Its code, up to the line that fails."""
    error: str
    suspects: Sequence[tuple[float, Excerpt]]
    """The most suspect first."""
    calls: Sequence[Call] = ()
    is_traced: bool = False
    """Whether coverage or a trace backs the suspects, and not words alone."""

    def call_of(self, part: Excerpt) -> Call | None:
        """The failing test's last call of that function."""
        first = part.definition.body if part.definition else part.start
        own = (each for each in self.calls if each.file == part.path and each.lines)
        return min(
            (each for each in own if first < each.lines[0] <= part.end),
            key=lambda each: each.lines[0],
            default=None,
        )


def locate(index: CodeIndex, run: TestRun, request: str = "") -> Fault:
    """From coverage where the probe has any, and from traces and names."""
    failure = next((each for each in run.failures if each.message), None)
    frames = failure.frames if failure and failure.frames else _frames_in(run.output, index.names)
    title, test, failing_line = failure.test if failure else "", *failing_test(index, frames)
    error = gist(failure.message) if failure else _tail(run.output)
    scores = _suspiciousness(index, run)
    has_coverage = bool(scores)
    for depth, (path, line) in enumerate(reversed([each for each in frames if not is_test_file(each[0])])):
        if (source := index.source(path)) and (part := _part_at(source, line)):
            scores[part] += (_IN_TRACE if has_coverage else 1) / (1 + depth)
    found = ranked(index, f"{failing_line}\n{error}\n{test}\n{request}")
    found = [each for each in found if is_code(each[1].path) and not is_test_file(each[1].path)]
    for score, part in found[:_MOST_SUSPECTS]:
        whole = _part_at(part.source, part.end) or part
        # What no failing test ran is sound, unless it is a constant, which is in no test's coverage.
        if whole in scores or not has_coverage:
            scores[whole] += (_SEARCHED if has_coverage else 1) * score / found[0][0]
        elif not whole.source.function_at(whole.end):
            scores[whole] += _SEARCHED / 10 * score / found[0][0]
    fault = Fault(title, test, error, (), run.calls, has_coverage or bool(frames))
    failing_place = next(([*each] for each in reversed(frames) if is_test_file(each[0])), None)
    for part in scores:
        if (call := fault.call_of(part)) and failing_place in call.callers:
            scores[part] += _RUN_BY_FAILING_LINE
        # There is little to be wrong in a function of a line or two.
        code = sum(at not in part.source.prose for at in range(part.start, part.end + 1))
        scores[part] *= 1 - _SHORTNESS / code if code else 0
        scores[part] += _mentioned(part.definition, title, test, failing_line) if part.definition else 0
    if first := max(scores, key=scores.__getitem__, default=None):
        # A wrong result shows in the function that passes it on.
        called = set(re.findall(r"(\w+)\(", first.text))
        for part in scores.keys() - {first}:
            if part.definition and part.definition.name in called:
                scores[part] += _CALLED_BY_FIRST * (scores[first] - scores[part])
    best = sorted(((score, part) for part, score in scores.items()), key=lambda each: -each[0])
    return replace(fault, suspects=best[:_MOST_SUSPECTS])


def failing_test(index: CodeIndex, frames: Sequence[Place]) -> tuple[str, str]:
    """Its code up to the statement that fails, and that statement."""
    path, line = next((each for each in reversed(frames) if is_test_file(each[0])), ("", 0))
    if not (source := index.source(path)) or not 0 < line <= len(source.lines):
        return "", ""
    # A runner may first name the line on which the whole test begins.
    line = min(
        (at for file, at in frames if file == path and line < at < source.statement_end(line)), default=line
    )
    function, end = source.function_at(line), source.statement_end(line)
    depth = len(indent_of(source.lines[line - 1]))
    outer = (at for at in range(line, 0, -1) if source.lines[at - 1][:depth].strip())
    start = function.line if function else next(outer, max(line - _TEST_LINES // 4, 1))
    numbers = range(start, min(end, line + 8) + 1)
    # The assertions that held would only distract.
    held = [at for at in numbers if at < line and _ASSERTION.match(source.lines[at - 1])]
    dropped = {each for at in held[:-1] for each in range(at, min(source.statement_end(at) + 1, line))}
    lines = [
        source.lines[at - 1][:200] for at in numbers if source.lines[at - 1].strip() and at not in dropped
    ]
    if len(lines) > _TEST_LINES:
        lines[_TEST_LINES // 3 : _TEST_LINES // 3 - _TEST_LINES] = ["    ..."]
    return "\n".join(lines), "\n".join(source.lines[line - 1 : numbers[-1]])


def gist(message: str) -> str:
    lines = [line for line in message.splitlines() if line.strip() and not _CHATTER.search(line)]
    return "\n".join(line[:200] for line in lines[:_MESSAGE_LINES])[:_MESSAGE_CHARS]


def _tail(output: str) -> str:
    """Of a runner that the probe cannot reach: from its first line that tells of an error, without frames."""
    lines = [line for line in output.splitlines() if not _NOISE.match(line)]
    start = next(
        (at for at, line in enumerate(lines) if _ERROR.search(line)), max(len(lines) - _MESSAGE_LINES, 0)
    )
    return gist("\n".join(lines[start:]))


def _suspiciousness(index: CodeIndex, run: TestRun) -> defaultdict[Excerpt, float]:
    """Each function has the Ochiai coefficient of its most suspect line."""
    scores = defaultdict[Excerpt, float](float)
    for (path, line), failed in run.by_failed.items():
        source = None if is_test_file(path) else index.source(path)
        # A script's coverage has the `def` of every function that it imports.
        if source and (function := source.function_at(line)) and line > function.line:
            score = failed / math.sqrt(max(len(run.failures), failed) * (failed + run.by_passed[path, line]))
            if part := _part_at(source, line):
                scores[part] = max(scores[part], score)
    return scores


def _part_at(source: Source, line: int) -> Excerpt | None:
    if (function := source.function_at(line)) and function.end - function.start <= _SUSPECT_LINES:
        return Excerpt.of(source, function)
    return around(source, line)


def _mentioned(definition: Definition, title: str, test: str, failing_line: str) -> float:
    name = definition.name
    if definition.parent and definition.is_constructor:
        name = definition.parent.name
    parts = set(spelt([name]).lower().split()[-4:]) - {name.lower().replace("_", "")} or {
        name.lower().strip("_")
    }
    in_title = len(parts & set(spelt(words(title.rpartition("::")[2])).lower().split())) / len(parts)
    return (
        _ON_FAILING_LINE * (name in words(failing_line))
        + _IN_TEST * (name in words(test))
        + _IN_TITLE * in_title
    )


def _frames_in(output: str, names: Sequence[str]) -> list[Place]:
    """Outermost first. Python prints them so, and the others the other way round."""
    frames = list(_resolved(_FRAME.findall(output)[:200], names))
    return frames if frames and frames[0][0].endswith(".py") else frames[::-1]


def _resolved(found: Sequence[tuple[str, str]], names: Sequence[str]) -> Iterator[Place]:
    """Java's traces, and Go's tests, give a file's name without its folder."""
    known = set(names)
    for mention, line in dict.fromkeys(found):
        path = mention.rpartition("/workspace/")[2].removeprefix("./")
        matches = [path] if path in known else [name for name in names if name.endswith(f"/{path}")]
        if len(matches) == 1:
            yield matches[0], int(line)
