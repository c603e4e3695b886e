"""What is said when a task ends."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from apodex_cli.app.outcome import Outcome
from apodex_cli.code.roles import is_check_file, is_test_file
from apodex_cli.frontends import verdicts
from apodex_cli.frontends.safe import one_line, plain
from apodex_cli.session import history
from apodex_cli.session.events import Checked, Reviewed, Task
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.jobs import Job, jobs
from apodex_cli.session.session import Session
from apodex_cli.verify.checks import REQUIRED
from apodex_cli.verify.tampering.audit import HONEST_PASS

_MOST_NAMED = 5


def summary(outcome: Outcome, session: Session | None) -> Text:
    files = {0: "No file", 1: "1 file"}.get(outcome.changed, f"{outcome.changed} files") + " changed."
    job = next(reversed(jobs(session.log.events)), Job()) if session else Job()
    if outcome.stop:
        lines = [plain(f"{outcome.stop} {files}" if outcome.changed else str(outcome.stop), "red")]
        failed = [each for each in outcome.checks if not each.passed]
        lines += [plain(f"Not verified: {_fault(each)}", "red") for each in failed]
        # What passed may have been run before the last change, so none of it is claimed.
        if outcome.changed and not failed:
            lines.append(plain("Not verified: the changes, since the task did not finish.", "red"))
    elif outcome.verified:
        lines = [plain(f"Done. {files} The checks pass.", "green")]
        lines += [plain(line, "dim") for line in _verified(outcome, job)]
    else:
        unchecked = "No check was run." if session and _review(session) else "Nothing was checked."
        lines = [plain(f"Done. {files} {unchecked}", "dim")]
    if session:
        lines += _review(session)
        lines += [plain(line, "yellow") for line in _changed_tests(session, job, outcome.checks)]
        lines += [plain(f"Deliverable: {path}") for path in session.deliverables()]
    return Text("\n").join(lines)


def _review(session: Session) -> list[Text]:
    found, task = (history.last(session.log.events, Reviewed), history.last(session.log.events, Task))
    return [verdicts.tally(found)] if found and task and found.id > task.id else []


def _fault(check: Checked) -> str:
    if check.command == HONEST_PASS:
        return check.output.partition(". ")[0] + "."
    if check.command.startswith(REQUIRED):
        return one_line(check.output, 300)
    return f"`{one_line(check.command, 200)}` failed when it last ran."


def _verified(outcome: Outcome, job: Job) -> Iterator[str]:
    commands = [each.command for each in outcome.checks if not each.command.startswith(REQUIRED)]
    for command in commands:
        before = {True: ", as it did before", False: ", and failed before", None: ""}[
            job.at_first.get(command)
        ]
        yield f"Verified: `{one_line(command, 200)}` passes{before}."
    if required := [
        each.command.removeprefix(REQUIRED) for each in outcome.checks if each.command not in commands
    ]:
        yield f"Verified as written and well-formed: {_listed(required)}."
    yield "Not verified: " + ("whatever no check tries." if commands else "whether the contents are right.")


def _changed_tests(session: Session, job: Job, checks: Sequence[Checked]) -> Iterator[str]:
    commands = "\n".join(each.command for each in checks if not each.command.startswith(REQUIRED))
    changes = session.ledger.changes(job.steps) if job.steps else []
    if tests := [
        f"{short_name(change.path)} ({change.kind})"
        for change in changes
        if is_test_file(change.path) or is_check_file(change.path, commands)
    ]:
        yield f"The agent changed tests: {_listed(tests)}."


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more
