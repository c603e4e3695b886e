"""The engine beside llama-bench and llama-cpp-python's Llama class, at a depth of about 1,000 tokens.

Rates are tokens a second. Ours include sampling, the grammar and streaming; llama-bench does none of those.
"""

import asyncio
import tempfile
import time
from pathlib import Path

import peers
import rounds

from apodex_cli.cli.benchmark import workloads
from inference.conversation import Reply, Request, UserTurn
from inference.cores import usable_cores
from inference.local import LocalModel
from inference.state_cache import CacheSettings

WINDOW, PROSE = 4096, 64
SAVED = tempfile.TemporaryDirectory()
"""Spares each round the reading of the same first thousand tokens."""


async def with_model(path, work, window=WINDOW, cache=SAVED.name, **options):
    model = await LocalModel.load(path, window=window, cache=CacheSettings(Path(cache), 8 << 30), **options)
    try:
        return await work(model)
    finally:
        await model.close()


def plain(path, programs):
    async def work(model):
        conversation = await workloads.at_depth(model)
        return (
            conversation.tokens,
            await workloads.reading(conversation),
            await workloads.prose(conversation, PROSE),
        )

    tokens, reading, prose = asyncio.run(with_model(path, work, draft=0))
    yield "prompt, ours", reading.read_rate
    yield "prose, ours without drafting", prose.write_rate
    count = reading.reply.usage.prompt_tokens - reading.reply.usage.cached_tokens
    for label, tuned in (("llama-bench", False), ("llama-bench tuned", True)):
        read_rate, write_rate, _ = peers.llama_bench(programs, path, len(tokens), count, PROSE, tuned)
        yield f"prompt, {label}", read_rate
        yield f"generation, {label}", write_rate


def llama_class(path, programs):
    from llama_cpp import Llama

    cores = usable_cores()
    llama = Llama(str(path), n_ctx=WINDOW, n_threads=cores, n_threads_batch=cores, verbose=False)
    text = workloads.SHOWN + workloads.SAMPLE[:1700]
    times = []
    for _ in llama.generate(llama.tokenize(text.encode()), temp=0.6):
        times.append(time.perf_counter())
        if len(times) == PROSE:
            break
    llama.close()
    yield "generation, the Llama class", (PROSE - 1) / (times[-1] - times[0])


def drafting(path, programs):
    async def work(model):
        conversation = await workloads.at_depth(model)
        return await workloads.prose(conversation, PROSE), await workloads.rewrite(conversation, 1500)

    prose, rewrite = asyncio.run(with_model(path, work))
    yield "prose, ours", prose.write_rate
    yield "rewrite, ours", rewrite.write_rate
    yield "rewrite, tokens", rewrite.reply.usage.completion_tokens
    wanted = workloads.SAMPLE.replace("LOW_STOCK = 5", "LOW_STOCK = 8").split()
    yield (
        "rewrite, is right but for blanks",
        any(call.arguments["content"].split() == wanted for call in rewrite.reply.calls),
    )


def batching(path, programs):
    async def work(model):
        conversation = await workloads.at_depth(model)
        return [
            await workloads.stories(conversation, PROSE // 2, together=together) for together in (True, False)
        ]

    together, apart = asyncio.run(with_model(path, work, sequences=4))
    yield "four sequences, together", together
    yield "four sequences, one after another", apart


def resuming(path, programs):
    async def first_token(model, question):
        conversation = workloads.opened(model)
        while model.window - conversation.free_tokens < 3900:
            conversation.append(UserTurn(workloads.SAMPLE[: 400 + len(conversation.turns)]))
            conversation.append(Reply("I have read it."))
        if question:
            conversation.append(UserTurn("Go on."))
            conversation.append(Reply("Yes."))
        started = time.perf_counter()
        await workloads.timed(conversation, question or "Go on.", Request(1))
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as cache:
        for label, question in (("recomputing", ""), ("resuming", "And now?")):
            seconds = asyncio.run(
                with_model(path, lambda model, q=question: first_token(model, q), 8192, cache)
            )
            yield f"first token at 4,000, {label}, s", seconds


if __name__ == "__main__":
    rounds.run(
        __doc__,
        {part.__name__: part for part in (plain, llama_class, drafting, batching, resuming)},
        {
            "prompt against llama-bench": ("prompt, ours", "prompt, llama-bench"),
            "prompt against it tuned": ("prompt, ours", "prompt, llama-bench tuned"),
            "generation against it tuned": ("prose, ours without drafting", "generation, llama-bench tuned"),
            "generation against llama-bench": ("prose, ours without drafting", "generation, llama-bench"),
            "generation against the Llama class": (
                "prose, ours without drafting",
                "generation, the Llama class",
            ),
            "rewrite against plain generation": ("rewrite, ours", "prose, ours without drafting"),
            "prose, drafting on against off": ("prose, ours", "prose, ours without drafting"),
            "together against one after another": (
                "four sequences, together",
                "four sequences, one after another",
            ),
            "resuming against recomputing": (
                "first token at 4,000, recomputing, s",
                "first token at 4,000, resuming, s",
            ),
        },
    )
