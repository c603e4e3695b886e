"""llama.cpp's context: the computed state of each sequence, and the batches that add to it."""

import ctypes
import os
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from inference.attention import Attention
from inference.conversation import InferenceError, ModelUnusable
from inference.llama import Logits, Weights, api, errors, first_error
from inference.mtp_layer import MtpLayer
from inference.picture_tokens import without_position
from inference.projector import Projector

_PARTIAL = api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
_WHOLE = 0
_BFLOAT16 = 30
_FIRST_CAPACITY = 4096


@dataclass(frozen=True)
class Span:
    """Consecutive tokens of one sequence in a batch."""

    sequence: int
    position: int
    """How many tokens come before them."""
    tokens: Sequence[int]
    wants_logits: bool
    draft: Sequence[int] = ()
    """Guessed tokens to compute after the others, each with its logits."""


def saved_tokens(path: Path) -> list[int]:
    """From the header that `Context.write` gives a file: magic, version, count, tokens. Empty if unsound."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        _, _, count = np.fromfile(file, np.uint32, 3)
        if 4 * int(count) < min(path.stat().st_size, 1 << 24):
            return list(map(int, np.fromfile(file, np.int32, int(count))))
    return []


def _view(state: bytearray) -> Any:
    return (ctypes.c_uint8 * len(state)).from_buffer(state)


class Context:
    """The computed state of every sequence. Only the engine thread may use it."""

    def __init__(
        self,
        weights: Weights,
        *,
        window: int,
        sequences: int,
        threads: int,
        batch: int,
        draft: int,
        attention: Attention = Attention.DEFAULT,
        on_node: Any = None,
        projector: Projector | None = None,
    ) -> None:
        """To take back `draft` tokens, a recurrent model keeps as many copies of its state."""
        params = api.llama_context_default_params()
        params.n_seq_max = sequences
        params.n_outputs_max = min(sequences + draft, batch)
        params.n_rs_seq = draft if weights.recurrent else 0
        params.n_batch = params.n_ubatch = batch
        params.n_threads = params.n_threads_batch = threads
        # In one shared buffer a fork refers to its parent's state and copies nothing.
        params.kv_unified = True
        params.swa_full = False
        if attention is not Attention.DEFAULT:
            params.flash_attn_type = api.LLAMA_FLASH_ATTN_TYPE_DISABLED
        if attention is Attention.PLAIN_BFLOAT:
            params.type_k = params.type_v = _BFLOAT16
        if on_node:
            params.cb_eval = on_node
        self._weights, self._params, self._window = weights, params, window
        self._open(min(window, _FIRST_CAPACITY if sequences == 1 else _FIRST_CAPACITY // 2))
        self._batch = api.llama_batch_init(batch, 0, 1)
        self._token_count = weights.token_count
        self._recurrent, self._sliding_window = weights.recurrent, weights.sliding_window
        self.forgets = weights.recurrent or weights.sliding_window > 0
        self._rollback: int = api.llama_n_rs_seq(self._context)
        self._draft = draft
        self._projector = projector
        # For each sequence, the indices of the tokens that take no position.
        self._unplaced: list[list[int]] = [[] for _ in range(sequences)]
        try:
            self.mtp = MtpLayer(weights, sequences, threads) if weights.has_mtp else None
        except ModelUnusable:
            # The model is whole without it.
            self.mtp = None

    def _open(self, capacity: int) -> None:
        self._params.n_ctx = capacity * self._params.n_seq_max
        errors.clear()
        self._context = api.llama_init_from_model(self._weights.handle, self._params)
        if not self._context:
            raise ModelUnusable(
                f"A window of {capacity} tokens cannot be set up: {first_error()}. Choose a smaller one."
            )
        self._memory = api.llama_get_memory(self._context)
        self._capacity = capacity
        if self._weights.has_mtp:
            api.llama_set_embeddings_nextn(self._context, True, False)

    def _make_room(self, length: int) -> None:
        """llama.cpp writes all of a window's memory as it opens, which takes seconds, so it grows."""
        if length <= self._capacity or self._capacity == self._window:
            return
        # The last step is a long one, because the old state and the new memory exist together.
        doubled = 1 << (length - 1).bit_length()
        self._reopen(doubled if doubled <= self._window // 4 else self._window, self._params.n_batch)

    def _reopen(self, capacity: int, batch: int) -> None:
        states = [self.save(sequence, _WHOLE) for sequence in range(self._params.n_seq_max)]
        api.llama_free(self._context)
        earlier, self._params.n_batch, self._params.n_ubatch = self._params.n_batch, batch, batch
        try:
            self._open(capacity)
        except ModelUnusable:
            self._params.n_batch = self._params.n_ubatch = earlier
            self._open(self._capacity)
            raise
        finally:
            if not self._context or not all(
                self.restore(sequence, state, _WHOLE) for sequence, state in enumerate(states)
            ):
                raise MemoryError("The model's state was lost as its window grew. Start apodex again.")

    def decode(self, spans: Sequence[Span]) -> dict[int, list[Logits]]:
        """By sequence, the logits after a span and each drafted token. They last until the next decode."""
        self._make_room(max(span.position + len(span.tokens) + len(span.draft) for span in spans))
        batch, size, rows = self._batch, 0, {}
        for span in spans:
            start = self._position(span.sequence, span.position)
            for position, token in enumerate((*span.tokens, *span.draft), start):
                batch.token[size] = token
                batch.pos[size] = position
                batch.n_seq_id[size] = 1
                batch.seq_id[size][0] = span.sequence
                batch.logits[size] = False
                size += 1
            if span.wants_logits:
                rows[span.sequence] = range(size - 1 - len(span.draft), size)
                for row in rows[span.sequence]:
                    batch.logits[row] = True
        batch.n_tokens = size
        errors.clear()
        if api.llama_decode(self._context, batch) != 0:
            raise InferenceError(f"The model failed: {first_error()}. Free some memory and try again.")
        # A GPU would otherwise queue up a whole prompt, which could then not be cancelled.
        api.llama_synchronize(self._context)
        if self.mtp:
            self.mtp.follow(self._context, batch)
        return {
            sequence: [
                np.ctypeslib.as_array(api.llama_get_logits_ith(self._context, row), (self._token_count,))
                for row in wanted
            ]
            for sequence, wanted in rows.items()
        }

    def decode_tile(self, sequence: int, start: int, pending: list[int], batch: int) -> int:
        """Computes the tile of a picture that `pending` begins with, and returns its length."""
        if not self._projector:
            raise InferenceError("The model has no vision projector. Choose another model.")
        tile = self._projector.tile_at(pending)
        count = len(tile.tokens)
        self._make_room(start + count)
        if tile.bidirectional:
            batch = count
            if count > self._params.n_batch:
                self._reopen(self._capacity, count)
        self._projector.decode(tile, self._context, sequence, self._position(sequence, start), batch)
        api.llama_synchronize(self._context)
        self._unplaced[sequence] += without_position(tile.tokens, start)
        if self.mtp:
            # The layer reads consecutive tokens, so it begins again after the picture.
            self.mtp.truncate(sequence, 0)
        return count

    def _position(self, sequence: int, length: int) -> int:
        """That of the token after the first `length`. With M-RoPE, each picture leaves it further behind."""
        return length - bisect_left(self._unplaced[sequence], length)

    def use_threads(self, count: int) -> None:
        self._params.n_threads = self._params.n_threads_batch = count
        api.llama_set_n_threads(self._context, count, count)
        if self.mtp:
            self.mtp.use_threads(count)

    def longest_draft(self, pending: int) -> int:
        """A recurrent state goes back only within a span of at most one token more than its copies."""
        return max(self._rollback + 1 - pending, 0) if self._recurrent else self._draft

    def can_rewind(self, sequence: int, length: int) -> bool:
        """llama.cpp reuses the cells that a sliding window has left, and would rewind into the gap."""
        position = self._position(sequence, length)
        if position == 0 or position > api.llama_memory_seq_pos_max(self._memory, sequence):
            return True
        oldest: int = api.llama_memory_seq_pos_min(self._memory, sequence)
        return not self._recurrent and oldest <= max(0, position - self._sliding_window)

    def snapshot_size(self, sequence: int) -> int:
        return int(api.llama_state_seq_get_size_ext(self._context, sequence, _PARTIAL))

    def save(self, sequence: int, part: int = _PARTIAL) -> bytearray:
        state = bytearray(api.llama_state_seq_get_size_ext(self._context, sequence, part))
        api.llama_state_seq_get_data_ext(self._context, _view(state), len(state), sequence, part)
        return state

    def restore(self, sequence: int, state: bytearray, part: int = _PARTIAL) -> bool:
        read = api.llama_state_seq_set_data_ext(self._context, _view(state), len(state), sequence, part)
        return bool(read)

    def truncate(self, sequence: int, length: int) -> int:
        """Keep the first `length` tokens, or none where llama.cpp refuses. Returns how many."""
        if not api.llama_memory_seq_rm(self._memory, sequence, self._position(sequence, length), -1):
            api.llama_memory_seq_rm(self._memory, sequence, -1, -1)
            length = 0
        del self._unplaced[sequence][bisect_left(self._unplaced[sequence], length) :]
        if self.mtp:
            self.mtp.truncate(sequence, self._position(sequence, length))
        return length

    def copy(self, source: int, target: int) -> None:
        api.llama_memory_seq_rm(self._memory, target, -1, -1)
        # llama.cpp takes a draft back lazily, and a copy would get the state from before that.
        state = self.save(source) if self._rollback else None
        api.llama_memory_seq_cp(self._memory, source, target, -1, -1)
        if state:
            self.restore(target, state)
        self._unplaced[target] = list(self._unplaced[source])
        if self.mtp:
            self.mtp.copy(source, target)

    def unshare(self, sequence: int) -> bool:
        """Gives a copy its own sliding window. llama.cpp never reuses a shared cell, and would run out."""
        return not self._sliding_window or self.restore(sequence, self.save(sequence))

    def state_size(self, sequence: int) -> int:
        return int(api.llama_state_seq_get_size(self._context, sequence))

    def write(self, sequence: int, tokens: Sequence[int], path: Path) -> bool:
        ids = (api.llama_token * len(tokens))(*tokens)
        written = api.llama_state_seq_save_file(self._context, os.fsencode(path), sequence, ids, len(ids))
        return bool(written == path.stat().st_size)

    def read(self, sequence: int, path: Path, length: int) -> bool:
        """After a failure the sequence may hold anything."""
        self.truncate(sequence, 0)
        try:
            self._make_room(length + 1)
        except ModelUnusable:
            return False
        ids, count = (api.llama_token * length)(), ctypes.c_size_t()
        read = api.llama_state_seq_load_file(
            self._context, os.fsencode(path), sequence, ids, length, ctypes.byref(count)
        )
        self._unplaced[sequence] = without_position(ids[: count.value])
        return bool(read)

    def free(self) -> None:
        if self.mtp:
            self.mtp.free()
        api.llama_batch_free(self._batch)
        api.llama_free(self._context)
