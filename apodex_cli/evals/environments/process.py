"""An environment's code, running in a jail that shares no folder with the agent's."""

import asyncio
import json
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from apodex_cli.app.jailing import open_jail
from apodex_cli.evals.judges.verdict import JudgeError
from apodex_cli.evals.reading import first_fault
from apodex_cli.evals.stage import Stage
from sandbox.plan import MIB, PRIVATE, TMP, Access, Bind
from sandbox.service import Service

_FOLDER, _HOST = PRIVATE / "environment", PRIVATE / "host.py"
_LARGEST_REPLY = 16 * MIB
# The order of a set would otherwise differ between two episodes with one seed.
_VARIABLES = {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
M = TypeVar("M", bound=BaseModel)


class Process:
    """Once it has failed, every request raises the same JudgeError."""

    service: Service

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._heard = bytearray()
        self._stirred = asyncio.Event()
        self._owed = 0
        """More than one after a request was cancelled."""
        self._failure: str | None = None

    async def ask(self, shape: type[M], verb: str, **arguments: object) -> M:
        if not self._failure:
            self.service.send(json.dumps([verb, arguments]).encode())
            self._owed += 1
            try:
                async with asyncio.timeout(self._patience):
                    return shape.model_validate(json.loads(await self._reply()))
            except TimeoutError:
                self._failure = f"gave no reply in {self._patience:g} seconds (command_timeout)."
            except EOFError:
                last_line = self.service.errors.rpartition("\n")[2][-200:]
                self._failure = f"crashed. {self.service.note or last_line}".strip()
            except (ValueError, RecursionError) as error:
                fault = first_fault(error) if isinstance(error, ValueError) else "it is nested too deeply"
                self._failure = f"gave a reply that cannot be used: {fault}."
        raise JudgeError(f"The environment {self._failure}")

    def hear(self, chunk: bytes) -> None:
        if len(self._heard) <= _LARGEST_REPLY:
            self._heard += chunk
        self._stirred.set()

    async def _reply(self) -> bytearray:
        while True:
            while b"\n" in self._heard:
                line, _, self._heard = self._heard.partition(b"\n")
                self._owed -= 1
                if not self._owed:
                    return line
            if len(self._heard) > _LARGEST_REPLY:
                raise ValueError(f"it is larger than {_LARGEST_REPLY // MIB} MiB")
            if self.service.life.done():
                raise EOFError
            self._stirred.clear()
            await self._stirred.wait()


@asynccontextmanager
async def running(package: Path, stage: Stage) -> AsyncIterator[Process]:
    """It sees the folder around its package, and writes only in a /tmp and a home of its own."""
    empty, host = stage.workspace.with_name("unused"), stage.private / _HOST.name
    empty.mkdir()
    host.parent.mkdir(parents=True, exist_ok=True)
    host.write_bytes(resources.files(__package__).joinpath("jailed", _HOST.name).read_bytes())
    binds = Bind(_FOLDER, package.parent), Bind(_HOST, host)
    layout = replace(stage.layout("host", *binds, variables=_VARIABLES), workspace=empty, outputs=empty)
    jail, process = await open_jail(layout, stage.settings), Process(stage.settings.command_timeout)
    command = shlex.join(["python3", "-B", str(_HOST), str(_FOLDER), package.name])
    process.service = await jail.start(f"cd {TMP} && {command}", Access(only=()), process.hear)
    process.service.life.add_done_callback(lambda _: process.hear(b""))
    try:
        yield process
    finally:
        await process.service.close()
