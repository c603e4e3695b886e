"""Try, check, rewind: makes attempts until the checks pass."""

from collections.abc import Sequence

from apodex_cli.agent.briefing.leads import files_named, open_files, paths_in
from apodex_cli.agent.loop import Fault, Turn
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.roles import is_test_file
from apodex_cli.session.jail_paths import short_name
from apodex_cli.strategies.guided import intent
from apodex_cli.strategies.guided.attempts import DEAD_END, Attempts
from apodex_cli.strategies.guided.tactics import EDITING, FREE, Plan, Tactic, Tactics
from apodex_cli.strategies.react import is_accepted
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.read import page
from apodex_cli.tools.shell import BASH
from apodex_cli.verify.score import failure_signature, score
from inference.conversation import RequiredCall, ToolCall

MOST_FAILED_TURNS = 2
# Checks this quick cost less than a turn, so they run after each change.
_QUICK_CHECK_SECONDS = 10
_LARGEST_LEAD = 3000


async def mend(attempts: Attempts, tactics: Tactics, *, under_way: bool = False) -> None:
    """If an attempt is `under_way`, the model has just stopped with a check failing."""
    plan, failed_turns = tactics.next(), 0
    if under_way:
        await _report(attempts)
        await attempts.keep_progress()
        plan, failed_turns = FREE, 1
    while True:
        if reason := await _attempt(attempts, tactics, plan, failed_turns):
            taken_back = await attempts.fail(reason)
            plan = tactics.next() if taken_back else FREE
        elif attempts.checks.failing:
            tactics.regenerator.start_from(check.output for check in attempts.checks.failing)
            plan = tactics.next()
        else:
            return
        failed_turns = 0


async def _attempt(attempts: Attempts, tactics: Tactics, plan: Plan, failed_turns: int) -> str | None:
    """Returns why the attempt failed, or None if it reached a better state."""
    checks = attempts.checks
    while True:
        if await attempts.catch_up():
            plan, failed_turns = Plan(form=None), 0
        quick = plan.tactic is not Tactic.FREE
        turn = await attempts.turn(tactics.request(plan), plan.author, quick=quick)
        calls, reason, succeeded = turn.reply.calls, None, [seen.ok for seen in turn.observations]
        if turn.declined:
            plan, failed_turns = Plan(form=None), 0
        elif DEAD_END in turn.observations and not turn.changed:
            reason = "It had tried that before."
        elif turn.fault:
            reason = turn.fault.value
            plan = Plan(form=RequiredCall(tools=EDITING)) if turn.fault is Fault.REPEATED_CALL else plan
        elif turn.is_answer:
            if await is_accepted(turn.reply.text, checks):
                return None
            await _report(attempts)
            await attempts.keep_progress()
            plan, reason = FREE, "It stopped with a check failing."
        elif plan.tactic is Tactic.COMPUTE and not (turn.changed and all(succeeded)):
            tactics.regenerator.failed(seen.text for seen in turn.observations if not seen.ok)
            reason = "Its script failed."
        elif turn.changed and checks.seconds > _QUICK_CHECK_SECONDS and not checks.cut_short:
            plan, failed_turns = Plan(form=None), 0
        elif turn.changed:
            await checks.run()
            leads_on = await _report(attempts)
            familiar = attempts.has_met_this_failure()
            if await attempts.keep_progress() or not checks.failing:
                return None
            if not score(checks.results).honest:
                return "It passed without mending the code."
            # A change in several parts fails until its last part is made. Mending a fault breaks no more.
            leads_on &= not (familiar or (quick and attempts.is_worse() and intent.mends(tactics.task)))
            plan = FREE
            if leads_on or (quick and not attempts.alters_what_was_read(calls)):
                failed_turns = 0
            elif quick:
                reason = "Its edit did not fix it."
            elif not familiar:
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
            reason = None if any(succeeded) else "Its commands failed."
        failed_turns += bool(reason)
        if reason and (quick or failed_turns >= MOST_FAILED_TURNS):
            if quick and attempts.calls and checks.failing != attempts.failing_at_best:
                tactics.regenerator.failed(check.output for check in checks.failing)
            return reason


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


async def _report(attempts: Attempts) -> bool:
    """Tells the model how the checks went, and shows it the unread files that their failure has moved to.

    Returns whether it has moved to any file that this attempt has not changed.
    """
    agent, failing = attempts.agent, attempts.checks.failing
    if not failing:
        agent.dialogue.say(prompt("passing"))
        return False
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
    return bool(fresh)
