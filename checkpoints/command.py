"""Runs git on the private repository, cut off from the user's configuration and environment."""

import asyncio
import os
import shutil
import signal
import subprocess
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from checkpoints.errors import CheckpointError
from checkpoints.trust import is_trusted, trusted_folders

_POLL_SECONDS = 0.02
_ISOLATION = (
    *(f"PATH={os.defpath}", "LC_ALL=C"),
    *("GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1"),
)


class Pipes(NamedTuple):
    input: IO[bytes]
    output: IO[bytes]


def find_git(writable: Collection[Path]) -> Path:
    """The first git on PATH that the agent cannot have put there."""
    for folder in trusted_folders(writable):
        if (found := shutil.which("git", path=folder)) and is_trusted(found, writable):
            return Path(found).resolve()
    raise CheckpointError("Undo needs git, and there is none on PATH outside the workspace. Install git.")


class GitCommand:
    def __init__(self, program: Path, repository: Path) -> None:
        self.program = program
        self.repository = repository
        self.lock: tuple[int, ...] = ()
        """The store's lock while it is held. Git inherits it, and so keeps it if apodex is killed."""

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        result = self.attempt(*arguments, stdin=stdin)
        if result.returncode:
            raise self.failure(result.stderr)
        return result.stdout

    def attempt(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        with self._start(arguments) as process:
            output, errors = process.communicate(stdin)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    async def work(self, *arguments: str) -> None:
        """A long, quiet command, during which the event loop runs. Cancelling stops it."""
        with self._start(arguments) as process:
            try:
                while process.poll() is None:
                    await asyncio.sleep(_POLL_SECONDS)
            except asyncio.CancelledError:
                # macOS refuses to signal a group whose processes have all just ended.
                with suppress(PermissionError):
                    os.killpg(process.pid, signal.SIGTERM)
                raise
            if process.returncode:
                raise self.failure(process.communicate()[1])

    @contextmanager
    def talk(self, *arguments: str) -> Iterator[Pipes]:
        """A running git. When it hangs up early, its own complaint is what gets raised."""
        with self._start(arguments) as process:
            assert process.stdin and process.stdout
            try:
                yield Pipes(process.stdin, process.stdout)
            except (BrokenPipeError, EOFError) as error:
                raise self.failure(process.communicate()[1]) from error
            _, errors = process.communicate()
            if process.returncode:
                raise self.failure(errors)

    def failure(self, errors: bytes) -> CheckpointError:
        text = errors.decode(errors="replace")
        if any(sign in text for sign in ("No space left", "Out of diskspace", "quota exceeded")):
            return CheckpointError(
                f"The disk that holds the checkpoints ({self.repository.parent}) is full. "
                "Free some space and try again."
            )
        reason = text.strip().partition("\n")[0] or "it was killed"
        return CheckpointError(
            f"git failed on the checkpoints: {reason!r}. If it fails again, "
            f"move {self.repository.parent} away to start a fresh history."
        )

    def _invocation(self) -> list[str]:
        """The whole environment, the program, and its options."""
        return [*_ISOLATION, str(self.program), f"--git-dir={self.repository}"]

    @contextmanager
    def _start(self, arguments: tuple[str, ...]) -> Iterator[subprocess.Popen[bytes]]:
        # Importing GitPython runs `git version`, by default with the first git on PATH.
        os.environ["GIT_PYTHON_GIT_EXECUTABLE"] = str(self.program)
        try:
            from git import Git
        except ImportError as error:
            raise CheckpointError(f"{self.program} does not run. Reinstall git.") from error

        # GitPython only adds to the environment that it inherits, and a stray GIT_* variable redirects git.
        command = ["/usr/bin/env", "-i", *self._invocation(), *arguments]
        # In a session of its own, git outlives the Ctrl-C that ends a command, and its snapshot is kept.
        handle = Git(self.repository).execute(
            command, as_process=True, istream=subprocess.PIPE, start_new_session=True, pass_fds=self.lock
        )
        process = handle.proc
        assert process and process.stdin and process.stdout and process.stderr
        try:
            yield process
        finally:
            for pipe in (process.stdout, process.stderr, process.stdin):
                with suppress(BrokenPipeError):
                    pipe.close()
            process.wait()
