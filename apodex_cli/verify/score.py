"""How near a state of the files is to done, going by what its checks printed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from apodex_cli.session.events import Checked
from apodex_cli.verify.checks import REQUIRED
from apodex_cli.verify.tampering.audit import HONEST_PASS

# The tallies of pytest, Jest, Vitest, Mocha, Cargo and TAP.
_PASSED = re.compile(r"\b(\d{1,9}) pass(?:ed|ing)\b|^[#ℹ] pass (\d{1,9})$", re.MULTILINE)  # noqa: RUF001
_UNITTEST = re.compile(r"^Ran (\d{1,9}) tests? in .*\s+FAILED \((.*)\)", re.MULTILINE)
_TIMING = re.compile(r"[\d.]+ ?m?s\b|0x[0-9a-f]+")


class Score(NamedTuple):
    """Greater is better. It counts what passes, since code that cannot be loaded has very few failures."""

    honest: bool
    commands: int
    tests: int
    files: int


def standing(results: Sequence[Checked]) -> Score:
    passed = [result.command.startswith(REQUIRED) for result in results if result.passed]
    return Score(
        all(result.command != HONEST_PASS for result in results),
        passed.count(False),
        sum(_tests_passed(result.output) for result in results if not result.passed),
        passed.count(True),
    )


def failure_signature(results: Sequence[Checked]) -> str:
    """What the failing checks say, without the timings that differ from run to run."""
    return "\n".join(_TIMING.sub("", result.output) for result in results if not result.passed)


def _tests_passed(output: str) -> int:
    if ran := _UNITTEST.search(output):
        return max(int(ran[1]) - sum(map(int, re.findall(r"=(\d{1,9})", ran[2]))), 0)
    return sum(int(plain or tap) for plain, tap in _PASSED.findall(output))
