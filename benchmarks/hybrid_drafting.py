"""What a batch of each size costs on a hybrid mixture of experts, and so the most that drafting can gain.

Usage: python benchmarks/hybrid_drafting.py MODEL.gguf. A model with random weights copies nothing, so this
times the batches that a right draft would take, with and without the state kept for taking one back.
"""

import random
import statistics
import sys
import time
from pathlib import Path

from inference.attention import choose_attention
from inference.cores import usable_cores
from inference.llama import Weights
from inference.llama_context import Context, Span

DEPTH, BATCH, DRAFT = 1024, 64, 7


def costs(weights, draft):
    shape = {"window": 2048, "sequences": 1, "batch": BATCH}
    attention, _ = choose_attention(weights, **shape)
    context = Context(weights, **shape, threads=usable_cores(), draft=draft, attention=attention)
    chance, position = random.Random(0), 0

    def decode(size, drafted):
        nonlocal position
        tokens = [chance.randrange(weights.token_count) for _ in range(size + drafted)]
        started = time.perf_counter()
        context.decode([Span(0, position, tokens[:size], True, tokens[size:])])
        position += len(tokens)
        return time.perf_counter() - started

    while position < DEPTH:
        decode(BATCH, 0)
    lengths = [length for length in (0, 1, 3, 7) if length <= draft]
    rounds = [[decode(1, length) for length in lengths] for _ in range(9)]
    context.free()
    return dict(zip(lengths, map(statistics.median, zip(*rounds, strict=True)), strict=True))


if __name__ == "__main__":
    weights = Weights(Path(sys.argv[1]), 0, lambda: True)
    plain = costs(weights, 0)[0]
    print(f"drafting off: {plain * 1000:.0f} ms a token")
    for length, seconds in costs(weights, DRAFT).items():
        print(f"{length} drafted: {seconds * 1000:.0f} ms, at best {plain * (length + 1) / seconds:.2f}x")
