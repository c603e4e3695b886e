"""Makes a report, a workbook or slides: from a query's result, or from Markdown that the model writes."""

import re
from collections.abc import Sequence
from contextlib import suppress

from apodex_cli.agent.briefing.leads import files_named, paths_in, without_paths, words_in
from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.languages import is_code
from apodex_cli.documents import kinds, markup
from apodex_cli.documents.blocks import WRITTEN, Table, Unwritable
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.drafts import ANY_LINE
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.routing import Kind, restated
from apodex_cli.strategies.guided.tabulating import deliverables, tables_meant, tabulate
from apodex_cli.tools.create import CREATE_FILE
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.read import Read, read_file
from apodex_cli.tools.shelf import input_files
from apodex_cli.tools.tool import ToolError
from apodex_cli.verify.claims.wording import figures, values
from sandbox.errors import FileError

_NAME_TOKENS, _TOKENS = 40, 1500
_MOST_SOURCES, _CHARS_A_TOKEN = 6, 3
_FORMATS = {"Word": ".docx", "Excel": ".xlsx", "PowerPoint": ".pptx", "PDF": ".pdf"}
_NAME = rf"Format: ({'|'.join(_FORMATS)})\nFile name: ([\w-]{{1,40}})(?:\.[a-z]{{3,4}})?"
_FORMAT_NAMES = {
    "(?i:excel|xlsx)": kinds.WORKBOOKS,
    "(?i:powerpoint|pptx)": {".pptx", ".ppt", ".odp"},
    "(?i:pdf)": {".pdf"},
    "Word(?![a-z])|(?i:docx)": {".docx", ".doc", ".odt"},
}
"""Also as the start of a compound, or amid a script that has no spaces. Each with the files it may mean."""
_MAKES, _REPLIES = "A new file", "Only an answer"
_MAY_END_IN_NO_FILE = (Kind.TEXT, Kind.COMPUTE)
_MARKDOWN = rf"```markdown\n# [^\n]+\n(?:{ANY_LINE})+```"


async def overlooks_document(job: Job, kind: Kind) -> bool:
    """The routing heeds what a request is about, and misses an "as PDF" at its end. So it is asked again."""
    task = job.task
    if kind not in _MAY_END_IN_NO_FILE or task.role != "alone" or task.choice == "ask" or task.schema:
        return False
    if job.checks.required or job.checks.commands or any(map(is_code, words_in(job.request))):
        return False
    if await wants_documents(job):
        if kind is Kind.COMPUTE:
            return True
    elif not await _names_new_format(job):
        return False
    system = prompt("choose_document", makes=_MAKES, replies=_REPLIES)
    return (await restated(job, system, f"{_MAKES}|{_REPLIES}")).startswith(_MAKES)


async def _names_new_format(job: Job) -> bool:
    """One that the user has no file of. The model would take "in the Excel sheet" for a wish for one."""
    text, workspace = without_paths(job.request), job.agent.workspace
    if not (
        said := [each for name, each in _FORMAT_NAMES.items() if re.search(f"(?<![a-zA-Z])(?:{name})", text)]
    ):
        return False
    present = {*map(kinds.suffix, (*await project_files(workspace), *await input_files(workspace)))}
    return any(map(present.isdisjoint, said))


async def wants_documents(job: Job) -> bool:
    """Whether one is among the files that are required or named. A program that is named may make it."""
    return not any(map(is_code, words_in(job.request))) and any(map(_is_document, await deliverables(job)))


async def compose(job: Job, *, computes: bool) -> str | None:
    """None where it takes a script or tools: to compute from what is no table, or to read a long source."""
    if job.task.role != "alone" or job.checks.commands:
        return None
    names = await deliverables(job) or await _named(job)
    if not any(map(_is_document, names)):
        return None
    said = files_named(paths_in(job.request), await project_files(job.agent.workspace))
    named = [each for each in dict.fromkeys([*said, *map(short_name, job.task.inputs)]) if each not in names]
    has_text = any(kinds.suffix(each) not in kinds.TABLES for each in named)
    tables = [] if has_text else await tables_meant(job, computes=True)
    if tables and (computes or named):
        return await tabulate(job, tables, names)
    # With no other source, a required file that exists is to be revised, and not invented anew.
    sources = named or sorted(await job.agent.workspace.existing(names))
    if computes or not all(map(_is_document, names)) or (material := await _read(job, sources)) is None:
        return None
    known, strays = values("\n".join([job.request, job.earlier, *material.values()])), []
    for name in names:
        text = prompt("compose", job=job, material=material, name=name, kind=kinds.suffix(name))
        (reply,) = await job.sample(Question(text), _TOKENS, _MARKDOWN, count=1, heat=-0.3)
        if reply.stop != "end":
            return None
        content = re.sub(r"\A```\w*\n|```\Z", "", reply.text.strip())
        stated = figures(re.sub(r"(?m)^\s*(?:#+[^\d\n]*\d+[.:]|\d+[.)])", "", content))
        unfounded = [(name, each.text) for each in stated if not each.is_among(known)]
        is_made_up = bool(unfounded) and _tabulates(content)
        if is_made_up and tables:
            # Asked beforehand whether it needs the user's data, the model says no, and invents some.
            return await tabulate(job, tables, names)
        strays += unfounded if material or is_made_up else []
        call = {"path": name, "content": content, **({"overwrite": "true"} if job.checks.required else {})}
        if not (await job.act([(CREATE_FILE.name, call)])).observations[0].ok:
            return None
    answer = job.conclude(f"Wrote {' and '.join(map(short_name, names))}.")
    if strays:
        raise Unverified(
            "{} has {}, which is not in the request or the files that it names.".format(*strays[0]), answer
        )
    return answer


def _is_document(name: str) -> bool:
    return kinds.suffix(name) in WRITTEN


async def _named(job: Job) -> list[str]:
    """The model names the file, and so its format. The name is one that no file has."""
    question = Question(prompt("name_document", job=job, formats=_FORMATS), thinks=False)
    (reply,) = await job.sample(question, _NAME_TOKENS, _NAME, count=1, likeliest_first=True)
    if not (found := re.search(_NAME, reply.text)):
        return []
    stem, suffix = found[2], _FORMATS[found[1]]
    names = [stem + suffix, *(f"{stem}-{number}{suffix}" for number in range(2, 100))]
    taken = await job.agent.workspace.existing(names)
    return [each for each in names if each not in taken][:1]


def _tabulates(markdown: str) -> bool:
    """Whether it has a table of figures."""
    with suppress(Unwritable):
        return any(isinstance(each, Table) and each.has_figures for each in markup.parse(markdown))
    return False


async def _read(job: Job, names: Sequence[str]) -> dict[str, str] | None:
    workspace, material = job.agent.workspace, dict[str, str]()
    room = (job.agent.config.model.window * 3 // 4 - _TOKENS - job.thinking_room) * _CHARS_A_TOKEN
    # The conversation has not read these.
    seen = workspace.seen.copy()
    for name in names[:_MOST_SOURCES]:
        with suppress(FileError, ToolError):
            if room > 0 and not (read := await read_file(Read(path=name), workspace, room)).partial:
                material[name] = workspace.jail.mask(read.text)
                room -= len(read.text)
    workspace.seen = seen
    return material if len(material) == len(names) else None
