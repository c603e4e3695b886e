"""Gives the author one chance to correct what the review found, and marks what is left."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import Notice, Reviewed
from apodex_cli.session.log import Log
from apodex_cli.session.records import Claim
from apodex_cli.session.status import Status, Stop, Unverified
from apodex_cli.verify.claims.review import ANSWER, Review
from apodex_cli.verify.claims.reviewers import NO_VERDICT
from apodex_cli.verify.claims.statements import marked
from apodex_cli.verify.claims.wording import FILE_NAME, figures, values, words

_SAME = 0.8


async def reviewed_answer(
    draft: str,
    review: Review,
    log: Log,
    correct: Callable[[str], Awaitable[str]],
    required: Collection[str],
    reported: Sequence[Claim],
) -> str:
    """`correct` has the author go on from a message. `reported` is what did not hold in workers' reports."""
    disputes = [claim for claim in reported if claim.against]

    async def verdicts(answer: str) -> Reviewed:
        log.show(Notice(text="Reviewing the answer."))
        found = await review.of_draft(answer, required)
        claims = [_in_the_light_of(disputes, claim) for claim in found.claims]
        flagged = [claim for claim in disputes if claim.verdict == "disputed"]
        return log.append(found.model_copy(update={"claims": (*claims, *flagged)}))

    found = await verdicts(draft)
    if faults := [claim for claim in found.claims if _needs_correcting(claim)]:
        try:
            corrected = await correct(prompt("correct", faults=faults))
            draft, found = corrected, await verdicts(corrected)
        except Stop as stop:
            # The first draft and its review still stand, for as long as the files do.
            if stop.status != Status.BUDGET or history.steps(history.since(log.events, found.id)):
                raise
    doubts = [claim for claim in found.claims if claim.verdict != "holds"]
    inline = [claim for claim in doubts if claim.origin == ANSWER]
    rest = [claim for claim in doubts if claim not in inline]
    answer = prompt("marked", answer=marked(draft, inline), doubts=rest, unreviewed=found.unreviewed)
    if refuted := next((claim for claim in doubts if claim.verdict == "refuted"), None):
        raise Unverified(f"The review refuted a claim in the {_where(refuted)}.", answer)
    return answer


def require_reviewed(structured: str, reviewed: str) -> None:
    """JSON is written anew from a text that has been checked, and must bring no figure of its own."""
    known = values(reviewed)
    if stray := next(
        (each for each in figures(structured.replace(", ", "; ")) if not each.is_among(known)), None
    ):
        raise Unverified(f"The JSON has {stray.text}, which is not in what it was written from.", structured)


def _needs_correcting(claim: Claim) -> bool:
    return claim.verdict == "refuted" or (claim.origin == "request" and claim.reason != NO_VERDICT)


def _in_the_light_of(disputes: Sequence[Claim], claim: Claim) -> Claim:
    """One side of a conflict has evidence of its own, so repeating it alone would otherwise pass."""
    for side in disputes if claim.verdict == "holds" else ():
        mine, theirs, rival = (_terms(text) for text in (claim.statement, side.statement, side.against))
        tells_both = rival - theirs and rival - theirs <= mine
        if theirs - rival <= mine and not tells_both and len(mine & theirs) >= _SAME * len(theirs):
            return claim.model_copy(update=side.model_dump(include={"verdict", "reason", "by", "against"}))
    return claim


def _terms(statement: str) -> set[object]:
    return {*words(FILE_NAME.sub("", statement)), *(figure.value for figure in figures(statement))}


def _where(claim: Claim) -> str:
    return "answer" if claim.origin == ANSWER else f"file {claim.origin}"
