"""Has deliverables computed from data by one script. A small model would otherwise make the numbers up."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from apodex_cli.agent.briefing.leads import words_in
from apodex_cli.agent.task import TaskSpec
from apodex_cli.code.source import is_code
from apodex_cli.code.syntax import syntax_error
from apodex_cli.documents import analysis, kinds
from apodex_cli.session.jail_paths import short_name
from apodex_cli.strategies.guided import intent
from apodex_cli.strategies.guided.regenerate import Regenerator
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.read import Read, read_file
from apodex_cli.tools.shelf import input_files
from apodex_cli.tools.shell import BASH
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace
from inference.conversation import Reply, Request
from sandbox.errors import FileError

DATA = kinds.WORKBOOKS | kinds.DELIMITED | {".json", ".jsonl", ".ndjson", ".log"}
_MOST_NAMED, _MOST_SAMPLES = 20, 4
_SAMPLE_LINES, _SAMPLE_CHARS = 5, 500


@dataclass(frozen=True)
class Computation:
    files: Sequence[str]
    samples: Mapping[str, str]
    required: Sequence[str]
    python: str

    async def reply(self, regenerator: Regenerator, request: Request) -> Reply:
        pandas = self.python == analysis.COMMAND
        return await regenerator.calls(
            BASH.name, self._command, "compute", "a script", request, job=self, pandas=pandas
        )

    def _command(self, code: str) -> list[dict[str, str]]:
        if not code.strip() or syntax_error("script.py", code):
            return []
        end = f"END_{hashlib.sha256(code.encode(errors='replace')).hexdigest()[:8]}"
        return [{"command": f"{self.python} - <<'{end}'\n{code.rstrip()}\n{end}"}]


async def computation(spec: TaskSpec, required: Sequence[str], workspace: Workspace) -> Computation | None:
    """None unless the task asks for figures from data that it names, or that came as an input.

    A task that names a program is about that program, which a script of our own must not stand in for.
    """
    task = spec.gist
    if not required or not intent.computes(task):
        return None
    words = words_in(task)
    if any(map(is_code, words)):
        return None
    named = [short_name(path) for path in spec.reads]
    if not named and spec.role != "worker":
        named = [name for name in await project_files(workspace) if words & set(PurePosixPath(name).parts)]
        named += await input_files(workspace)
    wanted = {PurePosixPath(path).name for path in required}
    files = [name for name in named if kinds.suffix(name) in DATA and PurePosixPath(name).name not in wanted]
    if not files or len(files) > _MOST_NAMED:
        return None
    found = await workspace.look(
        f"for name in {analysis.COMMAND} python3; do type -p $name >/dev/null && echo $name; done"
    )
    pythons = found.output.split()
    return Computation(files, await _samples(files, workspace), required, pythons[0]) if pythons else None


async def _samples(files: Sequence[str], workspace: Workspace) -> dict[str, str]:
    """One for each different first line."""
    seen, samples = workspace.seen.copy(), dict[str, str]()
    for name in files:
        with suppress(FileError, ToolError):
            text = (
                await read_file(
                    Read(path=name, start_line=1, end_line=_SAMPLE_LINES), workspace, _SAMPLE_CHARS
                )
            ).text
            text = re.sub(r"\n\[lines .*\]$", "\n...", text)
            if text.partition("\n")[0] not in (sample.partition("\n")[0] for sample in samples.values()):
                samples[name] = text
        if len(samples) == _MOST_SAMPLES:
            break
    # The conversation has not read these.
    workspace.seen = seen
    return samples
