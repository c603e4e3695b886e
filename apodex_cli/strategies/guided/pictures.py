"""Which pictures a request is about. A workflow asks outside the conversation, so it must bring them."""

from apodex_cli.agent.briefing.briefing import mentioned_in, pictures_among
from apodex_cli.agent.briefing.leads import pointed_to
from apodex_cli.code.retrieval import ranked, worth_showing
from apodex_cli.session import history
from apodex_cli.session.events import Attached
from apodex_cli.strategies.guided.job import Job
from apodex_cli.tools.listing import code_index


def pictures_named(job: Job) -> list[str]:
    """Whether or not the model can see them."""
    return pictures_among([*mentioned_in(job.request), *job.task.inputs])


async def pictures_meant(job: Job) -> tuple[Attached, ...]:
    """Those of its briefing, or else of the task before it, unless it leads to a file or to code."""
    workspace, events = job.agent.workspace, job.agent.log.events
    attached = history.pictures(history.context(events)[-1:])
    tasks = [task for task, _ in history.by_task(history.branch(events)) if not task.is_command]
    if attached or len(tasks) < 2 or job.task.inputs or mentioned_in(job.request):
        return tuple(attached)
    # With its asides, since a task that was itself a follow-up had the pictures only there.
    before = history.before(history.since(events, tasks[-2].id), tasks[-1].id)
    pictures = tuple(dict.fromkeys(history.pictures(before)))
    if not pictures or await pointed_to(job.request, (), workspace):
        return ()
    return () if worth_showing(ranked(await code_index(workspace), job.request, strictly=True)) else pictures
