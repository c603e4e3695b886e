"""Asks the coordinator for tasks, and turns its answer into cards that can be run."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from apodex_cli.agent import asking
from apodex_cli.agent.asking import Json
from apodex_cli.agent.briefing.orientation import Survey
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.task import TaskSpec
from apodex_cli.documents.document import Document
from apodex_cli.session.events import CheckKind, Notice
from apodex_cli.session.jail_paths import full_path
from apodex_cli.session.records import Card
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.team.board import Board, moved, overlap, prerequisites
from apodex_cli.strategies.team.by_file import ByFile
from apodex_cli.strategies.team.by_part import by_part
from apodex_cli.strategies.team.material import MOST_FILES, documents, readable, tokens_in
from apodex_cli.tools.clipping import clip
from apodex_cli.verify.checks import Checks

MOST_CARDS = 24
_NUMBER = {"type": "integer"}
_PATHS = asking.several(asking.text(400), 12)
_TASK = asking.record(read=_PATHS, write=_PATHS, goal=asking.text(1200), after=asking.several(_NUMBER, 12))
_FAILURE_CHARS, _AT_ONCE_TOKENS = 500, 4000
_ROOTS = ("/workspace", "/outputs")


@dataclass(frozen=True)
class Planner:
    lead: Agent
    checks: Checks
    request: str
    project: Survey

    @property
    def files(self) -> list[str]:
        """The project's and the inputs, as the model names them."""
        return [*self.project.files, *self.project.inputs]

    async def changes(self, board: Board) -> list[Card]:
        """The cards to cancel, and the new ones."""
        by_file = ByFile(self.request, self.files, self.checks) if self.lead.config.guided else None
        if any(card.sought for card in board.having("pending", "active")):
            return []
        has_faults = any(each.kind is CheckKind.COMMAND for each in self.checks.failing)
        is_pairing = not by_file or by_file.has_several_outputs or has_faults
        names = [] if is_pairing or board.cards else readable(self.request, self.project)
        if len(names) > MOST_FILES:
            limit = f"The request names {len(names)} files, and a small model splits at most {MOST_FILES}."
            self.lead.log.show(Notice(text=limit))
            return []
        if names and (wide := await self._wide_material(names)):
            self.lead.log.show(Notice(text="The coordinator is planning."))
            # What the user types meanwhile waits for the board.
            lead = Agent(self.lead.config, self.lead.workspace, self.lead.dialogue, self.lead.budget, [])
            job = Job(lead, TaskSpec(self.request), self.checks, self.request)
            return await by_part(job, wide, MOST_CARDS)
        if by_file and len(by_file.parts) < 2 and not board.cards:
            return []
        self.lead.log.show(Notice(text="The coordinator is planning."))
        question = prompt(
            "split",
            cards=board.cards,
            by_file=by_file,
            failing=[clip(each.output, _FAILURE_CHARS) for each in self.checks.failing if not board.cards],
        )
        most = MOST_CARDS - len(board.cards)
        fields = {"tasks": by_file.schema(most) if by_file else asking.several(_TASK, most)}
        fields = {"cancel": asking.several(_NUMBER, MOST_CARDS), **fields} if board.cards else fields
        lead = self.lead
        plan = (
            await asking.ask(lead.dialogue, lead.budget, question, asking.record(**fields), lead.config.seed)
            or {}
        )
        drafts = plan.get("tasks", ())
        # Workers have gone on meanwhile, so the board is looked at only now.
        cancelled = [
            moved(card, "cancelled", card.reason or "The coordinator cancelled it.")
            for card in board.having("pending", "blocked")
            if card.number in plan.get("cancel", ())
        ]
        drafts = by_file.drafts(drafts, board.cards) if by_file else drafts
        new = [_card(number, draft) for number, draft in enumerate(drafts, len(board.cards) + 1)]
        dropped = {card.number for card in cancelled}
        standing = [card for card in board.having("pending", "active") if card.number not in dropped]
        return [*cancelled, *_ordered(new, standing, {*map(in_jail, self.files)})]

    async def _wide_material(self, names: Sequence[str]) -> dict[str, Document | str]:
        """The request's documents and modules, if they are more than a small model reads at once."""
        found = await documents(names, self.lead.workspace)
        size = sum(map(tokens_in, found.values()))
        return found if size > min(self.lead.dialogue.window // 2, _AT_ONCE_TOKENS) else {}


def in_jail(path: str) -> str:
    whole = full_path(path)
    return whole + "/" * (path.endswith("/") or whole in _ROOTS)


def _card(number: int, draft: Json) -> Card:
    reads, writes = (tuple(dict.fromkeys(map(in_jail, draft[key]))) for key in ("read", "write"))
    card = Card(number=number, goal=draft["goal"], reads=reads, writes=writes, after=draft["after"])
    for path in writes:
        if not path.startswith(tuple(f"{root}/" for root in _ROOTS)) or not path.isprintable():
            return moved(card, "blocked", f"{path!r} is not a path in /workspace or /outputs.")
    return card


def _ordered(new: Sequence[Card], standing: Sequence[Card], present: Set[str]) -> list[Card]:
    """A card also needs whoever writes what it reads: an earlier card, or any if the file is missing."""
    cards = []
    for card in new:
        absent = [path for path in card.reads if path not in present and not path.endswith("/")]
        writers = (
            other.number
            for other in (*standing, *new)
            if overlap(card.reads if other.number < card.number else absent, other.writes)
        )
        after = {*writers, *(each for each in card.after if 0 < each <= new[-1].number)} - {card.number}
        cards.append(card.model_copy(update={"after": tuple(sorted(after))}))
    needs = prerequisites(cards)
    return [
        moved(card, "blocked", "It waits for a task that waits for it.")
        if card.number in needs[card.number]
        else card
        for card in cards
    ]
