"""Takes each key claim through the runtime's checks, and then to a reviewer."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import PurePosixPath

from apodex_cli.agent.budget import Budget
from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.request import request_text
from apodex_cli.documents import kinds
from apodex_cli.session import history
from apodex_cli.session.events import Reviewed, Task
from apodex_cli.session.jobs import jobs
from apodex_cli.session.records import Card, Claim
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.claims import agreement, conflicts, statements
from apodex_cli.verify.claims.evidence import Finding, examine
from apodex_cli.verify.claims.passages import SourceSearch
from apodex_cli.verify.claims.recomputing import Recomputer
from apodex_cli.verify.claims.reviewers import Reviewers
from apodex_cli.verify.claims.sources import Source, gather
from apodex_cli.verify.claims.wording import figures, quotations, words

_MOST_CLAIMS, _MOST_OF_A_REPORT = 24, 8
ANSWER = "answer"
_DRAFT_CHARS, _DEMAND_CHARS, _MOST_DEMANDS = 3000, 400, 30
_REVIEWABLE = kinds.PLAIN | {".docx"}


class Review:
    def __init__(self, workspace: Workspace, config: AgentConfig, budget: Budget, task: Task) -> None:
        """`task` is the one whose request the work has to meet."""
        self._task = task
        self._workspace = workspace
        self._reviewers = Reviewers(workspace.ledger.log, config, budget)
        # With the network in reach, a command could do harm by running twice.
        self._may_recompute = not config.network

    async def of_report(self, card: Card) -> list[Claim]:
        assert card.report
        sources = await self._sources()
        files = [
            each
            for each in sources
            if each.path in card.report.changed and kinds.suffix(each.name) in _REVIEWABLE
        ]
        said = (
            []
            if card.report.quoted
            else statements.key_statements(card.report.findings, every_sentence=not card.report.changed)
        )
        subject = " ".join(PurePosixPath(path).stem for path in card.reads)
        pending = [*((f"task {card.number}", each) for each in said), *_typed_into(files)]
        return await self._claims(pending[:_MOST_OF_A_REPORT], sources, subject)

    async def conflicts(self, cards: Sequence[Card]) -> list[list[Claim]]:
        """Each card's claims, with those marked that another report contradicts."""
        claims = [list(card.report.claims if card.report else ()) for card in cards]
        for (one, at), (other, there) in conflicts.suspects(cards):
            if claims[one][at].verdict == claims[other][there].verdict == "holds":
                goals = cards[one].goal, cards[other].goal
                claims[one][at], claims[other][there] = await self._reviewers.arbitrate(
                    claims[one][at], claims[other][there], goals
                )
        return claims

    async def of_draft(self, answer: str, required: Collection[str]) -> Reviewed:
        ledger, sources = self._workspace.ledger, await self._sources()
        steps = jobs(ledger.log.events)[-1].steps
        changed = {change.path for change in ledger.changes(steps)}
        files = [
            each
            for each in sources
            if each.path in changed
            and (
                each.name.startswith("/outputs/")
                or {each.name, each.path} & {*required}
                or _is_new_text(each)
            )
        ]
        reviewable = [each for each in files if kinds.suffix(each.name) in _REVIEWABLE]
        said = statements.key_statements(answer, every_sentence=not changed)
        pending = [*((ANSWER, each) for each in said), *_typed_into(reviewable)]
        claims = await self._claims(pending[:_MOST_CLAIMS], sources)
        claims += islice(agreement.disagreements(reviewable), _MOST_CLAIMS)
        shown = {each.name: clip("\n".join(each.lines), _DRAFT_CHARS // len(files)) for each in files}
        if changed - {each.path for each in files}:
            diff = self._workspace.jail.secrets.mask_diff(ledger.diff(steps))
            shown["The changes"] = clip(diff, _DRAFT_CHARS)
        request = request_text(history.branch(ledger.log.events), self._task)
        demands = [each[:_DEMAND_CHARS] for each in statements.sentences(request)]
        if demands and (
            gap := await self._reviewers.unmet(demands[:_MOST_DEMANDS], clip(answer, _DRAFT_CHARS), shown)
        ):
            claims.append(gap)
        return Reviewed(claims=tuple(claims), unreviewed=len(pending[_MOST_CLAIMS:]))

    def close(self) -> None:
        self._reviewers.close()

    async def _claims(
        self, pending: Sequence[tuple[str, str]], sources: Sequence[Source], subject: str = ""
    ) -> list[Claim]:
        """Each is an origin and a statement. A total is checked last, against the figures that held."""
        recomputer = Recomputer(self._workspace) if self._may_recompute else None
        search = SourceSearch(sources)
        judged: dict[tuple[str, str], Claim] = {}
        for origin, statement in sorted(pending, key=lambda pair: statements.is_total(pair[1])):
            others = [each for each in sources if each.name != origin]
            about = f"{subject} {PurePosixPath(origin).stem}" if len(others) < len(sources) else subject
            sums = _sums([each for each in judged.values() if each.origin == origin])
            # Large sources take seconds to search, during which keys and workers must be heard.
            found = await self._delivery(statement) or await asyncio.to_thread(
                examine, statement, about, others, sums, search
            )
            if recomputer and not found.verdict:
                found = await recomputer.objection(statement, found) or found
            claim = Claim(
                statement=statement,
                origin=origin,
                verdict=found.verdict or "holds",
                reason=found.reason,
                evidence=tuple(passage.shown(words(statement)) for passage in found.passages),
            )
            judged[origin, statement] = claim if found.verdict else await self._reviewers.weigh(claim)
        return [judged[each] for each in dict.fromkeys(pending)]

    async def _delivery(self, statement: str) -> Finding | None:
        """For a statement that files were written. None if there is more in it to check."""
        if not (names := statements.said_to_be_written(statement)):
            return None
        ledger = self._workspace.ledger
        changes = ledger.changes(history.steps(ledger.log.events))
        written = {change.path for change in changes if change.kind != "deleted"}
        for name in names:
            places = [name] if name.startswith("/") else [f"/workspace/{name}", f"/outputs/{name}"]
            known = any(
                path.endswith(tuple(gap + name.removeprefix("./").lstrip("/") for gap in "/ "))
                for path in written
            )
            if not known and not await self._workspace.existing(places):
                return Finding("refuted", f"There is no file {name}.")
            if not known and not any(map(ledger.rewrote, places)):
                return Finding("unconfirmed", f"{name} was not written in this session.")
        more = "\n" not in statement and (figures(statement) or quotations(statement))
        return None if more else Finding("holds")

    async def _sources(self) -> list[Source]:
        return await gather(
            self._workspace, "".join(job.words for job in jobs(self._workspace.ledger.log.events))
        )


def _is_new_text(file: Source) -> bool:
    """A JSON file that nobody asked for is more likely a setting than a finding."""
    return file.created and kinds.suffix(file.name) in _REVIEWABLE - {".json"}


def _typed_into(files: Sequence[Source]) -> list[tuple[str, str]]:
    """What a script computed is evidence. What a model typed into a file, or into the script, is a claim."""
    return [
        (file.name, statement)
        for file in files
        for statement in agreement.statements_in(file)
        if file.by_hand
        or any(map(file.was_typed, (statement, *quotations(statement))))
        or any(figure.value in file.typed_values for figure in figures(statement))
    ]


def _sums(claims: Sequence[Claim]) -> list[list[Decimal]]:
    """The figures that hold: all of them, and those of each source."""
    groups = defaultdict[str, list[Decimal]](list)
    for claim in claims:
        for name in ("", claim.evidence[-1].source) if claim.verdict == "holds" and claim.evidence else ():
            groups[name] += [figure.value for figure in figures(claim.statement)]
    return [*groups.values()]
