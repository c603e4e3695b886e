"""Decides which sequence holds which job and what goes into each batch.

A job brings its whole prompt, and is given whatever prefix of it is already computed. Follow-ups,
rewinds, forks and the prefix that conversations share are all that one rule. Where the model cannot
rewind, a prefix counts only up to its last snapshot.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from inference.costs import Costs
from inference.drafting import Draft
from inference.llama import Logits
from inference.llama_context import Span
from inference.mtp_drafting import MtpDrafter
from inference.picture_tokens import is_stand_in, text_length
from inference.prefixes import common_length, reusable
from inference.scheduled import Job, State
from inference.snapshots import Snapshot, Snapshots, Worth
from inference.state_cache import StateCache
from inference.threads import Threads

# Fewer tokens than this are computed again sooner than they are written out.
_WORTH_SAVING = 16


@dataclass
class _Slot:
    sequence: int
    computed: list[int] = field(default_factory=list)
    pending: list[int] = field(default_factory=list)
    landmarks: dict[int, Worth] = field(default_factory=dict)
    job: Job | None = None
    owner: object = None
    last_used: int = 0
    transient: bool = False


class Scheduler:
    def __init__(
        self,
        state: State,
        sequences: int,
        batch: int,
        snapshot_bytes: int,
        cache: StateCache | None = None,
        most_pairs: int | None = None,
        threads: Threads | None = None,
    ) -> None:
        """`most_pairs` bounds a batch's size times its depth. Without `threads`, their number is fixed."""
        self._threads = threads
        self._most_pairs = most_pairs
        self._state = state
        self._cache = cache
        self._quiet_costs, self._crowded_costs = Costs(), Costs()
        self._mtp = MtpDrafter(state.mtp) if state.mtp else None
        self._snapshots = Snapshots(snapshot_bytes)
        self._batch = batch
        self._slots = [_Slot(sequence) for sequence in range(sequences)]
        self._waiting: list[Job] = []
        self._admissions = 0

    @property
    def jobs(self) -> list[Job]:
        running = [slot.job for slot in self._slots if slot.job]
        return [job for job in running + self._waiting if not job.over]

    @property
    def _costs(self) -> Costs:
        return self._crowded_costs if self._threads and self._threads.crowded else self._quiet_costs

    def submit(self, job: Job) -> None:
        if self._threads and not self.jobs:
            self._threads.resume()
        self._waiting.append(job)

    def release(self, owner: object) -> None:
        """The owner's state stays computed, but is the first to make way."""
        for slot in self._slots:
            if slot.owner is owner:
                slot.owner = None
                self._store(slot, _WORTH_SAVING)

    def held_bytes(self) -> int:
        return sum(self._state.state_size(slot.sequence) for slot in self._slots) if self._cache else 0

    def rest(self) -> None:
        """Called in a pause. A save rewrites the whole state, so it waits until a good part is new."""
        for slot in self._slots:
            self._store(slot, max(16 * _WORTH_SAVING, len(slot.computed) // 8))

    def tidy(self) -> bool:
        """Does a moment of idle work. False when there is none."""
        return bool(self._cache and self._cache.tidy())

    def close(self) -> None:
        for slot in self._slots:
            self._store(slot, _WORTH_SAVING)
        while self.tidy():
            pass

    def step(self) -> None:
        """Compute one batch, and let every job that has caught up choose its next tokens."""
        for slot in self._slots:
            if slot.job and slot.job.over:
                slot.job, slot.pending = None, []
        self._waiting = [job for job in self._waiting if not job.over and not self._admit(job)]
        for slot in self._slots:
            if slot.job and slot.pending and is_stand_in(slot.pending[0]):
                self._look(slot, slot.job)
        if spans := self._plan():
            self._run(spans)

    def _admit(self, job: Job) -> bool:
        idle = [slot for slot in self._slots if slot.job is None]
        if not idle or self._awaits_sibling(job):
            return False
        target = min(idle, key=lambda s: (s.owner is not job.owner, s.owner is not None, s.last_used))
        if target.owner not in (None, job.owner):
            self._store(target, _WORTH_SAVING)
        cached = self._reuse(target, job.prompt)
        self._admissions += 1
        target.computed, target.pending = list(job.prompt[:cached]), list(job.prompt[cached:])
        target.job, target.owner, target.last_used = job, job.owner, self._admissions
        target.transient = job.transient
        target.landmarks = {
            length: worth
            for length, worth in job.landmarks.items()
            if self._state.forgets or (self._cache and worth is Worth.OPENING)
        }
        self._snapshots.keep_within([slot.computed for slot in self._slots])
        self._snapshots.reappraise(job.prompt, job.landmarks)
        self._keep_landmark(target)
        job.admitted(cached)
        return True

    def _reuse(self, target: _Slot, prompt: Sequence[int]) -> int:
        """Gives the target the longest prefix of the prompt that can be had, and returns its length."""
        offers = [(slot, *self._offer(slot, prompt)) for slot in self._slots]
        source, length, snapshot = max(offers, key=lambda offer: (offer[1], offer[0] is target))
        if self._cache:
            read = partial(self._state.read, target.sequence)
            loaded = self._cache.load(prompt, length + _WORTH_SAVING, read, whole=self._state.forgets)
            if loaded is not None:
                return self._state.truncate(target.sequence, loaded)
        if source is not target:
            self._state.copy(source.sequence, target.sequence)
        if snapshot and not self._state.restore(target.sequence, snapshot.state):
            length = 0
        length = self._state.truncate(target.sequence, length)
        shares = source is not target and length and not snapshot and self._state.forgets
        if shares and not self._state.unshare(target.sequence):
            return self._state.truncate(target.sequence, 0)
        return length

    def _offer(self, slot: _Slot, prompt: Sequence[int]) -> tuple[int, Snapshot | None]:
        shared = reusable(slot.computed, prompt)
        if self._state.can_rewind(slot.sequence, shared):
            return shared, None
        snapshot = self._snapshots.nearest(prompt[:shared])
        return len(snapshot.tokens) if snapshot else 0, snapshot

    def _store(self, slot: _Slot, least_new: int, *, opening: bool = False) -> None:
        if slot.transient and not opening:
            return
        if self._cache and len(slot.computed) - self._cache.held(slot.computed) >= least_new:
            write = partial(self._state.write, slot.sequence, slot.computed)
            self._cache.save(slot.computed, self._state.state_size(slot.sequence), write, opening=opening)

    def _keep_landmark(self, slot: _Slot) -> None:
        worth = slot.landmarks.get(len(slot.computed)) if slot.computed else None
        if worth is Worth.OPENING:
            self._store(slot, 1, opening=True)
        if worth is not None and self._state.forgets:
            size = self._state.snapshot_size(slot.sequence)
            self._snapshots.take(slot.computed, worth, size, lambda: self._state.save(slot.sequence))

    def _awaits_sibling(self, job: Job) -> bool:
        """Waiting for a shared prefix is cheaper than computing it twice."""
        for slot in self._slots:
            if slot.job and (shared := reusable(slot.job.prompt, job.prompt)) > len(slot.computed):
                if self._state.forgets:
                    slot.landmarks.setdefault(shared, Worth.NOTE)
                return True
        return False

    def _look(self, slot: _Slot, job: Job) -> None:
        """Computes the next tile of a picture, which shares no batch with text."""
        if self._threads:
            self._state.use_threads(self._threads.count(self._batch))
        try:
            count = self._state.decode_tile(
                slot.sequence, len(slot.computed), slot.pending, self._room([slot])
            )
        except Exception as error:
            self._fail([slot], error)
            return
        slot.computed += slot.pending[:count]
        del slot.pending[:count]
        self._keep_landmark(slot)
        job.computed(len(slot.computed))

    def _fail(self, slots: Sequence[_Slot], error: Exception) -> None:
        if isinstance(error, MemoryError):
            # No context is left to clean up, so the engine ends.
            raise error
        for slot in slots:
            self._state.truncate(slot.sequence, 0)
            job, slot.job, slot.computed, slot.pending = slot.job, None, [], []
            if job:
                job.fail(error)

    def _room(self, slots: Sequence[_Slot]) -> int:
        if not (self._most_pairs and slots):
            return self._batch
        depth = max(len(slot.computed) for slot in slots) + self._batch
        return min(self._batch, max(self._most_pairs // depth, len(slots)))

    def _plan(self) -> list[Span]:
        """Shortest first, each within an even share, so that a long prompt starves nobody."""
        at_text = (slot for slot in self._slots if slot.job and text_length(slot.pending[:1]))
        running = sorted(at_text, key=lambda slot: len(slot.pending))
        spans, room = [], self._room(running)
        for index, slot in enumerate(running):
            ahead = [length - len(slot.computed) for length in slot.landmarks if length > len(slot.computed)]
            tokens = slot.pending[: min([room // (len(running) - index), *ahead])]
            del tokens[text_length(tokens) :]
            room -= len(tokens)
            spans.append(
                Span(slot.sequence, len(slot.computed), tokens, len(tokens) == len(slot.pending), ())
            )
        # A state that forgets has copies to go back to for one sequence's draft alone.
        if (
            spans
            and all(span.wants_logits for span in spans)
            and (len(spans) == 1 or not self._state.forgets)
        ):
            drafts = self._drafts(running, room)
            spans = [replace(span, draft=draft) for span, draft in zip(spans, drafts, strict=True)]
        return sorted(spans, key=lambda span: span.sequence)

    def _drafts(self, slots: Sequence[_Slot], room: int) -> list[Sequence[int]]:
        pending = sum(len(slot.pending) for slot in slots)
        most = min(room, self._state.longest_draft(pending)) // len(slots)
        drafts = [slot.job.draft(most) if slot.job and most else Draft() for slot in slots]
        lengths = (
            self._costs.best_lengths(pending, [draft.chances for draft in drafts])
            if most
            else [0] * len(slots)
        )
        # The layer needs the hidden state before its token, which only the first pending one has.
        if self._mtp and pending == 1 and (slot := slots[0]).job:
            most, rival = max(min(most, slot.job.room), 0), drafts[0].chances[: lengths[0]]
            if guessed := self._mtp.draft(slot.sequence, slot.pending[0], most, self._costs, rival):
                return [guessed]
        return [draft.tokens[:length] for draft, length in zip(drafts, lengths, strict=True)]

    def _run(self, spans: list[Span]) -> None:
        batch = [(span, slot, slot.job) for span in spans if (slot := self._slots[span.sequence]).job]
        size = sum(len(span.tokens) + len(span.draft) for span in spans)
        if self._threads:
            self._state.use_threads(self._threads.count(size))
        started = time.perf_counter()
        try:
            logits = self._state.decode(spans)
        except Exception as error:
            self._fail([slot for _, slot, _ in batch], error)
            return
        seconds = time.perf_counter() - started
        if any(span.draft for span in spans) or all(len(span.tokens) == 1 for span in spans):
            self._costs.record(size, seconds)
        if self._threads:
            self._threads.record(size, seconds)
        for span, slot, job in batch:
            slot.computed += span.tokens
            del slot.pending[: len(span.tokens)]
            if not span.draft:
                self._keep_landmark(slot)
            job.computed(len(slot.computed))
            if span.wants_logits:
                self._advance(slot, job, span.draft, logits[span.sequence])

    def _advance(self, slot: _Slot, job: Job, draft: Sequence[int], logits: Sequence[Logits]) -> None:
        """While the job chooses what was drafted, the logits that it needs next are already there."""
        right = 0
        while not slot.pending and not job.over:
            chosen = job.advance(logits[right])
            agreed = common_length(chosen, draft[right:])
            slot.computed += chosen[:agreed]
            slot.pending = list(chosen[agreed:])
            right += agreed
        if self._mtp:
            self._mtp.accepted(right)
        if right < len(draft) and not self._state.truncate(slot.sequence, len(slot.computed)):
            slot.computed, slot.pending = [], slot.computed + slot.pending
