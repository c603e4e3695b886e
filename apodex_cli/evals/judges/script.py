"""Runs a Harbor task's tests/test.sh in a jail, and reads the reward that it writes."""

import codecs
import json
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib import resources
from pathlib import Path

from apodex_cli.app.jailing import open_jail
from apodex_cli.evals.judges.verdict import Grade, JudgeError, Submission, Verdict
from apodex_cli.evals.stage import Stage, copy_folder
from sandbox.jail import Jail
from sandbox.plan import PRIVATE, Bind

_PASS_ABOVE = 0.999
_REWARD_FILES = ("reward.json", "reward.txt")
"""In order of rank."""
_SCORE_KEYS = ("task_score", "reward", "score")
_LARGEST_REWARD = 1 << 20
_GUARD = PRIVATE / "guard.bash"
_SIGNALLED = 128


@dataclass(frozen=True)
class Script:
    tests: Path
    timeout: float
    variables: Mapping[str, str]
    name = "test.sh"

    async def prepare(self, stage: Stage) -> Grade:
        """The mounts of /tests and /logs belong to this jail alone, and /tests is empty until it is used."""
        tests, logs, guard = (stage.private / name for name in ("tests", "logs", _GUARD.name))
        tests.mkdir(parents=True)
        logs.mkdir()
        guard.write_bytes(resources.files(__package__).joinpath(_GUARD.name).read_bytes())
        binds = Bind(Path("/tests"), tests), Bind(Path("/logs/verifier"), logs, True), Bind(_GUARD, guard)
        jail = await open_jail(stage.layout("grader", *binds, variables=self.variables), stage.settings)
        return partial(self._grade, jail, tests, logs)

    async def _grade(self, jail: Jail, tests: Path, logs: Path, submission: Submission) -> Verdict:
        copy_script(self.tests / "test.sh", tests)
        ran = await jail.run(
            f"__bash_env=$BASH_ENV BASH_ENV={_GUARD} /bin/bash /tests/test.sh", timeout=self.timeout
        )
        (submission.evidence / "grader.txt").write_text(ran.output, encoding="utf-8")
        if ran.timed_out:
            raise JudgeError(f"test.sh ran past its {self.timeout:g} seconds.")
        if ran.exit_code > _SIGNALLED:
            raise JudgeError(ran.note or f"test.sh was killed by signal {ran.exit_code - _SIGNALLED}.")
        last_line = ran.output.strip().rpartition("\n")[2][-200:]
        for name in _expected_files(tests):
            if os.path.lexists(logs / name):
                score = _score(name, _read_reward(logs / name))
                return Verdict(score, score > _PASS_ABOVE, last_line)
        raise JudgeError(f"test.sh wrote no reward to /logs/verifier. {last_line}".strip())


def copy_script(script: Path, target: Path) -> None:
    """With the rest of its folder. bash cannot read the line ends that a checkout on Windows gives it."""
    copy_folder(script.parent, target)
    (target / script.name).write_bytes(
        script.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    )


def _expected_files(tests: Path) -> list[str]:
    """A reward.json outranks reward.txt, so it counts only if the grader knows of it: else it is planted."""
    sources = [path.read_bytes() for path in tests.rglob("*") if path.is_file()]
    named = [name for name in _REWARD_FILES if any(name.encode() in each for each in sources)]
    return named or list(_REWARD_FILES)


def _read_reward(path: Path) -> bytes:
    found, folder = path.lstat(), path.parent.stat()
    if not stat.S_ISREG(found.st_mode) or not found.st_mode & folder.st_mode & stat.S_IWUSR:
        raise JudgeError(f"{path.name} is a link or was locked against the grader, so it does not count.")
    with path.open("rb") as file:
        return file.read(_LARGEST_REWARD)


def _score(name: str, data: bytes) -> float:
    try:
        reward = json.loads(data) if name.endswith(".json") else float(data)
    except (ValueError, RecursionError):
        raise JudgeError(
            f"{name} holds {data[:40].decode(errors='replace')!r}, which is no reward."
        ) from None
    if isinstance(reward, dict):
        keys = list(reward) if len(reward) == 1 else [key for key in _SCORE_KEYS if key in reward]
        if not keys:
            raise JudgeError(f"{name} has none of the keys {', '.join(_SCORE_KEYS)}.")
        reward = reward[keys[0]]
    if not isinstance(reward, int | float) or not 0 <= reward <= 1:
        raise JudgeError(f"{name} gives {reward!r:.40}, and a score is a number from 0 to 1.")
    return float(reward)
