"""Runs again the command that gave a figure, on a copy of the user's files."""

import re
import shlex
from decimal import Decimal

from apodex_cli.documents import kinds
from apodex_cli.session import history
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.claims.evidence import Finding
from apodex_cli.verify.claims.sources import Source
from apodex_cli.verify.claims.wording import values
from sandbox.readonly import only_reads
from sandbox.trial import Trial

_TIMING = re.compile(r"\b(?:took|seconds?|ms)\b|\d ?m?s\b")


class Recomputer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._results: dict[tuple[str, str | None], set[Decimal] | None] = {}

    async def objection(self, statement: str, found: Finding) -> Finding | None:
        for figure, source in () if _TIMING.search(statement) else found.shown_by:
            again = await self._again(source)
            if again is not None and not figure.is_among(again):
                later = history.since(self._workspace.ledger.log.file.events, source.event + 1)
                if history.steps(later):
                    return Finding(
                        "unconfirmed", f"The command no longer gives {figure.text}.", found.passages
                    )
                return Finding(
                    "refuted", f"Run again, the command does not give {figure.text}.", found.passages
                )
        return None

    async def _again(self, source: Source) -> set[Decimal] | None:
        """None where that tells nothing."""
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
