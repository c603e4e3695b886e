"""Asks the engine, which runs in a jail of its own and keeps what it has read there."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from pydantic import TypeAdapter

from apodex_cli.documents.python_jail import PythonJail
from apodex_cli.tables.records import Export, Findings, TableFile
from sandbox.errors import FileError
from sandbox.plan import Access

_FINDINGS = TypeAdapter(Findings)
_ONLY_TMP = Access(only=())
_LOADING_SECONDS, _SLOWEST_BYTES_A_SECOND = 120, 1 << 20


class Database:
    def __init__(self, jail: PythonJail) -> None:
        self.jail = jail
        """The writers of documents use it too."""

    async def ask(
        self,
        files: Sequence[TableFile],
        queries: Sequence[str] = (),
        *,
        seconds: float = 0,
        most_rows: int = 0,
        export: Export | None = None,
        about: str = "",
    ) -> Findings:
        """Each query has `seconds`. Values that occur in the text `about` come first among the examples."""
        order = {
            "files": [asdict(file) for file in files],
            "queries": queries,
            "seconds": seconds,
            "most_rows": most_rows,
            "export": export and asdict(export),
            "about": about,
        }
        loading = _LOADING_SECONDS + sum(file.size for file in files) / _SLOWEST_BYTES_A_SECOND
        result, lines = await self.jail.run(
            "apodex_cli.tables.engine.main",
            (),
            stdin=json.dumps(order),
            timeout=loading + seconds * len(queries),
            access=_ONLY_TMP,
        )
        if result.exit_code or not lines:
            cause = result.note or ("It ran out of time." if result.timed_out else "It crashed.")
            raise FileError(f"The tables could not be read. {cause}")
        return _FINDINGS.validate_json(lines[-1])
