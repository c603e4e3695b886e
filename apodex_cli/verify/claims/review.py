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
from apodex_cli.documents.blocks import WRITTEN
from apodex_cli.session import history
from apodex_cli.session.events import Reviewed, Task
from apodex_cli.session.jobs import jobs
from apodex_cli.session.records import Card, Claim, Evidence
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.shelf import input_files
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
_REVIEWABLE = kinds.PLAIN | {*WRITTEN}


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
        return await self._claims(pending[:_MOST_OF_A_REPORT], sources, card.report.findings, subject)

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
        claims = await self._claims(pending[:_MOST_CLAIMS], sources, answer)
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
        self, pending: Sequence[tuple[str, str]], sources: Sequence[Source], text: str, subject: str = ""
    ) -> list[Claim]:
        """Each is an origin and a statement. One may follow from the figures of others that are traced."""
        search, pending = SourceSearch(sources), list(dict.fromkeys(pending))
        texts = {each.name: "\n".join(each.lines) for each in sources if each.created}
        headings = {pair: statements.heading_of(pair[1], texts.get(pair[0], text)) for pair in pending}

        async def trace(origin: str, statement: str, terms: Sequence[Sequence[Decimal]]) -> Finding:
            others = [each for each in sources if each.name != origin]
            about = (
                f"{subject} {PurePosixPath(origin).stem * (origin in texts)} {headings[origin, statement]}"
            )
            # Large sources take seconds to search, during which keys and workers must be heard.
            return await asyncio.to_thread(examine, statement, about, others, terms, search)

        findings = {pair: await trace(*pair, ()) for pair in pending}
        recomputer = Recomputer(self._workspace) if self._may_recompute else None
        claims = []
        for origin, statement in pending:
            found = findings[origin, statement]
            if len(found.shown_by) < len(figures(statement)):
                found = await trace(
                    origin, statement, _terms([v for k, v in findings.items() if k[0] == origin])
                )
            if recomputer and not found.verdict:
                found = await recomputer.objection(found) or found
            claims.append(await self._judged(origin, statement, found, headings[origin, statement]))
        return [each for each in claims if each]

    async def _judged(self, origin: str, statement: str, found: Finding, heading: str) -> Claim | None:
        evidence = [*dict.fromkeys(passage.shown(words(statement)) for passage in found.passages)]
        claim = Claim(
            statement=statement, origin=origin, verdict=found.verdict or "holds", reason=found.reason
        )
        if not found.verdict:
            evidence = [*await self._files(statement), *evidence]
        claim = claim.model_copy(update={"evidence": tuple(evidence)})
        if found.verdict:
            return claim
        return await self._reviewers.weigh(claim, heading, may_be_chatter=not statements.is_hard(statement))

    async def _files(self, statement: str) -> list[Evidence]:
        """What became of those that it names, unless they are as the user left them."""
        ledger, workspace = self._workspace.ledger, self._workspace
        changes = ledger.changes(history.steps(ledger.log.events))
        facts = []
        for name in statements.files_in(statement):
            endings = tuple(gap + name.removeprefix("./").lstrip("/") for gap in "/ ")
            places = [name] if name.startswith("/") else [f"/workspace/{name}", f"/outputs/{name}"]
            if change := next((each for each in changes if each.path.endswith(endings)), None):
                facts.append(f"{name} was {'deleted' if change.kind == 'deleted' else 'written'}.")
            elif any(map(ledger.rewrote, places)):
                facts.append(f"{name} was written.")
            elif not await workspace.existing(places):
                every = (*await project_files(workspace), *await input_files(workspace))
                if not any(f"/{path}".endswith(endings) for path in every):
                    facts.append(f"There is no file {name}. It was never written, saved or created.")
        return [Evidence(source="The list of files", place="", text=" ".join(facts))] if facts else []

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


def _terms(findings: Sequence[Finding]) -> list[list[Decimal]]:
    """The figures that are traced: all of them, and those of each source."""
    groups = defaultdict[str, list[Decimal]](list)
    for figure, source in (each for found in findings for each in found.shown_by):
        for name in ("", source.name):
            groups[name].append(figure.value)
    return [*groups.values()]
