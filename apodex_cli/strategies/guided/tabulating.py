"""Answers a question about tables, or makes files from them. The model writes queries, and never a figure."""

import json
from collections.abc import Sequence
from pathlib import PurePosixPath

from apodex_cli.agent.asking import first_that_fits, schema_prompt
from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.documents import kinds
from apodex_cli.session.events import Notice
from apodex_cli.session.jail_paths import full_path, short_name
from apodex_cli.session.status import Status, Stop, Unverified
from apodex_cli.strategies.guided.delivering import deliver
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.querying import Vote, described, voted
from apodex_cli.strategies.guided.scripting import new_files, run_script
from apodex_cli.tables import views
from apodex_cli.tables.records import SAVED_AS, TableFile
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.query_tables import QUERY_TABLES
from apodex_cli.tools.table_files import has_data, named_in, table_files, together
from apodex_cli.verify.claims.delivery import require_reviewed
from inference.conversation import Reply, Request, Schema

_ANSWER_CHARS = 6000
_MOST_TABLES, _SLOW_BYTES = 200, 100 << 20
_DISAGREE = "The model's queries for {} do not agree, so the figures may be wrong. Read the query."


async def tables_meant(job: Job, *, computes: bool) -> list[TableFile]:
    """Those that are named or attached. Where figures are to be computed and none is, all that there are."""
    workspace, task = job.agent.workspace, job.task
    files = await table_files(workspace, await project_files(workspace))
    wanted = {PurePosixPath(path).name for path in job.checks.required}
    sources = [each for each in files if PurePosixPath(each.path).name not in wanted]
    if task.role == "worker":
        return together([each for each in sources if each.path in map(full_path, task.reads)], files)
    attached = [each for each in sources if each.path.startswith("/inputs/")]
    meant = named_in(job.request, sources) or attached or named_in(job.earlier, sources)
    return together(
        (meant or [each for each in sources if computes and has_data([each])])[:_MOST_TABLES], files
    )


async def deliverables(job: Job) -> list[str]:
    """Those that are required, or else the new files that the request names. Tables come before the rest."""
    names = job.checks.required or await new_files(job)
    return sorted(names, key=lambda name: kinds.suffix(name) not in kinds.TABLES)


async def tabulate(job: Job, files: Sequence[TableFile], names: Sequence[str] = ()) -> str | None:
    """What SQL cannot do is left to a script."""
    names = names or (await deliverables(job) if job.task.choice != "ask" else [])
    if any(kinds.suffix(name) not in SAVED_AS for name in names):
        return await run_script(job)
    if sum(each.size for each in files) > _SLOW_BYTES:
        job.agent.log.append(Notice(text="Reading the tables. A large one takes a while, once."))
    # A table may have been attached since the session began.
    job.agent.config.tools.setdefault(QUERY_TABLES.name, QUERY_TABLES)
    found = await described(job, files)
    if found.unreadable:
        raise Stop(Status.UNVERIFIED, " ".join(found.unreadable))
    if names:
        if len(votes := await deliver(job, files, names)) < len(names):
            return await run_script(job)
        parts = [f"Wrote {short_name(name)}.\n\n{_evidence(job, vote)}" for name, vote in votes.items()]
        return _unless_doubtful(job.conclude("\n\n".join(parts)), votes)
    if not (vote := await voted(job, files, found)):
        return await run_script(job, prints=True)
    await job.act([(QUERY_TABLES.name, {"sql": vote.sql})])
    answer = job.conclude(await _as_json(job, vote) if job.task.schema else _evidence(job, vote))
    return _unless_doubtful(answer, {"this": vote})


def _evidence(job: Job, vote: Vote) -> str:
    parts = [
        views.rendered(vote.result, _ANSWER_CHARS),
        f"```sql\n{vote.sql}\n```",
        *views.remarks(vote.result),
    ]
    return job.agent.workspace.jail.mask("\n\n".join(parts))


async def _as_json(job: Job, vote: Vote) -> str:
    """The model has to lay it out, so each of its numbers is looked up in the result."""
    schema, shown = job.task.schema or {}, _evidence(job, vote)

    async def attempt(fault: str | None) -> Reply:
        wanted = schema_prompt(schema, fault)
        text = prompt(
            "answer",
            material=[("The result", shown)],
            earlier="",
            request=job.request,
            brief=False,
            cites=False,
            schema=wanted,
        )
        request = Request(job.agent.budget.reply_tokens, Schema(schema), extra_temperature=-0.4)
        return (await job.agent.sample(Question(text, prompt("assistant")), request))[0]

    answer = json.dumps(await first_that_fits(attempt, schema), ensure_ascii=False)
    require_reviewed(answer, f"{shown}\n{job.request}\n{vote.result.count}\n{json.dumps(schema)}")
    return answer


def _unless_doubtful(answer: str, votes: dict[str, Vote]) -> str:
    for name, vote in votes.items():
        if vote.result.doubts:
            raise Unverified(f"{vote.result.doubts[0]}.", answer)
        if not vote.is_agreed:
            raise Unverified(_DISAGREE.format(name), answer)
    return answer
