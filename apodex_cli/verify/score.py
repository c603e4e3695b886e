"""How near a state of the files is to done, going by what its checks printed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from apodex_cli.code.test_runs import TestRun
from apodex_cli.session.events import Checked, CheckKind
from apodex_cli.session.jobs import Job

# The tallies of pytest, Jest, Vitest, Mocha, Cargo and TAP.
_PASSED = re.compile(r"\b(\d{1,9}) pass(?:ed|ing)\b|^[#ℹ] pass (\d{1,9})$", re.MULTILINE)  # noqa: RUF001
_UNITTEST = re.compile(r"^Ran (\d{1,9}) tests? in .*\n+FAILED \((.*)\)", re.MULTILINE)
_TIMING = re.compile(
    r"(?<![\d.])[\d.]++ ?m?s\b|duration_ms.*|0x[0-9a-f]+|/tmp/\S+|^\[\.\.\. \d+ characters omitted.*",
    re.MULTILINE,
)
# What changes with work on something else: tests that pass, tallies, line numbers, progress and rulers.
_PASSING = re.compile(
    r"\bPASS(?:ED)?\b|\.\.\. ok$|^\s*+(?:ok|[✓✔]|# Subtest:|[#ℹ] (?:tests|pass|suites)) |^1\.\."  # noqa: RUF001
)
_INCIDENTAL = re.compile(
    r"(?<=line )\d+|(?<=\w:)\d++(?=[:)])|\b\d++ (?:pass\w*|tests?|items?|total)\b|\[ *\d+%\]"
    r"|(?<!\S)[.FEsx]++(?= *+(?:\[|$))|[-=_]{3,}|,"
)


class Score(NamedTuple):
    """Greater is better. It counts what passes, since code that cannot be loaded has very few failures."""

    honest: bool
    commands: int
    tests: int
    files: int


def score(results: Sequence[Checked]) -> Score:
    passed = [result.kind for result in results if result.passed]
    return Score(
        all(result.kind is not CheckKind.TAMPERING for result in results),
        passed.count(CheckKind.COMMAND),
        sum(tests_passed(result.output) for result in results if not result.passed),
        passed.count(CheckKind.FILE),
    )


def failure_signature(results: Sequence[Checked]) -> str:
    """What the failing checks say, without the timings that differ from run to run."""
    return "\n".join(_TIMING.sub("", result.output) for result in results if not result.passed)


def fails_as_before(check: Checked, job: Job) -> bool:
    """Whether a command failed in the same way before the job began."""
    first = job.at_first.get(check.command)
    if not first or first.passed or check.passed or check.kind is not CheckKind.COMMAND:
        return False
    return _essence(first) == _essence(check)


def _essence(check: Checked) -> list[str]:
    lines = (line for line in failure_signature([check]).split("\n") if not _PASSING.search(line))
    return [word for line in lines for word in _INCIDENTAL.sub("", line).split()]


def tests_passed(output: str) -> int:
    if ran := _UNITTEST.search(output):
        return max(int(ran[1]) - sum(map(int, re.findall(r"=(\d{1,9})", ran[2]))), 0)
    return sum(int(plain or tap) for plain, tap in _PASSED.findall(output))


def passing(run: TestRun) -> int:
    """How many tests passed, by their names or else by the runner's summary."""
    return len(run.passed) or tests_passed(run.output)
