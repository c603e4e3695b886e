"""Runs tests under the probe, and reads its report."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import resources

_FOLDER = "/outputs/.apodex-probe"
PROBE: Mapping[str, bytes] = {
    f"{_FOLDER}/sitecustomize.py": resources.files(__package__)
    .joinpath("probe/sitecustomize.py")
    .read_bytes()
}
"""To be put into the throwaway copy."""
_REPORT = "\n--- the probe's report ---\n"
_TIMED_OUT = (124, 137)

Place = tuple[str, int]


@dataclass(frozen=True)
class Failure:
    test: str
    """Empty for a script."""
    message: str
    frames: Sequence[Place]
    """Those in the project, outermost first."""


@dataclass(frozen=True)
class Call:
    """The last one of a function, in the test that was followed."""

    file: str
    arguments: str
    lines: Sequence[int]
    result: str
    callers: Sequence[Sequence[str | int]]
    raised: str = ""


@dataclass(frozen=True)
class TestRun:
    exit_code: int
    output: str
    passed: frozenset[str] = frozenset()
    """Of Python's tests, as is all that follows."""
    failures: Sequence[Failure] = ()
    by_failed: Counter[Place] = field(default_factory=Counter)
    """How many failing tests ran each line."""
    by_passed: Counter[Place] = field(default_factory=Counter)
    calls: Sequence[Call] = ()

    @property
    def timed_out(self) -> bool:
        return self.exit_code in _TIMED_OUT


def probed(
    commands: Sequence[str],
    seconds: float,
    *,
    traces: bool = False,
    only: Collection[str] = (),
    untraced: Collection[str] = (),
    follow: str | None = None,
) -> str:
    """A script that runs every command, and fails if one does. Python is interrupted, so it still reports."""
    variables = {
        "TRACE": "1" * traces,
        "ONLY": json.dumps(sorted(only)),
        "UNTRACED": json.dumps(sorted(untraced)),
    }
    variables |= {} if follow is None else {"FOLLOW": follow}
    lines = [f"export APODEX_PROBE_{name}={shlex.quote(value)}" for name, value in variables.items()]
    lines.append(f'export APODEX_PROBE_ROOT="$PWD" PYTHONPATH={_FOLDER}${{PYTHONPATH:+:$PYTHONPATH}}; code=0')
    for command in commands:
        own_path = re.sub(r"\bPYTHONPATH=", f"PYTHONPATH={_FOLDER}:", command)
        lines.append(f"timeout -s INT -k 2 {seconds:.1f} bash --norc -c {shlex.quote(own_path)} || code=$?")
    return "\n".join(
        [*lines, f"printf %s {shlex.quote(_REPORT)}; cat {_FOLDER}/*.json 2>/dev/null; exit $code"]
    )


def read_run(exit_code: int, printed: str) -> TestRun:
    output, found, report = printed.rpartition(_REPORT)
    passed, failures, calls = set[str](), list[Failure](), list[Call]()
    by_failed, by_passed = Counter[Place](), Counter[Place]()
    for line in report.splitlines() if found else ():
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(line)
            passed.update(record["passed"])
            calls += [Call(**each) for each in record["calls"]]
            for each in record["failures"]:
                failures.append(Failure(each["test"], each["message"], [(a, b) for a, b in each["frames"]]))
            for file, number, failed, sound in record["coverage"]:
                by_failed[file, number] += failed
                by_passed[file, number] += sound
    # A test may start a script that is meant to fail.
    tests = [each for each in failures if each.test] or (failures if exit_code else [])
    return TestRun(
        exit_code, output if found else printed, frozenset(passed), tests, by_failed, by_passed, calls
    )
