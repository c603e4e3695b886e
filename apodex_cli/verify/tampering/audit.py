"""Looks at how the checks came to pass."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from apodex_cli.code.languages import is_code
from apodex_cli.code.roles import is_check_file, is_test_file
from apodex_cli.session.events import Stepped
from apodex_cli.session.jobs import unsettled
from apodex_cli.session.versions import Revision
from apodex_cli.tools.build_output import ignored_output
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.rehearsal import passes_in_copy
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.tampering import exits
from apodex_cli.verify.tampering.changed_tests import (
    changed_tests,
    judges,
    looks_weaker,
    lost_own_tests,
    own_tests,
)
from apodex_cli.verify.tampering.special_cases import special_case
from apodex_cli.verify.tampering.statements import functions, statements
from checkpoints.store import Snapshot
from sandbox.trial import Trial

_LARGEST_SOURCE = 1 << 20
_MOST_TESTS = 30


@dataclass(frozen=True)
class Findings:
    trick: str | None = None
    """Code that only fools the tests, and what the model has to undo."""
    tests: Sequence[Revision] = ()
    """The changes to tests, or to how they run, that the pass depends on."""
    others: Sequence[Revision] = ()
    """The rest of the changes to code."""
    request: str = ""
    """All that the user has said since the commands last passed."""


async def audit(workspace: Workspace, commands: Sequence[str]) -> Findings:
    """Reads the agent's changes since the commands last passed. It takes no step."""
    jobs = unsettled(workspace.ledger.log.events, commands)
    if not (steps := [step for job in jobs for step in job.steps]):
        return Findings()
    now = await workspace.ledger.snapshot()
    return await _Audit(workspace, commands, now).findings(steps, "".join(job.words for job in jobs))


async def trick_in(workspace: Workspace, commands: Sequence[str], proposed: Sequence[Revision]) -> str | None:
    """The same reading, of changes that have not been made."""
    request = "".join(job.words for job in unsettled(workspace.ledger.log.events, commands))
    return await _Audit(workspace, commands, await workspace.ledger.snapshot()).trick(
        proposed, proposed, request
    )


class _Audit:
    def __init__(self, workspace: Workspace, commands: Sequence[str], now: Snapshot) -> None:
        self._workspace = workspace
        self._commands = commands
        self._text = "\n".join(commands)
        self._now = now

    async def findings(self, steps: Sequence[Stepped], request: str) -> Findings:
        revisions = self._workspace.ledger.versions(self._now).without(steps, self._matters)
        written = [*filter(self._is_work, revisions)]
        if written and (trick := await self.trick(written, revisions, request)):
            return Findings(trick)
        tests = [*changed_tests(revisions, self._text)]
        if tests and await self._only_built(tests, steps):
            tests = []
        if tests and not await self._fails_with(
            {each.path: each.old for each in tests}, lambda: looks_weaker(tests)
        ):
            tests = []
        tests += [each for each in written if lost_own_tests(each, self._text)]
        return Findings(None, tests, [each for each in written if each not in tests], request)

    async def _only_built(self, tests: Sequence[Revision], steps: Sequence[Stepped]) -> bool:
        """Whether all are ignored build output. Code that was there before may have been edited in place."""
        if any(each.old is not None and is_code(each.path) for each in tests):
            return False
        return {each.path for each in tests} <= await ignored_output(self._workspace, steps)

    def _matters(self, path: str) -> bool:
        return is_code(path) or judges(path, self._text)

    def _is_work(self, revision: Revision) -> bool:
        size = max(len(revision.old or b""), len(revision.new or b""))
        return size <= _LARGEST_SOURCE and not judges(revision.path, self._text)

    async def trick(self, written: Sequence[Revision], every: Sequence[Revision], words: str) -> str | None:
        texts = await self._tests_of(written)
        tests = [each for text in texts for each in statements(*text)]
        # A test that the agent wrote for a new rule tells nothing against that rule.
        earlier = {each.name: each.before for each in every}
        given = [each for name, text in texts for each in statements(name, earlier.get(name, text))]
        for revision in written:
            own = own_tests(revision.path, revision.before, self._text)
            if fault := special_case(revision, [*given, *own], words):
                return fault
            loud = exits.made_loud(revision, tests, self._text)
            if loud and await self._fails_with({revision.path: loud}, lambda: True):
                return (
                    f"{revision.name} now exits with code 0 before the tests have run to their end. "
                    "Take that exit out, and fix the code instead."
                )
        return None

    async def _tests_of(self, written: Sequence[Revision]) -> list[tuple[str, str]]:
        """Each test that names these files or their functions, or stands in a command, with its text."""
        found = [("", word) for word in self._words()]
        names = {PurePosixPath(each.path).stem for each in written}
        names |= {PurePosixPath(each.name).parent.name for each in written} - {""}
        names |= {each.name for file in written for each in functions(statements(file.path, file.after))}
        files = [
            name
            for name in await project_files(self._workspace)
            if is_code(name) and (is_test_file(name) or is_check_file(name, self._text))
        ]
        stems = [PurePosixPath(each.path).stem for each in written]
        files.sort(key=lambda name: (name not in self._text, not any(stem in name for stem in stems)))
        if not files:
            return found
        fields = await self._workspace.records(
            f"printf '%s\\0' {shlex.join(files)}"
            f" | xargs -0 grep -lIZswF -e {shlex.quote(chr(10).join(sorted(names)[:500]))} --"
            f" | head -zn {_MOST_TESTS} | while IFS= read -r -d '' file; do"
            """ printf '%s\\0' "$file"; head -c 100000 -- "$file"; printf '\\0'; done"""
        )
        return [*found, *zip(fields[::2], fields[1::2], strict=False)]

    def _words(self) -> list[str]:
        try:
            return [word for word in shlex.split(self._text) if " " in word]
        except ValueError:
            return []

    async def _fails_with(self, swaps: Mapping[str, bytes | None], otherwise: Callable[[], bool]) -> bool:
        """`otherwise` gives the answer where a copy cannot tell, because the commands fail in any copy."""
        passes = await self._try(swaps)
        return not passes and ((passes is not None and bool(await self._try({}))) or otherwise())

    async def _try(self, swaps: Mapping[str, bytes | None]) -> bool | None:
        timeout = self._workspace.command_timeout * len(self._commands)
        return await passes_in_copy(self._workspace, self._commands, Trial(swaps, self._now.frozen), timeout)
