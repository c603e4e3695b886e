"""The three questions that need a model. Each is asked in a context that holds nothing else."""

import csv
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from apodex_cli.agent import asking
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.prompting import prompt
from apodex_cli.documents import kinds
from apodex_cli.session.log import Log
from apodex_cli.session.records import Claim, Verdict

NO_VERDICT = "The reviewer gave no verdict."
_ON_EVIDENCE: Mapping[str | None, tuple[Verdict, str]] = {
    "supported": ("holds", ""),
    "contradicted": ("refuted", "{} says otherwise."),
    "not stated": ("unconfirmed", "{} does not say so."),
    None: ("unconfirmed", NO_VERDICT),
}
_COMPLETE, _NO_CLAIM = "nothing", "no claim"


class Reviewers:
    def __init__(self, log: Log, config: AgentConfig, budget: Budget) -> None:
        self._log = log
        self._config = config
        self._budget = budget
        self._idle: list[Dialogue] = []
        self._answers: dict[str, str | None] = {}

    async def weigh(self, claim: Claim, heading: str, *, may_be_chatter: bool) -> Claim | None:
        """Checks a claim against its evidence. None for a sentence that asserts nothing."""
        choices = [*filter(None, _ON_EVIDENCE), *[_NO_CLAIM] * may_be_chatter]
        question = prompt(
            "weigh", claim=_legible(claim), heading=heading, no_claim=_NO_CLAIM * may_be_chatter
        )
        if (choice := await self._choose(question, "verdict", choices)) == _NO_CLAIM:
            return None
        if choice == "contradicted" and claim.evidence[1:] and not claim.reason:
            # A passage about something else misleads a reviewer, so the best one must bear this out alone.
            alone = claim.model_copy(update={"evidence": claim.evidence[:1]})
            return await self.weigh(alone, heading, may_be_chatter=False)
        verdict, reason = _ON_EVIDENCE[choice]
        if not claim.evidence or (claim.reason and verdict != "refuted"):
            return claim.model_copy(
                update={"verdict": "unconfirmed", "reason": claim.reason or "No file or output bears on it."}
            )
        first = claim.evidence[0]
        where = (
            "The command's output"
            if first.place == "output"
            else f"{first.source}, {first.place},"
            if first.place
            else first.source
        )
        return claim.model_copy(update={"verdict": verdict, "reason": reason.format(where), "by": "reviewer"})

    async def arbitrate(self, first: Claim, second: Claim, goals: Sequence[str]) -> tuple[Claim, Claim]:
        """Settles a conflict between two reports, or flags it."""
        compared = prompt("conflict", claims=(first, second), goals=goals, settle=False)
        if await self._choose(compared, "relation", ["compatible", "conflicting"]) == "compatible":
            return first, second
        winner = await self._settle((first, second), goals)
        # A reviewer that only prefers a position chooses the same letter when the two change places.
        if winner in ("A", "B") and {winner, await self._settle((second, first), goals[::-1])} != {"A", "B"}:
            winner = None
        verdict: Verdict = "refuted" if winner in ("A", "B") else "disputed"
        return (
            first if winner == "A" else _opposed(first, second, verdict),
            second if winner == "B" else _opposed(second, first, verdict),
        )

    async def unmet(self, demands: Sequence[str], answer: str, files: Mapping[str, str]) -> Claim | None:
        """Reads the draft against the request. It can name only something that the request says."""
        question = prompt("draft", demands=demands, answer=answer, files=files, nothing=_COMPLETE)
        choice = await self._choose(question, "missing", [_COMPLETE, *map(str, range(1, len(demands) + 1))])
        if choice == _COMPLETE:
            return None
        return Claim(
            statement=demands[int(choice) - 1] if choice else "The request is met.",
            origin="request",
            verdict="unconfirmed",
            reason="The reviewer did not find this done." if choice else NO_VERDICT,
            by="reviewer",
        )

    def close(self) -> None:
        for dialogue in self._idle:
            dialogue.close()

    async def _settle(self, claims: Sequence[Claim], goals: Sequence[str]) -> str | None:
        question = prompt("conflict", claims=claims, goals=goals, settle=True)
        return await self._choose(question, "right", ["unclear", "A", "B"])

    async def _choose(self, question: str, name: str, choices: Sequence[str]) -> str | None:
        if question not in self._answers:
            config = self._config
            dialogue = self._idle.pop() if self._idle else asking.reviewer(self._log, config)
            try:
                schema = asking.record(**{name: asking.one_of(choices)})
                answer = await asking.ask(dialogue, self._budget, question, schema, config.seed)
            finally:
                self._idle.append(dialogue)
            self._answers[question] = answer[name] if answer else None
        return self._answers[question]


def _legible(claim: Claim) -> Claim:
    """With each cell of a table's row beside its heading, since a model miscounts separators."""
    evidence = []
    for each in claim.evidence:
        lines = each.text.split("\n")
        if len(lines) == 2 and kinds.suffix(each.source) in kinds.TABLES:
            mark = max(",;\t|", key=lines[0].count)
            headings, cells = (
                next(csv.reader([line.replace("\r", " ")], delimiter=mark), []) for line in lines
            )
            pairs = (
                f"{heading.strip()}: {cell.strip()}"
                for heading, cell in zip_longest(headings, cells, fillvalue="")
                if cell
            )
            each = each.model_copy(update={"text": "\n".join(pairs)}) if cells else each
        evidence.append(each)
    return claim.model_copy(update={"evidence": tuple(evidence)})


def _opposed(claim: Claim, other: Claim, verdict: Verdict) -> Claim:
    source = (
        f", from {other.evidence[0].source},"
        if other.evidence and other.evidence[0].place != "output"
        else ""
    )
    reason = f"{other.origin.capitalize()}{source} says: {other.statement}"
    return claim.model_copy(
        update={"verdict": verdict, "reason": reason, "by": "reviewer", "against": other.statement}
    )
