"""Divides a session into the jobs that the user set, each with their words and the agent's steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from apodex_cli.session import history
from apodex_cli.session.events import Checked, Ended, Event, Message, Observed, Replied, Stepped
from apodex_cli.session.status import Status


@dataclass
class Job:
    """A task, with the plan before it and the tasks that carried it on until it was done."""

    words: str = ""
    steps: list[Stepped] = field(default_factory=list)
    """The agent's own, which still stand."""
    at_first: dict[str, Checked] = field(default_factory=dict)
    """Each check's result before the model said anything."""
    passed: set[str] = field(default_factory=set)
    """The checks that it was done by."""

    @property
    def began_passing(self) -> bool:
        return all(check.passed for check in self.at_first.values())


def jobs(events: Sequence[Event]) -> list[Job]:
    found: list[Job] = []
    done = True
    for work, (_, during) in zip(history.work_by_task(events), history.by_task(events), strict=True):
        if work.task.is_command and not history.last(during, Replied):
            continue
        if done:
            found.append(Job())
        job, done, replied = found[-1], False, False
        job.words += work.task.text + "\n"
        latest: dict[str, bool] = {}
        for event in during:
            match event:
                case Message(by_user=True) | Observed(declined=True):
                    job.words += event.text + "\n"
                case Replied():
                    replied = True
                case Checked():
                    latest[event.command] = event.passed
                    if not replied and not job.steps:
                        job.at_first.setdefault(event.command, event)
                case Ended():
                    if done := event.status == Status.DONE and not work.task.planning:
                        job.passed = {command for command, passed in latest.items() if passed}
                    break
        job.steps += [step for step in work.steps if step.by_model]
    return found


def unsettled(events: Sequence[Event], commands: Sequence[str]) -> list[Job]:
    """Those since these commands last passed honestly."""
    found = jobs(events)
    settled = [at for at, job in enumerate(found) if job.passed.issuperset(commands)]
    return found[max(settled, default=-1) + 1 :]
