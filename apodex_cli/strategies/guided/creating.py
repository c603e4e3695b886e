"""Writes a new file that the request names."""

import re

from apodex_cli.agent.briefing.leads import files_named, paths_in
from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.languages import is_code
from apodex_cli.code.syntax import new_syntax_error
from apodex_cli.code.words import code_names
from apodex_cli.documents import kinds
from apodex_cli.session.jail_paths import short_name
from apodex_cli.strategies.guided.changing import change
from apodex_cli.strategies.guided.drafts import ANY_LINE
from apodex_cli.strategies.guided.finding import about
from apodex_cli.strategies.guided.job import Job
from apodex_cli.tools.create import CREATE_FILE
from apodex_cli.tools.listing import project_files

_CODE_CHARS, _TOKENS = 2500, 2000
_FILE = re.compile(r"\A(.*)\n`{3,}.*\n((?s:.*?))`{3,}\s*\Z")


async def create(job: Job) -> str | None:
    """None unless it names just one file that is missing, and nothing else has to be read for it."""
    workspace = job.agent.workspace
    names = await project_files(workspace)
    said = [
        short_name(path) for path in dict.fromkeys(paths_in(job.request)) if re.search(r"\.[^\W\d]\w*$", path)
    ]
    new = [path for path in said if not files_named([path], names)]
    new = [path for path in new if path not in await workspace.existing(new)]
    if job.checks.required or job.task.inputs or job.checks.failing:
        return None
    if not said and code_names(job.request):
        # What is to be created may be a function.
        return await change(job)
    if len(new) != 1 or kinds.suffix(path := new[0]) in kinds.RENDERED:
        return None
    is_about_code = is_code(path) or len(said) > 1 or kinds.suffix(path) in kinds.PROSE
    parts = await about(job, _CODE_CHARS) if is_about_code else ()
    question = Question(prompt("create", parts=parts, job=job, path=path))
    inner = rf"|```\w+\n(?:{ANY_LINE})*```\n" if kinds.suffix(path) in kinds.PROSE else ""
    regex = rf"{re.escape(path)}\n```\w*\n(?:{ANY_LINE}{inner})+```"
    for _ in range(2):
        (reply,) = await job.sample(question, _TOKENS, regex, count=1, heat=-0.3)
        found = _FILE.match(reply.text) or _FILE.match(f"\n{reply.text}")
        if found and found[2].strip() and not new_syntax_error(path, "", found[2]):
            turn = await job.act([(CREATE_FILE.name, {"path": path, "content": found[2]})])
            return job.conclude(f"Wrote {path}.") if turn.changed else None
    return None
