"""The test policy: who decides whether a pass that depends on changed tests counts."""

from collections.abc import Awaitable, Callable, Sequence
from enum import Enum, auto

from apodex_cli.agent.asking import ask_whether
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.session.events import Notice
from apodex_cli.session.jobs import jobs
from apodex_cli.session.status import Status, Stop, Unverified
from apodex_cli.session.versions import Revision
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.files import unified_diff
from apodex_cli.tools.workspace import Declined, Proposal
from apodex_cli.verify.tampering.audit import Findings
from apodex_cli.verify.tampering.changed_tests import looks_weaker

_MOST_NAMED = 4


class Ruling(Enum):
    ACCEPTED = auto()
    REFUSED = auto()
    """The task ends, and the work stays for the user to judge."""
    TRY_AGAIN = auto()
    """The pass does not count, and the model goes on."""


Policy = Callable[[Findings], Awaitable[Ruling]]


class ChangesRefused(Unverified):
    def __init__(self, answer: str = "") -> None:
        super().__init__(
            "The checks pass only because tests were changed. --accept-test-changes accepts that.",
            answer,
        )


def always(ruling: Ruling) -> Policy:
    async def rule(found: Findings) -> Ruling:
        return ruling

    return rule


def ask_the_user(agent: Agent) -> Policy:
    accepted: set[str] = set()

    async def rule(found: Findings) -> Ruling:
        try:
            if (diff := _diff(found.tests)) not in accepted:
                await agent.workspace.approve(Proposal("tests", diff))
        except Declined as instruction:
            agent.steering.append(str(instruction))
            return Ruling.TRY_AGAIN
        except Stop as stop:
            if stop.status is not Status.DENIED:
                raise
            return Ruling.REFUSED
        accepted.add(diff)
        return Ruling.ACCEPTED

    return rule


def ask_the_model(agent: Agent) -> Policy:
    """A no ends the task, so no model can try changes until one gets through."""
    answers: dict[str, bool] = {}

    async def rule(found: Findings) -> Ruling:
        mask = agent.workspace.jail.secrets.mask_diff
        diff, window = mask(_diff(found.tests)), agent.config.model.window
        guided, began_passing = agent.config.guided, jobs(agent.log.events)[-1].began_passing
        if guided and not began_passing:
            # The failing tests are what it was to meet, and a small model says yes to nearly any change.
            return Ruling.TRY_AGAIN
        # What the model cannot read whole, it cannot vouch for.
        if diff not in answers and agent.config.model.count(diff + found.request) <= window // 2:
            agent.log.append(
                Notice(text="The pass depends on changed tests. Asking whether the request calls for that.")
            )
            others = clip(mask(_diff(found.others)), window // 2)
            question = prompt("test_changes", request=found.request.strip(), tests=diff, others=others)
            answers[diff] = await ask_whether(question, agent.log, agent.config, agent.budget)
        trusted = answers.get(diff) and not (guided and looks_weaker(found.tests))
        return Ruling.ACCEPTED if trusted else Ruling.REFUSED

    return rule


def refusal(tests: Sequence[Revision]) -> str:
    """What the model has to undo before the pass counts."""
    orders = []
    for order, chosen in (
        ("put {} back as before", [each for each in tests if each.old is not None]),
        ("delete {}", [each for each in tests if each.old is None]),
    ):
        if names := sorted({each.name for each in chosen}):
            more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
            orders.append(order.format(", ".join(names[:_MOST_NAMED]) + more))
    return (
        "The check passes only because the tests, or how they run, were changed. "
        f"Fix the code instead, and {' and '.join(orders)}."
    )


def _diff(revisions: Sequence[Revision]) -> str:
    return "\n".join(
        unified_diff(each.name, each.before, each.after)
        or f"{each.name} is empty, or only its line ends differ."
        for each in revisions
    )
