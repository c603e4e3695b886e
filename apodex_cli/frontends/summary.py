"""What is said when a task ends."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from apodex_cli.app.outcome import Outcome
from apodex_cli.code.roles import is_check_file, is_test_file
from apodex_cli.frontends import verdicts
from apodex_cli.frontends.safe import one_line, plain
from apodex_cli.session import history
from apodex_cli.session.events import Checked, CheckKind, Reviewed, Stepped, Task
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.jobs import Job, jobs
from apodex_cli.session.session import Session
from apodex_cli.session.status import Unverified
from apodex_cli.verify.score import fails_as_before
from apodex_cli.verify.tampering.policy import ChangesRefused

_MOST_NAMED = 5


def summary(outcome: Outcome, session: Session | None) -> Text:
    files = {0: "No file", 1: "1 file"}.get(outcome.changed, f"{outcome.changed} files") + " changed"
    files += f", apart from {len(outcome.ignored)} that git ignores." if outcome.ignored else "."
    job = next(reversed(jobs(session.log.events)), Job()) if session else Job()
    any_changed = bool(outcome.changed or outcome.ignored)
    if session and (places := _uncaptured(session)):
        files = f"{files} " * any_changed + f"Changed where there is no checkpoint: {_listed(places)}."
        any_changed = True
    if outcome.stop:
        lines = [plain(f"{outcome.stop} {files}" if any_changed else str(outcome.stop), "red")]
        failed = [each for each in outcome.checks if not each.passed]
        # Such a reason already names the first.
        rest = failed[1:] if isinstance(outcome.stop, Unverified) else failed
        lines += [plain(f"Not verified: {_fault(each, job)}", "red") for each in rest]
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
        lines += [plain(line, "yellow") for line in _changed_tests(session, job, outcome)]
        lines += [plain(line, "yellow") for line in _remedies(outcome, session, job)]
        lines += [plain(f"Deliverable: {path}") for path in session.deliverables()]
    return Text("\n").join(lines)


def _uncaptured(session: Session) -> list[str]:
    """Without what the task made itself, which goes as a whole on a revert."""
    task = history.last(session.log.events, Task)
    steps = [each for each in session.log.events if task and each.id > task.id and isinstance(each, Stepped)]
    made = {path for step in steps for path in step.artifacts if path not in step.uncaptured}
    changed = {path for step in steps if step.kind != "check" for path in step.uncaptured}
    return sorted(map(short_name, changed - made))


def _review(session: Session) -> list[Text]:
    found, task = (history.last(session.log.events, Reviewed), history.last(session.log.events, Task))
    return [verdicts.tally(found)] if found and task and found.id > task.id else []


def _fault(check: Checked, job: Job) -> str:
    if check.kind is CheckKind.TAMPERING:
        return check.headline
    if check.kind is CheckKind.FILE:
        return one_line(check.output, 300)
    same = ", in the same way as before the task" if fails_as_before(check, job) else ""
    return f"`{one_line(check.command, 200)}` failed when it last ran{same}."


def _remedies(outcome: Outcome, session: Session, job: Job) -> Iterator[str]:
    def revert(number: int) -> str:
        return (
            f"`/revert {number}`"
            if session.opened.interactive
            else f"`apodex revert {session.id} --to {number}`"
        )

    steps = history.steps(session.log.events)
    start = steps.index(job.steps[0]) if job.steps else None
    if best := outcome.best:
        did = "The checks passed" if best.passes else "More passed than now"
        how = ", by a change that the audit has not accepted" if best.tampered else ""
        how += ", before any of this work" if best.number == start else ""
        yield f"{did} at checkpoint {best.number}{how}. {revert(best.number)} goes back to it."
        if best.tampered:
            yield "If the tests were meant to change, --accept-test-changes accepts that."
    if isinstance(outcome.stop, ChangesRefused) and start is not None:
        yield f"The work is kept. {revert(start)} undoes it."


def _verified(outcome: Outcome, job: Job) -> Iterator[str]:
    commands = _subjects(outcome.checks, CheckKind.COMMAND)
    for command in commands:
        first = job.at_first.get(command)
        before = "" if not first else ", as it did before" if first.passed else ", and failed before"
        yield f"Verified: `{one_line(command, 200)}` passes{before}."
    if required := _subjects(outcome.checks, CheckKind.FILE):
        yield f"Verified as written and well-formed: {_listed(required)}."
    yield "Not verified: " + ("whatever no check tries." if commands else "whether the contents are right.")


def _changed_tests(session: Session, job: Job, outcome: Outcome) -> Iterator[str]:
    commands = "\n".join(_subjects(outcome.checks, CheckKind.COMMAND))
    changes = session.ledger.changes(job.steps) if job.steps else []
    if tests := [
        f"{short_name(change.path)} ({change.kind})"
        for change in changes
        if change.path not in outcome.ignored
        and (is_test_file(change.path) or is_check_file(change.path, commands))
    ]:
        yield f"The agent changed tests: {_listed(tests)}."


def _subjects(checks: Sequence[Checked], kind: CheckKind) -> list[str]:
    return [check.subject for check in checks if check.kind is kind]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more
