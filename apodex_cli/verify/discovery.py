"""Finds the command that runs a project's own tests."""

import shlex
from pathlib import PurePosixPath

from apodex_cli.code.roles import is_test_file
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.workspace import Workspace

_SAMPLED = 50
# Each command, with the shell test that says whether the project has it. The first that holds is taken.
_COMMANDS = {
    "make test": "grep -qs '^test *:' GNUmakefile makefile Makefile",
    "make check": "grep -qs '^check *:' GNUmakefile makefile Makefile",
    "npm test": """grep -qs '"test" *: *"' package.json && ! grep -q 'no test specified' package.json""",
    "cargo test": "test -f Cargo.toml",
    "go test ./...": "test -f go.mod",
    "./gradlew --offline test": "test -x gradlew",
    "mvn --offline test": "test -f pom.xml",
    "bundle exec rspec": "test -f .rspec",
}


async def projects_test_command(workspace: Workspace) -> str | None:
    """It runs none of the project's code, and offers only a program that the jail has."""
    conditions = dict(_COMMANDS)
    tests = [name for name in await project_files(workspace) if name.endswith(".py") and is_test_file(name)]
    if tests:
        sample = shlex.join(tests[:_SAMPLED])
        folder = str(PurePosixPath(tests[0]).parent)
        start = "" if folder == "." else f" discover -s {shlex.quote(folder)}"
        conditions["python3 -m pytest -q"] = (
            f"grep -qs 'def test' -- {sample} && (cd /usr && python3 -c 'import pytest')"
        )
        conditions[f"python3 -m unittest{start}"] = f"grep -qs TestCase -- {sample}"
    script = "\n".join(
        f"{{ command -v {command.split()[0]} && {condition}; }} &>/dev/null && echo {number} && exit"
        for number, (command, condition) in enumerate(conditions.items())
    )
    found = (await workspace.look(script)).output.strip()
    return list(conditions)[int(found)] if found.isdigit() else None
