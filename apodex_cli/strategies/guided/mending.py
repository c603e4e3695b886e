"""Try, check, rewind: makes attempts with any tools until the checks pass."""

from collections.abc import Sequence

from apodex_cli.agent.briefing.leads import files_named, open_files, paths_in
from apodex_cli.agent.loop import Fault, Turn
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.roles import is_test_file
from apodex_cli.session.jail_paths import short_name
from apodex_cli.strategies.guided.attempts import DEAD_END, Attempts
from apodex_cli.strategies.react import is_accepted
from apodex_cli.tools.create import CREATE_FILE
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.read import page
from apodex_cli.tools.replace import STR_REPLACE
from apodex_cli.tools.shell import BASH
from apodex_cli.verify.score import failure_signature, score
from inference.conversation import THINKING_TOKENS, Request, RequiredCall, ToolCall

MOST_FAILED_TURNS = 2
EDITING = (STR_REPLACE.basic_spec(), CREATE_FILE.basic_spec())
_HOTTEST = 0.3
# Checks this quick cost less than a turn, so they run after each change.
_QUICK_CHECK_SECONDS = 10
_LARGEST_LEAD = 3000


async def mend(attempts: Attempts, *, under_way: bool = False) -> None:
    """If an attempt is `under_way`, the model has just stopped with a check failing."""
    if under_way:
        await _report(attempts)
        await attempts.keep_progress()
    failed_turns = int(under_way)
    while attempts.checks.failing:
        if reason := await _attempt(attempts, failed_turns):
            await attempts.fail(reason)
        failed_turns = 0


async def _attempt(attempts: Attempts, failed_turns: int) -> str | None:
    """Returns why the attempt failed, or None if it reached a better state."""
    checks = attempts.checks
    form: RequiredCall | None = RequiredCall()
    while True:
        if await attempts.catch_up():
            form, failed_turns = None, 0
        turn = await attempts.turn(_request(attempts, form))
        calls, reason = turn.reply.calls, None
        if turn.declined:
            form, failed_turns = None, 0
        elif DEAD_END in turn.observations and not turn.changed:
            reason = "It had tried that before."
        elif turn.fault:
            reason = turn.fault.value
            form = RequiredCall(tools=EDITING) if turn.fault is Fault.REPEATED_CALL else form
        elif turn.is_answer:
            if await is_accepted(turn.reply.text, checks):
                return None
            await _report(attempts)
            await attempts.keep_progress()
            form, reason = RequiredCall(), "It stopped with a check failing."
        elif turn.changed and checks.seconds > _QUICK_CHECK_SECONDS and not checks.cut_short:
            form, failed_turns = None, 0
        elif turn.changed:
            await checks.run()
            await _report(attempts)
            familiar, form = attempts.has_met_this_failure(), RequiredCall()
            if await attempts.keep_progress() or not checks.failing:
                return None
            if not score(checks.results).honest:
                return "It passed without mending the code."
            # A change in several parts fails until its last part is made.
            if not familiar:
                failed_turns = 0
            elif _is_repeated_edit(calls, attempts.calls):
                reason = "Its edits did not help."
        elif any(call.name == tool.name for call in calls for tool in EDITING):
            reason = "Its edits did not apply."
        elif await _command_may_have_mended(attempts, turn):
            await checks.run()
            if not checks.failing:
                await _report(attempts)
                return None
            reason = None if any(seen.ok for seen in turn.observations) else "Its commands failed."
        failed_turns += bool(reason)
        if reason and failed_turns >= MOST_FAILED_TURNS:
            return reason


def _request(attempts: Attempts, form: RequiredCall | None) -> Request:
    """Each failure raises the temperature and allows more thinking."""
    failures = attempts.failures
    thinking = THINKING_TOKENS * min(1 + failures, 4) if failures else None
    return Request(attempts.agent.budget.reply_tokens, form, thinking, min(0.1 * failures, _HOTTEST))


async def _command_may_have_mended(attempts: Attempts, turn: Turn) -> bool:
    """A build or an install can mend what no checkpoint sees."""
    checks, ran = attempts.checks, any(call.name == BASH.name for call in turn.reply.calls)
    return ran and checks.seconds <= _QUICK_CHECK_SECONDS and not await checks.are_current()


def _is_repeated_edit(calls: Sequence[ToolCall], so_far: Sequence[ToolCall]) -> bool:
    """Whether the calls change again what this attempt has written, and not one more part."""
    earlier = [call.arguments for call in so_far if call not in calls]
    return any(
        call.arguments.get("path") == each.get("path")
        or ((old := str(call.arguments.get("old_str", "")).strip()) and old in str(each.get("new_str", "")))
        for call in calls
        for each in earlier
    )


async def _report(attempts: Attempts) -> None:
    """Tells the model how the checks went, and shows it the unread files that their failure has moved to."""
    agent, failing = attempts.agent, attempts.checks.failing
    if not failing:
        agent.dialogue.say(prompt("passing"))
        return
    workspace, fresh, shown = agent.workspace, [], {}
    now, earlier = (paths_in(failure_signature(results)) for results in (failing, attempts.failing_at_best))
    if not set(now) <= set(earlier):
        names, changes = await project_files(workspace), workspace.ledger.changes(attempts.steps())
        known = {*files_named(earlier, names), *(short_name(change.path) for change in changes)}
        fresh = [name for name in files_named(now, names) if name not in known and not is_test_file(name)]
    left = min(agent.dialogue.char_budget, _LARGEST_LEAD)
    for file in await open_files(workspace, fresh):
        if file.path not in workspace.seen.files and len(file.text) <= left:
            shown[file.name] = await page(workspace, file, left)
            left -= len(file.text)
    agent.dialogue.say(prompt("failing", failing=failing, as_before=(), files=shown.items(), guided=True))
