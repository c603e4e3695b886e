"""Makes a change that no check judges, going by agreeing samples, the parser and the project's tests."""

import re
from collections.abc import Sequence

from apodex_cli.agent.prompting import prompt
from apodex_cli.code.cases import Gap, gaps_left
from apodex_cli.code.declarations import with_declarations
from apodex_cli.code.excerpts import Excerpt
from apodex_cli.code.localisation import locate
from apodex_cli.code.test_runs import TestRun
from apodex_cli.code.words import words
from apodex_cli.session.events import Notice
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided import edits
from apodex_cli.strategies.guided.drafts import Draft, Miss
from apodex_cli.strategies.guided.finding import about, may_edit
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.patches import Patch, apply, summary
from apodex_cli.verify.regressions import Regressions

CODE_CHARS = 4000
_ROUNDS, _TESTED = 2, 3
_MOST_NAMED = 3
_ALIKE = 0.5
_COOLER = -0.2
_OWN_MEMBER = re.compile(r"\b(?:self|this)\.(\w+)")


async def change(job: Job) -> str | None:
    """None if there is nothing to show the model, or it wrote nothing that could be used."""
    if not (parts := await about(job, CODE_CHARS, editable=True)):
        return None
    regressions, miss = Regressions(job.agent.workspace, job.checks.commands), None
    patches: list[Patch] = []
    broken: dict[object, TestRun | None] = {}
    ways = edits.ways_to_change(job, parts)
    for turn in range(_ROUNDS):
        # Feedback follows what has been read already, and another form gives a second opinion.
        way = ways[0 if miss else turn % len(ways)]
        patches += await _sample(job, parts, way(job, parts, None, miss))
        for patch in _by_agreement(patches)[:_TESTED]:
            if patch.essence not in broken:
                broken[patch.essence] = await regressions.broken_by(
                    patch.swaps(job.agent.workspace.code), patch.names
                )
            if not broken[patch.essence] and _is_backed(job, patch, patches):
                return await _finish(job, patch, regressions)
        first = next((patch for patch in _by_agreement(patches) if broken.get(patch.essence)), None)
        if first and (run := broken[first.essence]):
            miss = Miss(first, locate(job.agent.workspace.code, run), broke=True)
    if not (ranking := _by_agreement(patches)):
        return None
    best = next((patch for patch in ranking if broken.get(patch.essence, True) is None), ranking[0])
    best = ranking[0] if _is_backed(job, ranking[0], patches) else best
    return await conclude(job, best, broken.get(best.essence), is_backed=_is_backed(job, best, patches))


async def _finish(job: Job, patch: Patch, regressions: Regressions) -> str | None:
    """A new case of something is also needed wherever the old cases are listed, which the model overlooks."""
    failures = 0
    while failures < _ROUNDS and (gaps := _gaps(job, patch)):
        gap, failures = gaps[failures % len(gaps)], failures + 1
        further = job.redirected(prompt("gap", gap=gap))
        samples = await _sample(job, [gap.part], edits.changed_lines(further, [gap.part], None, None))
        for whole in filter(None, map(patch.then, _by_agreement(samples)[:_TESTED])):
            is_closed = len(_gaps(job, whole)) < len(gaps)
            if is_closed and not await regressions.broken_by(
                whole.swaps(job.agent.workspace.code), whole.names
            ):
                patch, failures = whole, failures - 1
                break
    if (answer := await conclude(job, patch, None)) and (gaps := _gaps(job, patch)):
        raise Unverified(
            f"{gaps[0].part.label} has `{gaps[0].cases[-1]}`, and still lacks `{gaps[0].new}`.", answer
        )
    return answer


def _gaps(job: Job, patch: Patch) -> list[Gap]:
    return [gap for source, text in patch.texts.items() for gap in gaps_left(source, text, job.request)]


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
    replies = await job.sample(draft.question, draft.tokens, draft.regex, heat=_COOLER, likeliest_first=True)
    index, patches = job.agent.workspace.code, (patch for reply in replies for patch in draft.patches(reply))
    return [
        Patch(
            {
                file: text
                for file, text in with_declarations(index, patch.texts).items()
                if may_edit(job, file.path)
            }
        )
        for patch in patches
        if patch and not _invents(job, patch)
    ]


def _invents(job: Job, patch: Patch) -> bool:
    """Whether it reads a member of its own object that nothing in the project, or in the patch, sets."""
    index = job.agent.workspace.code
    for source, text in patch.texts.items():
        for name in set(_OWN_MEMBER.findall(text)) - set(words(source.text)):
            is_defined = re.search(
                rf"(?:def |\.){name} *(?:[:=][^=]|\(self)|^\s*(?:async )?{name}\b", text, re.MULTILINE
            )
            if not is_defined and not any(
                each and name in words(each.text) for each in map(index.source, index.mentioning(name, 50))
            ):
                return True
    return False


def _by_agreement(patches: Sequence[Patch]) -> list[Patch]:
    """Each once: the one that is most like the others first, and of equals the smallest.

    The first sample is the likeliest, and counts for half as much again.
    """

    def support(patch: Patch) -> float:
        return sum(_likeness(patch, other) for other in patches) + _likeness(patch, patches[0]) / 2

    ranking = sorted(patches, key=lambda patch: (-support(patch), patch.size))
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
