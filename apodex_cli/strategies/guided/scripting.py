"""Has one script do a chore on files, or compute deliverables. Several are tried, and the results vote."""

import hashlib
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from apodex_cli.agent.briefing.leads import paths_in, words_in
from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.languages import is_code
from apodex_cli.code.syntax import syntax_error
from apodex_cli.documents import analysis, kinds
from apodex_cli.documents.numbers import figures_in
from apodex_cli.session.events import Notice
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.drafts import code_in, code_line
from apodex_cli.strategies.guided.job import Job
from apodex_cli.tables.records import SAVED_AS
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.read import Read, read_file
from apodex_cli.tools.rehearsal import rehearse
from apodex_cli.tools.shelf import input_files
from apodex_cli.tools.shell import BASH
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import FileError

DATA = kinds.WORKBOOKS | kinds.DELIMITED | {".json", ".jsonl", ".ndjson", ".log"}
_DELIVERED = {*SAVED_AS, *kinds.BINARY}
_MOST_NAMED, _MOST_SAMPLES = 25, 4
_SAMPLE_LINES, _SAMPLE_CHARS = 5, 500
_ROUNDS, _TOKENS, _SECONDS = 4, 900, 30
_PRINTED_CHARS = 6000
_SCRIPT = rf"```python\n(?:{code_line(['python'])})+```"
_DIGEST, _BLANK = "--- digest ", "blank "
_STATE = (
    "state() { find . /outputs -name .git -prune -o ! -type d -printf '%p\\0' | sort -z;"
    ' find . /outputs -name .git -prune -o -type f -newer "$started" -print0 | sort -z | xargs -0r cat; }\n'
    "started=$(mktemp -p /dev/shm); before=$(state | sha256sum); sleep 0.02\n"
)


async def compute(job: Job) -> str | None:
    """From files that are no tables."""
    return await run_script(job, prints=not (job.checks.required or await new_files(job)))


async def new_files(job: Job) -> list[str]:
    """Those that the request names."""
    workspace = job.agent.workspace
    known = {
        PurePosixPath(path).name for path in (*await project_files(workspace), *await input_files(workspace))
    }
    said = [path for path in dict.fromkeys(paths_in(job.request)) if kinds.suffix(path) in _DELIVERED]
    new = [path for path in said if PurePosixPath(path).name not in known]
    present = await workspace.existing(new) if new else ()
    return [path for path in new if path not in present]


