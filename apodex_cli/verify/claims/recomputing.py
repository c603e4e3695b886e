"""Runs again the command or the query that gave a figure, on a copy of the user's files."""

import shlex
from decimal import Decimal

from apodex_cli.documents import kinds
from apodex_cli.tools.query_tables import QUERY_TABLES
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.claims.evidence import Finding
from apodex_cli.verify.claims.sources import Source
from apodex_cli.verify.claims.wording import values
from sandbox.readonly import only_reads
from sandbox.trial import Trial

_RESULT_CHARS = 100_000


class Recomputer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._results: dict[tuple[str, str | None], set[Decimal] | None] = {}

    async def objection(self, found: Finding) -> Finding | None:
        """The files may have changed since, or the figure may be a timing, so this refutes nothing."""
        for figure, source in found.shown_by:
            if (again := await self._again(source)) is not None and not figure.is_among(again):
                return Finding(
                    "unconfirmed", f"Run again, the command does not give {figure.text}.", found.passages
                )
        return None

    async def _again(self, source: Source) -> set[Decimal] | None:
        """None where that tells nothing."""
        if source.query:
            if (source.query, None) not in self._results:
                seen = await QUERY_TABLES.run({"sql": source.query}, self._workspace, _RESULT_CHARS)
                self._results[source.query, None] = values(seen.text) if seen.ok else None
            return self._results[source.query, None]
        if not source.command or kinds.suffix(source.path or "") in kinds.RENDERED:
            return None
        if (key := (source.command, source.path)) not in self._results:
            self._results[key] = await self._run(*key)
        return self._results[key]

    async def _run(self, command: str, path: str | None) -> set[Decimal] | None:
        workspace = self._workspace
        if not path and only_reads(command):
            result = await workspace.look(command)
        else:
            script = f"bash --norc -c {shlex.quote(command)}"
            script += f" >/dev/null 2>&1 && cat -- {shlex.quote(path)}" if path else ""
            trial = Trial({path: None} if path else {}, (await workspace.ledger.snapshot()).frozen)
            result = await workspace.jail.run(script, timeout=workspace.command_timeout, trial=trial)
        return None if result.exit_code or result.omitted_bytes else values(result.output)
