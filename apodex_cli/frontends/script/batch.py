"""Reads the tasks of --batch."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from apodex_cli.app import piped
from apodex_cli.app.launch import Invocation
from apodex_cli.documents.text import decode
from apodex_cli.session.status import UsageError

_Text = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    task: _Text
    id: str | int | None = None
    cwd: _Text | None = None
    outputs: _Text | None = None
    inputs: list[_Text] = []
    checks: list[_Text] = []
    require: list[_Text] = []


@dataclass(frozen=True)
class Line:
    number: int
    data: bytes

    @property
    def label(self) -> dict[str, Any]:
        """Names the task in the output, even when the rest of its line is wrong."""
        try:
            given = self._record().get("id")
        except UsageError:
            given = None
        return {"line": self.number, "id": given if type(given) in (str, int) else None}

    def task(self, shared: Invocation) -> tuple[Invocation, str]:
        """Its folders replace those of the flags, and its lists add to theirs."""
        try:
            fields = _Fields.model_validate(self._record())
        except ValidationError as error:
            fault = error.errors()[0]
            reason = {
                "extra_forbidden": f"the fields are {', '.join(_Fields.model_fields)}",
                "string_pattern_mismatch": "it is empty, or holds a NUL",
            }.get(fault["type"], fault["msg"])
            where = "".join(map(str, fault["loc"][:1]))
            raise UsageError(f"Bad field {where!r} in line {self.number}: {reason}.") from None
        lists = {"check": fields.checks, "require": fields.require}
        added = {key: (*shared.flags.get(key, ()), *more) for key, more in lists.items() if more}
        invocation = replace(
            shared,
            cwd=Path(fields.cwd) if fields.cwd else shared.cwd,
            outputs=Path(fields.outputs) if fields.outputs else shared.outputs,
            inputs=(*shared.inputs, *map(Path, fields.inputs)),
            flags={**shared.flags, **added},
        )
        return invocation, fields.task

    def _record(self) -> dict[str, Any]:
        try:
            record = json.loads(self.data)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"Line {self.number} is not JSON in UTF-8: {error}.") from None
        if not isinstance(record, dict):
            raise UsageError(f'Line {self.number} is not an object, such as {{"task": "fix the build"}}.')
        return record


async def read_batch(source: str) -> list[Line]:
    """All at once, so that no task can change those that follow it."""
    try:
        with open(os.dup(0) if source == "-" else source, "rb") as file:
            data = await piped.read_all(
                file.fileno(), piped.LARGEST, "A batch may be at most 100 MB. Split it."
            )
    except OSError as error:
        raise UsageError(f"Cannot read --batch {source}: {error.strerror}.") from None
    if not (lines := list(_lines(data))):
        raise UsageError(
            f'--batch {source} holds no task. Give one a line, as in {{"task": "fix the build"}}.'
        )
    return lines


def _lines(data: bytes) -> Iterator[Line]:
    # Only a marked file is decoded whole: one stray byte must not change how the other lines read.
    if (decoded := decode(data)) and decoded.mark:
        data = decoded.text.encode()
    return (Line(number, line) for number, line in enumerate(data.split(b"\n"), 1) if line.strip())
