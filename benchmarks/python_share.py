"""The milliseconds a token that are spent outside llama.cpp, with the prompt's view drawing each one.

Usage: python benchmarks/python_share.py MODEL.gguf. Random weights are the hard case: their distribution
is flat, so the grammar refuses most first choices and its mask has to be computed.
"""

import asyncio
import io
import sys
import time
from collections import Counter
from functools import wraps
from pathlib import Path

from rich.console import Console

from apodex_cli.cli.benchmark import workloads
from apodex_cli.frontends.repl.view import View
from inference.constraint import Constraint
from inference.conversation import Request, RequiredCall, UserTurn
from inference.drafting import Drafter
from inference.llama_context import Context
from inference.local import LocalModel
from inference.sampling import Sampler

TOKENS = 128
spent = Counter()


def clock(owner, name, label):
    method = getattr(owner, name)

    @wraps(method)
    def timed(*arguments):
        started = time.perf_counter()
        try:
            return method(*arguments)
        finally:
            spent[label] += time.perf_counter() - started

    setattr(owner, name, timed)


async def main(path):
    model = await LocalModel.load(path, window=4096)
    view = View(Console(file=io.StringIO(), force_terminal=True))
    conversation = workloads.opened(model)
    await workloads.timed(conversation, "Hello.", Request(1))
    for kind, form in (("prose", None), ("a call", RequiredCall(0))):
        conversation.append(UserTurn(workloads.STORY.format("a file")))
        spent.clear()
        started = time.perf_counter()
        reply = await conversation.generate(Request(TOKENS, form, seed=1), view)
        spent["all else"] = time.perf_counter() - started - spent["llama.cpp"] - spent["sampling and masks"]
        count = reply.usage.completion_tokens
        print(f"{kind}, {count} tokens:", ", ".join(f"{k} {1000 * v / count:.2f}" for k, v in spent.items()))
    await model.close()


if __name__ == "__main__":
    clock(Context, "decode", "llama.cpp")
    clock(Sampler, "pick", "sampling and masks")
    clock(Constraint, "mask", "(masks)")
    clock(Drafter, "draft", "(drafting)")
    clock(View, "__call__", "rendering, on its own thread")
    asyncio.run(main(Path(sys.argv[1])))
