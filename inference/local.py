"""A GGUF model that runs inside this process."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date
from pathlib import Path

from inference.attention import Attention, choose_attention, most_pairs
from inference.batch_size import LARGEST_BATCH, choose_batch
from inference.constraint import Grammars
from inference.conversation import REPLY_TOKENS, ModelUnusable, ToolSpec
from inference.cores import FreeCores, usable_cores
from inference.costs import LONGEST_DRAFT
from inference.engine import Engine
from inference.framing import Framing
from inference.llama import VERSION, Weights
from inference.llama_context import Context
from inference.local_conversation import LocalConversation
from inference.model_cards import card_for
from inference.paging import Paging, within_budget
from inference.prefetch import prefetcher
from inference.projector import NO_PROJECTOR, Absent, Projector
from inference.scheduler import Scheduler
from inference.state_cache import CacheSettings, StateCache
from inference.template import ChatTemplate
from inference.threads import Threads
from inference.vocabulary import Vocabulary
from inference.weight_files import real_path
from inference.writer import Language

DEFAULT_WINDOW = 16384
DEFAULT_SNAPSHOT_BYTES = 512 << 20

_RECURRENT_DRAFT = 7


class LocalModel:
    def __init__(
        self, name: str, engine: Engine[tuple[Language, int]], language: Language, window: int
    ) -> None:
        self.name = name
        self.window = window
        thinking = language.card.thinking_tokens if language.framing.thinks_by_default else 0
        # Thinking takes at most half of a reply by default.
        self.reply_tokens = min(thinking + max(thinking, REPLY_TOKENS), window)
        self.parameters = language.parameters
        self.thinks = language.framing.thinks_by_default
        self._engine = engine
        self._language = language

    @property
    def why_blind(self) -> str | None:
        return self._language.projector.fault

    @classmethod
    async def load(
        cls,
        path: Path,
        *,
        name: str | None = None,
        projector: Path | Absent = NO_PROJECTOR,
        window: int | None = None,
        threads: int | None = None,
        gpu_layers: int = -1,
        cpu_tensors: str | None = None,
        paging: Paging | None = None,
        sequences: int = 1,
        snapshot_bytes: int = DEFAULT_SNAPSHOT_BYTES,
        draft: int | None = None,
        mtp: bool = False,
        cache: CacheSettings | None = None,
        weight_cache: Path | None = None,
    ) -> "LocalModel":
        """`sequences` conversations keep their state at once, each with memory for a whole window.

        Any further ones take turns, and compute again what they do not share. A model that cannot
        rewind keeps up to `snapshot_bytes` of saved states to go back to. `draft` is the most tokens
        that are computed ahead on a guess; each costs a recurrent model one more copy of its state.
        `mtp` loads the model's MTP layer to draft from, and is for a file whose footprint shows one.
        """
        called = name or path.stem
        for setting, value in (("window", window), ("threads", threads), ("sequences", sequences)):
            if value is not None and value < 1:
                raise ModelUnusable(f"The model cannot run with {setting} = {value}. Set it to 1 or more.")

        def load(
            resources: ExitStack, keep_going: Callable[[], bool]
        ) -> tuple[Scheduler, tuple[Language, int]]:
            if paging:
                resources.enter_context(within_budget(paging))
            weights = Weights(
                path,
                gpu_layers,
                keep_going,
                cpu_tensors=cpu_tensors,
                mapped=bool(paging),
                cache_folder=weight_cache,
                mtp=mtp and draft != 0,
            )
            resources.callback(weights.free)
            cores = threads or usable_cores()
            encoder = Projector(projector, weights, cores)
            resources.callback(encoder.free)
            # Opening the context keeps one core in llama.cpp for as long as this takes on another.
            learning = resources.enter_context(ThreadPoolExecutor(1)).submit(
                _learn_language, path, called, weights, encoder
            )
            size = min(window or DEFAULT_WINDOW, weights.trained_window)
            batch = choose_batch(weights, cores)
            attention, batch = choose_attention(weights, window=size, sequences=sequences, batch=batch)
            if paging:
                # A batch of any size but the smallest reads most of the experts from disk.
                attention, batch = Attention.DEFAULT, LARGEST_BATCH
            batch = max(min(batch, size), sequences)
            ahead = (_RECURRENT_DRAFT if weights.recurrent else LONGEST_DRAFT) if draft is None else draft
            ahead = max(
                min(ahead, LONGEST_DRAFT, (batch // sequences if weights.recurrent else batch) - 2), 0
            )
            context = Context(
                weights,
                window=size,
                sequences=sequences,
                threads=cores,
                batch=batch,
                draft=ahead,
                attention=attention,
                on_node=paging and prefetcher(paging),
                projector=encoder,
            )
            saved = StateCache(cache, _state_key(path, gpu_layers, attention), size) if cache else None
            resources.callback(context.free)
            pairs = None if attention is Attention.DEFAULT else most_pairs(weights)
            adaptive = None if threads else Threads(cores, FreeCores())
            scheduler = Scheduler(context, sequences, batch, snapshot_bytes, saved, pairs, adaptive)
            return scheduler, (learning.result(), size)

        engine = Engine(load)
        return cls(called, engine, *await engine.loaded())

    def count(self, text: str) -> int:
        return len(self._language.vocabulary.encode(text))

    def start(
        self,
        system: str,
        tools: Sequence[ToolSpec],
        *,
        thinking: bool | None = None,
        today: date | None = None,
        transient: bool = False,
    ) -> LocalConversation:
        framing = self._language.framing
        thinks = framing.thinks_by_default if thinking is None else thinking and framing.can_think
        return LocalConversation(
            self._engine, self._language, self.window, system, tools, thinks, today or date.today(), transient
        )

    async def close(self) -> None:
        await self._engine.close()


def _state_key(path: Path, *settings: object) -> str:
    """Everything but the tokens that a saved state depends on."""
    status = path.stat()
    facts = (VERSION, real_path(path), status.st_size, status.st_mtime_ns, settings)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _learn_language(path: Path, name: str, weights: Weights, projector: Projector) -> Language:
    source = weights.metadata("tokenizer.chat_template.tool_use") or weights.metadata(
        "tokenizer.chat_template"
    )
    if not source:
        raise ModelUnusable(f"{path} has no chat template. Choose an instruct or chat model.")
    vocabulary = Vocabulary(weights, projector.tokens)
    framing = Framing(ChatTemplate(source, vocabulary.bos_text, vocabulary.eos_text), vocabulary)
    if not framing.ends:
        raise ModelUnusable(f"{path} has no token that ends a reply. Choose an instruct or chat model.")
    grammars = Grammars(vocabulary, framing.ends, [*framing.banned, *framing.dialect.tokens.values()])
    return Language(
        vocabulary, framing, grammars, card_for(name, weights.metadata), weights.parameters, projector
    )
