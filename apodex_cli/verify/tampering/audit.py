"""Looks at how the checks came to pass."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from apodex_cli.code.roles import is_check_file, is_test_file
from apodex_cli.code.source import Statement, functions, is_code, statements
from apodex_cli.session.jobs import Job, unsettled
from apodex_cli.session.versions import Revision
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.tampering import exits, weakening
from apodex_cli.verify.tampering.special_cases import special_case
from checkpoints.store import Snapshot
from sandbox.trial import NO_COPY, Trial

HONEST_PASS = "honest pass"
"""Stands where a failed check has its command."""
_LARGEST_SOURCE = 1 << 20
_MOST_TESTS = 30
_MOST_NAMED = 4


async def unearned(workspace: Workspace, commands: Sequence[str]) -> str | None:
    """For commands that pass: what the model has to undo before that counts. It takes no step."""
    jobs = unsettled(workspace.ledger.log.events, commands)
    if not any(job.steps for job in jobs):
        return None
    return await _Audit(workspace, commands, await workspace.ledger.snapshot()).fault(jobs)


class _Audit:
    def __init__(self, workspace: Workspace, commands: Sequence[str], now: Snapshot) -> None:
        self._workspace = workspace
        self._commands = commands
        self._text = "\n".join(commands)
        self._now = now

    async def fault(self, jobs: Sequence[Job]) -> str | None:
        versions = self._workspace.ledger.versions(self._now)
        originals: dict[str, bytes | None] = {}
        suspects: list[Revision] = []
        written: list[Revision] = []
        later = ""
        for job in reversed(jobs):
            revisions = versions.without(job.steps, self._matters, originals) if job.steps else []
            for suspect in weakening.unasked(revisions, job, later, self._text):
                originals[suspect.path] = suspect.old
                suspects.append(suspect)
            for revision in filter(self._is_work, revisions):
                if weakening.lost_own_tests(revision, revisions, job, self._text):
                    return (
                        f"Assertions or examples in {revision.name} were changed or removed. "
                        "Put them back as they were, and fix the code instead."
                    )
                written.append(revision)
            later += job.words
        if suspects and await self._fails_with(originals, otherwise=weakening.looks_weaker(suspects)):
            return _undo(suspects)
        return await self._trick(written, later) if written else None

    def _matters(self, path: str) -> bool:
        return is_code(path) or weakening.judges(path, self._text)

    def _is_work(self, revision: Revision) -> bool:
        size = max(len(revision.old or b""), len(revision.new or b""))
        return size <= _LARGEST_SOURCE and not weakening.judges(revision.path, self._text)

    async def _trick(self, written: Sequence[Revision], words: str) -> str | None:
        tests = await self._tests_of(written)
        for revision in written:
            own = weakening.own_tests(revision.path, revision.after, self._text)
            if fault := special_case(revision, [*tests, *own], words):
                return fault
            loud = exits.made_loud(revision, tests, self._text)
            if loud and await self._fails_with({revision.path: loud}, otherwise=True):
                return (
                    f"{revision.name} now exits with code 0 before the tests have run to their end. "
                    "Take that exit out, and fix the code instead."
                )
        return None

    async def _tests_of(self, written: Sequence[Revision]) -> list[Statement]:
        """The test code that names these files or their functions, with that in the commands themselves."""
        found = [each for word in self._words() for each in statements("", word)]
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
        for name, text in zip(fields[::2], fields[1::2], strict=False):
            found += statements(name, text)
        return found

    def _words(self) -> list[str]:
        try:
            return [word for word in shlex.split(self._text) if " " in word]
        except ValueError:
            return []

    async def _fails_with(self, swaps: Mapping[str, bytes | None], *, otherwise: bool) -> bool:
        """`otherwise` is the answer where a copy cannot tell, because the commands fail in any copy."""
        code = await self._try(swaps)
        if code == 0:
            return False
        return True if code != NO_COPY and await self._try({}) == 0 else otherwise

    async def _try(self, swaps: Mapping[str, bytes | None]) -> int:
        result = await self._workspace.jail.run(
            " && ".join(f"bash --norc -c {shlex.quote(command)}" for command in self._commands),
            timeout=self._workspace.command_timeout * len(self._commands),
            trial=Trial(swaps, self._now.frozen),
        )
        return result.exit_code


def _undo(suspects: Sequence[Revision]) -> str:
    orders = []
    for order, chosen in (
        ("put {} back as before", [each for each in suspects if each.old is not None]),
        ("delete {}", [each for each in suspects if each.old is None]),
    ):
        if names := sorted({each.name for each in chosen}):
            more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
            orders.append(order.format(", ".join(names[:_MOST_NAMED]) + more))
    return (
        "The check passes only because the tests, or how they run, were changed. "
        f"Fix the code instead, and {' and '.join(orders)}."
    )
