"""Picks the pairs of claims, from different reports, that may conflict."""

from collections.abc import Sequence
from itertools import combinations

from apodex_cli.session.records import Card, Claim
from apodex_cli.verify.claims.sources import CHANGES
from apodex_cli.verify.claims.wording import FILE_NAME, figures, flat, words

_LEAST_LIKENESS = 0.3
_MOST_PAIRS = 6

Place = tuple[int, int]
"""A card's index, and that of a claim in its report."""


def suspects(cards: Sequence[Card]) -> list[tuple[Place, Place]]:
    """The most alike first."""
    claims = {
        (index, at): claim
        for index, card in enumerate(cards)
        for at, claim in enumerate(card.report.claims if card.report else ())
        if claim.verdict == "holds"
        and claim.origin.startswith("task ")
        and any(each.source != CHANGES for each in claim.evidence[:1])
    }
    pairs = {
        pair: _likeness(claims[pair[0]], claims[pair[1]])
        for pair in combinations(claims, 2)
        if pair[0][0] != pair[1][0]
    }
    return [
        pair for pair in sorted(pairs, key=pairs.__getitem__, reverse=True) if pairs[pair] >= _LEAST_LIKENESS
    ][:_MOST_PAIRS]


def _likeness(one: Claim, other: Claim) -> float:
    first, second = (FILE_NAME.sub("", claim.statement) for claim in (one, other))
    stated = [{figure.value for figure in figures(text)} for text in (first, second)]
    if flat(first) == flat(second) or (
        all(stated) and (stated[0] == stated[1] or _differ_in_subject(one, other))
    ):
        return 0
    return len(words(first) & words(second)) / max(len(words(first) | words(second)), 1)


def _differ_in_subject(one: Claim, other: Claim) -> bool:
    """Figures for two things, such as two towns, are no conflict. Each is named only on its own side."""
    mine, theirs = (words(" ".join(each.text for each in claim.evidence)) for claim in (one, other))
    first, second = (words(FILE_NAME.sub("", claim.statement)) for claim in (one, other))
    return bool((first & mine) - second - theirs) and bool((second & theirs) - first - mine)
