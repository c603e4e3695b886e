"""Makes a change that no check judges, going by agreeing samples, the parser and the project's tests."""

from collections.abc import Sequence

from apodex_cli.agent.prompting import prompt
from apodex_cli.code.excerpts import Excerpt
from apodex_cli.code.localisation import locate
from apodex_cli.code.test_runs import TestRun
from apodex_cli.session.events import Notice
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided import drafts
from apodex_cli.strategies.guided.drafts import Draft, Miss
from apodex_cli.strategies.guided.finding import about
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.patches import Patch, apply, summary
from apodex_cli.verify.regressions import Regressions

CODE_CHARS = 4000
_ROUNDS, _TESTED = 2, 3
_MOST_NAMED = 3
_ALIKE = 0.5


async def change(job: Job) -> str | None:
    """None if there is nothing to show the model, or it wrote nothing that could be used."""
    if not (parts := await about(job, CODE_CHARS, editable=True)):
        return None
    regressions, miss = Regressions(job.agent.workspace, job.checks.commands), None
    patches: list[Patch] = []
    broken: dict[object, TestRun | None] = {}
    for way in (drafts.ways_to_change(job, parts) * _ROUNDS)[:_ROUNDS]:
        patches += await _sample(job, parts, way(job, parts, None, miss))
        for patch in _by_agreement(patches)[:_TESTED]:
            if patch.essence not in broken:
                broken[patch.essence] = await regressions.broken_by(
                    patch.swaps(job.agent.workspace.code), patch.names
                )
            if not broken[patch.essence] and _is_backed(job, patch, patches):
                return await conclude(job, patch, None)
        first = next((patch for patch in _by_agreement(patches) if broken.get(patch.essence)), None)
        if first and (run := broken[first.essence]):
            miss = Miss(first, locate(job.agent.workspace.code, run), broke=True)
    if not (ranking := _by_agreement(patches)):
        return None
    best = next((patch for patch in ranking if broken.get(patch.essence, True) is None), ranking[0])
    best = ranking[0] if _is_backed(job, ranking[0], patches) else best
    return await conclude(job, best, broken.get(best.essence), is_backed=_is_backed(job, best, patches))


async def conclude(
    job: Job, patch: Patch, broken: TestRun | None, *, is_backed: bool = True, note: str = ""
) -> str | None:
    """The change is made in any case, since the request may call for what the tests forbid."""
    if not await apply(job, patch):
        return None
    answer = job.conclude(f"{summary(patch)} {note}".strip())
    if broken:
        tests = [each.test for each in broken.failures if each.test][:_MOST_NAMED]
        raise Unverified(prompt("broke", tests=tests), answer)
    if not is_backed and not job.checks.commands:
        raise Unverified("The model's samples of this change do not agree. Read the diff.", answer)
    return answer


async def _sample(job: Job, parts: Sequence[Excerpt], draft: Draft) -> list[Patch]:
    job.agent.budget.next_turn()
    job.agent.log.append(
        Notice(text=f"Writing a change to {', '.join(part.label for part in parts[:_MOST_NAMED])}.")
    )
    replies = await job.sample(draft.question, draft.tokens, draft.regex)
    return [patch for reply in replies for patch in draft.patches(reply) if patch]


def _by_agreement(patches: Sequence[Patch]) -> list[Patch]:
    """Each once: the one that is most like the others first, and of equals the smallest."""
    ranking = sorted(
        patches, key=lambda patch: (-sum(_likeness(patch, other) for other in patches), patch.size)
    )
    return list({patch.essence: patch for patch in reversed(ranking)}.values())[::-1]


def _is_backed(job: Job, patch: Patch, patches: Sequence[Patch]) -> bool:
    """Right samples differ in their wording, so it is enough that half of them are much like it."""
    agreeing = sum(_likeness(patch, other) >= _ALIKE for other in patches)
    return agreeing >= min(2, job.agent.config.settings.samples) and 2 * agreeing >= len(patches)


def _likeness(one: Patch, other: Patch) -> float:
    """Of what they add and remove, from 0 to 1. Changes to other definitions are not alike at all."""
    if {*one.names} != {*other.names} or one.texts.keys() != other.texts.keys():
        return 0
    ours, theirs = one.changed_tokens, other.changed_tokens
    return (ours & theirs).total() / max((ours | theirs).total(), 1) if ours or theirs else 1