async def run_script(job: Job, *, prints: bool = False) -> str | None:
    """None if no script ran without an error and changed something. One that `prints` changes nothing."""
    workspace = job.agent.workspace
    found = await workspace.look(
        f"for name in {analysis.COMMAND} python3; do type -p $name >/dev/null && echo $name; done"
    )
    # A request that names a program is about that program, which a script of our own must not stand in for.
    names_program = bool(job.checks.required) and any(map(is_code, words_in(job.request)))
    if not (pythons := found.output.split()) or names_program:
        return None
    files = await _files_meant(job) or (await project_files(workspace))[:_MOST_NAMED]
    samples = await _samples([name for name in files if kinds.suffix(name) in DATA], workspace)
    results: list[tuple[str, str]] = []
    scripts: dict[str, str] = {}
    failures: list[str] = []
    for _ in range(_ROUNDS // 2 if prints else _ROUNDS):
        job.agent.budget.next_turn()
        job.agent.log.append(Notice(text="Trying scripts on a throwaway copy."))
        text = prompt(
            "script",
            job=job,
            files=files,
            prints=prints,
            samples=samples,
            failures=failures[-2:],
            pandas=pythons[0] == analysis.COMMAND and bool(samples),
        )
        for reply in await job.sample(Question(text), _TOKENS, _SCRIPT, heat=0.2):
            for code in code_in(reply.text)[:1] if reply.stop == "end" else ():
                scripts[command := _command(pythons[0], code)] = code
                digest, error = await _rehearsed(job, command, code, prints=prints)
                results += [(digest, command)] if digest else []
                failures += [error] if error and error not in failures else []
        if not all(digest.startswith(_BLANK) for digest, _ in results):
            results = [each for each in results if not each[0].startswith(_BLANK)]
        (digest, votes), *_ = Counter(digest for digest, _ in results).most_common(1) or [("", 0)]
        enough = 1 if job.checks.commands else min(2, job.agent.config.settings.samples)
        if digest.startswith(_BLANK) and not job.checks.commands:
            failures = [prompt("all_zero")]
        elif votes >= enough and (job.checks.commands or 2 * votes >= len(results)):
            command = min((each for same, each in results if same == digest), key=len)
            if prints:
                return job.conclude(f"{digest}\n\n```python\n{scripts[command].strip()}\n```")
            return await _run(job, command)
    if prints and not results:
        raise Unverified("The model wrote no query or script for this that runs.")
    if results and not job.checks.required:
        raise Unverified("The model's scripts for this do not agree, so none was run.")
    if results and (answer := await _run(job, next(each for same, each in results if same == digest))):
        why = "give only zeros" if digest.startswith(_BLANK) else "do not agree"
        raise Unverified(f"The model's scripts for this {why}, so its figures may be wrong.", answer)
    return None


async def has_data(job: Job) -> bool:
    return any(kinds.suffix(name) in DATA for name in await _files_meant(job))


async def _run(job: Job, command: str) -> str | None:
    turn = await job.act([(BASH.name, {"command": command})])
    return job.conclude(prompt("scripted", required=job.checks.required)) if turn.observations[0].ok else None


async def _rehearsed(job: Job, command: str, code: str, *, prints: bool) -> tuple[str, str]:
    """What it prints or a digest of what it did to the files, or else how it failed."""
    if error := syntax_error("script.py", code):
        return "", error
    demands = [
        f"[ -s {name} -o -s /outputs/{name} ] || {{ echo {name} was not written.; exit 1; }}"
        for name in map(shlex.quote, job.checks.required)
    ]
    demands += [f"bash --norc -c {shlex.quote(each)} || exit" for each in job.checks.commands]
    shown = [
        f"cat {name} /outputs/{name} 2>/dev/null | head -c {_PRINTED_CHARS}"
        for name in map(shlex.quote, job.checks.required)
    ]
    script = (
        f"{_STATE}{command}\n[ $? = 0 ] || exit\nafter=$(state | sha256sum)\n"
        """[ "$after" != "$before" ] || { echo It changed no file.; exit 1; }\n"""
        + "\n".join([*demands, f'echo "{_DIGEST}$after"', *shown])
    )
    exit_code, output = await rehearse(job.agent.workspace, command if prints else script, {}, _SECONDS)
    if exit_code:
        lines = [line for line in output.splitlines() if line.strip(" ~^")]
        culprits = re.findall(r'File "<stdin>", line (\d+)', output)[-1:]
        quoted = [line.strip() for number in culprits for line in code.split("\n")[int(number) - 1 :][:1]]
        return "", "\n".join([*quoted, *lines[-1 if quoted else -3 :]])[-400:]
    if prints:
        return clip(output.strip(), _PRINTED_CHARS), "" if output.strip() else "It printed nothing."
    digest, _, written = output.rpartition(_DIGEST)[2].partition("\n")
    return f"{_BLANK}{digest}" if _is_blank(written) else digest, ""


def _is_blank(text: str) -> bool:
    """Several figures that are all zero are what a filter gives that never matches."""
    figures = [each.value for each in figures_in(text)]
    return len(figures) > 1 and not any(figures)


def _command(python: str, code: str) -> str:
    end = f"END_{hashlib.sha256(code.encode(errors='replace')).hexdigest()[:8]}"
    return f"{python} - <<'{end}'\n{code.rstrip()}\n{end}"


async def _files_meant(job: Job) -> list[str]:
    """A worker's own, or those that the request names or that lie in a folder that it names."""
    workspace, words = job.agent.workspace, words_in(job.request)
    named = [short_name(path) for path in job.task.reads]
    if not named and job.task.role != "worker":
        every = await project_files(workspace)
        named = [name for name in every if words & set(PurePosixPath(name).parts)] + await input_files(
            workspace
        )
    wanted = {PurePosixPath(path).name for path in job.checks.required}
    return [name for name in named if PurePosixPath(name).name not in wanted][:_MOST_NAMED]


async def _samples(files: Sequence[str], workspace: Workspace) -> dict[str, str]:
    """One for each different first line."""
    seen, samples = workspace.seen.copy(), dict[str, str]()
    for name in files:
        with suppress(FileError, ToolError):
            call = Read(path=name, start_line=1, end_line=_SAMPLE_LINES)
            text = re.sub(r"\n\[lines .*\]$", "", (await read_file(call, workspace, _SAMPLE_CHARS)).text)
            if text.partition("\n")[0] not in (sample.partition("\n")[0] for sample in samples.values()):
                samples[name] = text
        if len(samples) == _MOST_SAMPLES:
            break
    # The conversation has not read these.
    workspace.seen = seen
    return samples
