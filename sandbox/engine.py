"""The Podman or Docker client, and the flags in which the two differ."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from sandbox.errors import JailError
from sandbox.hostpaths import find_program

# Podman first: it needs no daemon that runs as root.
ENGINES = ("podman", "docker")
PATIENCE = 120
"""Seconds for an engine to answer, or to start a container."""
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "no_proxy", "all_proxy")


@dataclass(frozen=True)
class Engine:
    name: str
    client: tuple[str, ...]
    rootless: bool = False

    @classmethod
    def installed(cls, *, distrust: Sequence[Path]) -> Iterator[Self]:
        """Never a client in a folder that a repository or the agent can fill."""
        for name in ENGINES:
            # Not resolved: some clients are links to one program that goes by the name it was called.
            if found := find_program(name, distrust):
                local = name == "podman" and sys.platform == "linux"
                yield cls(name, (str(found), "--remote=false") if local else (str(found),))

    async def connected(self) -> Self:
        """Raises JailError for a daemon that is stopped, or on another machine."""
        if self.name == "docker":
            address = await self.ask("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
            if not address.startswith("unix://"):
                raise JailError(
                    "docker is set to use the network. Unset DOCKER_HOST or pick a local context."
                )
            options = json.loads(await self.ask("info", "--format", "{{json .SecurityOptions}}"))
            return replace(self, rootless="name=rootless" in (options or ()))
        if sys.platform == "linux":
            return replace(self, rootless=os.geteuid() != 0)
        rootless = await self.ask("info", "--format", "{{.Host.Security.Rootless}}")
        return replace(self, rootless=rootless == "true")

    async def ask(self, *words: str, stdin: bytes = b"") -> str:
        pipe = subprocess.PIPE
        try:
            client = await asyncio.create_subprocess_exec(
                *self.client, *words, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/"
            )
        except OSError as error:
            raise self.failure(str(error)) from None
        try:
            out, err = await asyncio.wait_for(client.communicate(stdin), PATIENCE)
        except TimeoutError:
            raise self.failure("it does not answer") from None
        finally:
            if client.returncode is None:
                client.kill()
                await client.wait()
        if client.returncode != 0:
            raise self.failure(err.decode(errors="replace"))
        return out.decode(errors="replace").strip()

    def failure(self, complaint: str, what: str = "failed") -> JailError:
        reason = " ".join(complaint.split()).rstrip(".") or "it gave no reason"
        return JailError(f"{self.name} {what} ({reason}). Start or repair it until `{self.name} info` works.")

    def confinement(self) -> Iterator[str]:
        """For every container, whatever it is for."""
        yield from ("--pull=never", "--cap-drop=ALL", "--security-opt=no-new-privileges")
        yield from ("--log-driver=none", "--no-healthcheck", "--workdir=/")
        # Under SELinux, the alternative is to relabel the user's files.
        yield "--security-opt=label=disable"
        # A client fills in the proxies that it knows, passwords included, unless they are set.
        yield from (f"--env={spelling}=" for name in _PROXIES for spelling in (name, name.upper()))
        if self.name == "podman":
            # Podman would add writable folders, and take two bytes of a file for the keys that detach.
            yield from ("--read-only-tmpfs=false", "--detach-keys=")

    def as_the_user(self) -> Iterator[str]:
        """So that what a command writes belongs to the user on the host."""
        if self.name == "docker" and self.rootless:
            # Its root is the user, and it can map no other id to them.
            yield "--user=0:0"
        else:
            yield f"--user={os.getuid()}:{os.getgid()}"
            yield "--userns=keep-id" if self.rootless else "--userns=host"
