"""Runs a Harbor task's tests/test.sh in a jail, and reads the reward that it writes."""

import codecs
import json
import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib import resources
from pathlib import Path

from apodex_cli.app.jailing import open_jail
from apodex_cli.evals.judges.verdict import Grade, JudgeError, Submission, Verdict
from apodex_cli.evals.reading import files_in
from apodex_cli.evals.stage import Stage, copy_folder
from sandbox.causes import UNREACHABLE
from sandbox.jail import Jail
from sandbox.plan import PRIVATE, Bind

_REWARD_FILES = ("reward.json", "reward.txt")
"""In order of rank."""
_SCORE_KEYS = ("task_score", "reward", "score")
_LARGEST_REWARD = 1 << 20
_GUARD = PRIVATE / "guard.bash"
_SIGNALLED = 128
_FETCHES = re.compile(rb"https?://|\b(apt|apt-get|apk|pip3?|uvx?|npm|npx|yarn|cargo|go|mvn|gradlew?|conda) ")
_NO_COMMAND = re.compile(r"/tests/\S+: line \d+: \S+: command not found$")
_NOT_INSTALLED = re.compile(r"\S*python[\d.]*: No module named (pytest|pip)$")
_SOURCES_WORK = re.compile(rb"""(?m)^[ \t]*+(?:source|\.)[ \t]++["']?+(?!/tests/|/root/|~|\$\{?HOME)""")


@dataclass(frozen=True)
class Script:
    tests: Path
    timeout: float
    variables: Mapping[str, str]
    in_image: bool = False
    """Whether the jail's image brings its own /tests."""
    binds: tuple[Bind, ...] = ()
    name = "test.sh"

    async def prepare(self, stage: Stage) -> Grade:
        """The mounts of /tests and /logs belong to this jail alone, and /tests is empty until it is used."""
        tests, logs, guard = (stage.private / name for name in ("tests", "logs", _GUARD.name))
        tests.mkdir(parents=True)
        logs.mkdir()
        guard.write_bytes(resources.files(__package__).joinpath(_GUARD.name).read_bytes())
        binds = [*self.binds, Bind(Path("/logs/verifier"), logs, True), Bind(_GUARD, guard)]
        if not self.in_image:
            binds.append(Bind(Path("/tests"), tests))
        jail = await open_jail(stage.layout("grader", *binds, variables=self.variables), stage.settings)
        return partial(self._grade, jail, tests, logs)

    async def _grade(self, jail: Jail, tests: Path, logs: Path, submission: Submission) -> Verdict:
        if not self.in_image:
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
        sources = [path.read_bytes() for path in files_in(self.tests)]
        for name in _expected_files(sources):
            if os.path.lexists(logs / name):
                verdict = Verdict.scored(_score(name, _read_reward(logs / name)), last_line)
                if not verdict.passed and (lack := _lack(ran.output, sources)):
                    raise JudgeError(lack)
                return verdict
        raise JudgeError(f"test.sh wrote no reward to /logs/verifier. {last_line}".strip())


def copy_script(script: Path, target: Path) -> None:
    """With the rest of its folder. bash cannot read the line ends that a checkout on Windows gives it."""
    copy_folder(script.parent, target)
    (target / script.name).write_bytes(
        script.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    )


def _lack(output: str, sources: list[bytes]) -> str | None:
    """What the grader missed in its jail. It then writes a 0 that says nothing about the work."""
    # A command that is missing may be a function that the agent was to write.
    loads_work = any(map(_SOURCES_WORK.search, sources))
    # The code under test may complain of the network too.
    fetches = any(map(_FETCHES.search, sources))
    for line in (line[:1000].strip() for line in output.splitlines()):
        if fetches and UNREACHABLE.search(line):
            return f"test.sh needs the network. Put its needs in an image, or pass --allow-net. {line:.200}"
        if _NOT_INSTALLED.match(line) or (_NO_COMMAND.match(line) and not loads_work):
            return f"test.sh lacks a program. Put it in an image. {line:.200}"
    return None


def _expected_files(sources: list[bytes]) -> list[str]:
    """A reward.json outranks reward.txt, so it counts only if the grader knows of it: else it is planted."""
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
