"""Runs the parsers in a read-only jail of their own."""

import shlex
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

import apodex_cli
from apodex_cli.documents.document import Document
from apodex_cli.documents.interpreter import interpreter_paths
from sandbox.choice import Choice
from sandbox.errors import FileError, JailError
from sandbox.hostpaths import real
from sandbox.jail import Jail
from sandbox.plan import Access, Layout

SECONDS_PER_FILE = 60
_PACKAGE = real(Path(apodex_cli.__file__).parent)
_IMAGE_PYTHON = "/opt/apodex/bin/python"
# With -I neither the current folder nor any variable reaches sys.path.
_START = (
    f"import sys; sys.path.append({str(_PACKAGE.parent)!r}); "
    "from apodex_cli.documents.parsers.main import main; main()"
)
_ANSWER: TypeAdapter[Document | str | None] = TypeAdapter(Document | str | None)


class Reader:
    """Its jail has the session's folders and also apodex's Python, which the model's commands never see."""

    def __init__(self, layout: Layout, backend: Choice, seconds: int = SECONDS_PER_FILE) -> None:
        python = interpreter_paths(Path(sys.executable).parents[1]) if sys.platform == "linux" else ()
        self._layout = replace(layout, mounts=(*layout.mounts, _PACKAGE, *python), env={})
        self._backend: Choice = backend
        self._seconds = seconds
        self._jail: Jail | None = None

    async def parse(self, paths: Sequence[str]) -> list[Document | str]:
        """For each path, its document or why it has none. A file that ends the parser ends the list."""
        try:
            # Never the user's own image, which has no parsers.
            self._jail = self._jail or await Jail.open(self._layout, self._backend)
        except JailError as error:
            raise FileError(f"Documents cannot be read, because their jail does not start. {error}") from None
        arguments = shlex.join(["-I", "-X", "utf8", "-c", _START, str(self._seconds), *paths])
        parts: list[str] = []
        result = await self._jail.run(
            f"python={_IMAGE_PYTHON}; [ -x $python ] || python={shlex.quote(sys.executable)}\n"
            f'cd / && "$python" {arguments} 2>/dev/null',
            timeout=self._seconds * (len(paths) + 1),
            access=Access(read_only=True),
            on_output=parts.append,
        )
        lines = "".join(parts).split("\n")[:-1]
        answers = [_ANSWER.validate_json(line) for line in lines[1:] if line.startswith(("{", '"', "null"))]
        if lines[:1] != ["ready"] or None in answers:
            in_image = "(" in self._jail.kind
            remedy = "Rebuild its image: apodex jail build" if in_image else "Install apodex again."
            raise FileError(f"Documents cannot be read: the jail has no Python with the parsers. {remedy}")
        parsed = [answer for answer in answers if answer is not None]
        if len(parsed) == len(paths):
            return parsed
        if result.timed_out or result.exit_code == 128 + signal.SIGALRM:
            return [*parsed, f"takes over {self._seconds} seconds to read. Split it into smaller files."]
        return [*parsed, "is damaged or too large: the parser crashed or ran out of memory."]
