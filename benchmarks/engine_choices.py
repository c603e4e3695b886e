"""What threads, attention and the type of the weights do to the cost of a batch.

Usage: python benchmarks/engine_choices.py MODEL.gguf, in Q4_0. retyping.py makes the other types.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from retyping import retyped

from inference.attention import Attention, choose_attention
from inference.cores import usable_cores
from inference.llama import Weights
from inference.llama_context import Context, Span

BATCH, WINDOW = 64, 2048


def show(label, weights, *, threads=None, attention=None, depth=0):
    shape = {"window": WINDOW, "sequences": 1, "batch": BATCH}
    attention = attention or choose_attention(weights, **shape)[0]
    context = Context(weights, **shape, threads=threads or usable_cores(), draft=0, attention=attention)

    def milliseconds(size, position):
        context.truncate(0, position)
        started = time.perf_counter()
        context.decode([Span(0, position, range(1000, 1000 + size), True)])
        return 1000 * (time.perf_counter() - started)

    for position in range(0, depth, BATCH):
        milliseconds(BATCH, position)
    rounds = [[milliseconds(size, depth) for size in (1, 1, 16, BATCH)][1:] for _ in range(3)]
    print(
        f"{label:32}", *(f"{statistics.median(each):6.0f}" for each in zip(*rounds, strict=True)), flush=True
    )
    context.free()


if __name__ == "__main__":
    model = Path(sys.argv[1])
    print(f"ms for 1, 16 and {BATCH} tokens")
    weights = Weights(model, 0, lambda: True)
    show("our choices", weights)
    for threads in (usable_cores() // 2 or 1, usable_cores() * 2):
        show(f"{threads} threads", weights, threads=threads)
    show("our choices, at a depth of 1,024", weights, depth=1024)
    show("flash attention, at that depth", weights, attention=Attention.DEFAULT, depth=1024)
    weights.free()
    for kind in ("Q4_K", "IQ4_NL", "Q4_1", "NVFP4", "Q8_0"):
        with tempfile.TemporaryDirectory() as folder:
            weights = Weights(retyped(model, Path(folder, "copy.gguf"), kind), 0, lambda: True)
        show(kind, weights)
        weights.free()
