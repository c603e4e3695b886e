"""Whether a change breaks those of the project's own tests and doctests that bear on it."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from apodex_cli.code.roles import is_test_file
from apodex_cli.code.test_runs import TestRun
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.diagnosis import run_tests
from apodex_cli.verify.discovery import projects_test_command
from apodex_cli.verify.score import tests_passed

_SECONDS = 15
_MOST_FILES = 6
_C_FAULTS = "implicit-function-declaration int-conversion incompatible-pointer-types discarded-qualifiers"
# They know more than a grammar does, and need no build. One that is missing fails before the change too.
_COMPILERS = {
    **dict.fromkeys((".js", ".cjs", ".mjs"), "node --check"),
    **dict.fromkeys(
        (".c", ".h"), f"cc -fsyntax-only {' '.join(f'-Werror={each}' for each in _C_FAULTS.split())}"
    ),
    **dict.fromkeys((".cc", ".cpp", ".hpp"), "c++ -fsyntax-only"),
}
_PYTEST = "python3 -m pytest -q -o addopts= --continue-on-collection-errors --doctest-modules"


class Regressions:
    def __init__(self, workspace: Workspace, checked: Sequence[str] = ()) -> None:
        """The commands that are `checked` anyway are not run."""
        self._workspace = workspace
        self._checked = checked
        self._before: dict[str, TestRun] = {}

    async def broken_by(self, swaps: Mapping[str, bytes], names: Sequence[str]) -> TestRun | None:
        """The run, with only the failures that are new. `names` are the definitions that change."""
        paths = [*map(short_name, swaps)]
        compilers = ((_COMPILERS.get(PurePosixPath(path).suffix), path) for path in paths)
        commands = [f"{compiler} {shlex.quote(f'./{path}')}" for compiler, path in compilers if compiler]
        for command in filter(None, [*commands[:_MOST_FILES], await self._command(paths, names)]):
            if broken := await self._broken(command, swaps):
                return broken
        return None

    async def _broken(self, command: str, swaps: Mapping[str, bytes]) -> TestRun | None:
        after = await run_tests(self._workspace, [command], swaps, _SECONDS)
        if after.exit_code and command not in self._before:
            self._before[command] = await run_tests(self._workspace, [command], {}, _SECONDS)
        if before := self._before.get(command) if after.exit_code else None:
            if before.timed_out:
                return None
            if lost := before.passed - after.passed:
                new = [each for each in after.failures if each.test in lost]
                return TestRun(after.exit_code, after.output, failures=new or after.failures)
            if not before.exit_code or tests_passed(after.output) < tests_passed(before.output):
                return after
        return None

    async def _command(self, paths: Sequence[str], names: Sequence[str]) -> str | None:
        workspace = self._workspace
        modules = [path for path in paths if path.endswith(".py")]
        if not modules or (await workspace.look("cd /usr && python3 -c 'import pytest'")).exit_code:
            command = await projects_test_command(workspace)
            return None if command in self._checked else command
        names = [name.rpartition(".")[2] for name in names]
        stems = [PurePosixPath(path.removesuffix("/__init__.py")).stem for path in modules]
        mentioning = (file for name in (*names, *stems) for file in workspace.code.mentioning(name, 200))
        tests = [file for file in dict.fromkeys(mentioning) if file.endswith(".py") and is_test_file(file)]
        tests.sort(key=lambda file: not any(stem in PurePosixPath(file).stem for stem in stems))
        files = shlex.join(f"./{path}" for path in (*tests[:_MOST_FILES], *modules))
        return f"PYTHONPATH=src:. {_PYTEST} {files}"
