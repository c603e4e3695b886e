"""Shows a statement review."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from apodex_cli.frontends.safe import one_line, plain
from apodex_cli.session import history
from apodex_cli.session.events import Event, Posted, Reviewed
from apodex_cli.session.records import Claim, Verdict

_STYLES: Mapping[Verdict, str] = {
    "holds": "green",
    "unconfirmed": "yellow",
    "disputed": "yellow",
    "refuted": "red",
}
_WIDE = 400


def tally(review: Reviewed) -> Text:
    counts = Counter(claim.verdict for claim in review.claims)
    parts = [
        f"{counts[verdict]} {verdict.replace('holds', 'confirmed')}" for verdict in _STYLES if counts[verdict]
    ]
    parts += [f"{review.unreviewed} not reviewed"] if review.unreviewed else []
    style = "dim" if counts.keys() <= {"holds"} else "yellow"
    return plain(f"Claims: {', '.join(parts)}." if parts else "The review found no claim to check.", style)


def in_short(review: Reviewed) -> list[Text]:
    return [line for claim in review.claims if claim.verdict != "holds" for line in _verdict(claim)]


def in_full(events: Sequence[Event]) -> list[Text]:
    """The last task that was reviewed: its workers' reports, then each draft."""
    for _, during in reversed(history.by_task(events)):
        cards = posted.cards if (posted := history.last(during, Posted)) else ()
        reported = [claim for card in cards if card.report for claim in card.report.claims]
        parts = [("The workers' reports", Reviewed(claims=tuple(reported)))] if reported else []
        drafts = [event for event in during if isinstance(event, Reviewed)]
        parts += zip(("The answer", "The corrected answer"), drafts, strict=False)
        if parts:
            return [
                line
                for title, review in parts
                for line in (plain(title, "bold"), *_claims(review), tally(review))
            ]
    return []


def _claims(review: Reviewed) -> Iterator[Text]:
    for claim in review.claims:
        yield from _verdict(claim)
        for each in claim.evidence:
            where = ", ".join(filter(None, (one_line(each.source, 80), each.place)))
            yield plain(f"  {one_line(f'{where}: {each.text}', _WIDE)}", "dim")


def _verdict(claim: Claim) -> Iterator[Text]:
    head = f"{claim.verdict.capitalize()} ({claim.origin}, by the {claim.by}): {claim.statement}"
    yield plain(one_line(head, _WIDE), _STYLES[claim.verdict])
    if claim.reason:
        yield plain(f"  {one_line(claim.reason, _WIDE)}")
