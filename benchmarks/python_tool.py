#!/usr/bin/env python
"""The baseline for table_questions.py: the same model and engine, with a plain Python tool and no other help.

Usage: python benchmarks/table_questions.py ... --apodex benchmarks/python_tool.py -- --model MODEL.gguf
The first reply must be a call, since a small model otherwise guesses.
`--python` names a Python that has pandas.
"""

import argparse
import asyncio
import subprocess
import sys
from pathlib import Path

from inference.conversation import Request, RequiredCall, ToolResult, ToolSpec, UserTurn
from inference.local import LocalModel

SYSTEM = "You are a data analyst. Compute the answer with the python tool, then state it in one sentence."
CODE = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
PYTHON = ToolSpec("python", "Run a Python script, with pandas. You see only what it prints.", CODE)


def run(python, code, folder):
    jail = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all", "--chdir", folder]
    done = subprocess.run([*jail, "timeout", "20", python, "-c", code], capture_output=True, text=True)
    return (done.stdout + done.stderr)[-1500:] or "It printed nothing."


async def answer(model, python, table, question, seconds):
    conversation = model.start(SYSTEM, [PYTHON], thinking=False)
    head = "\n".join(table.read_text(errors="replace").splitlines()[:4])
    conversation.append(UserTurn(f"The file {table.name} begins:\n{head}\n\n{question}"))
    request = Request(600, RequiredCall(), seed=0)
    async with asyncio.timeout(seconds):
        while (reply := await conversation.generate(request, lambda _: None)).calls:
            for call in reply.calls:
                output = run(python, call.arguments["code"], table.parent)
                print(call.arguments["code"], output, sep="\n", file=sys.stderr)
                conversation.append(ToolResult(call.id, call.name, output))
            request = Request(600, seed=0)
    return reply.text


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-p", "--yes", action="store_true")
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--python", default="python3")
    parser.add_argument("--timeout", type=float)
    parser.add_argument("question")
    given = parser.parse_args()
    model = await LocalModel.load(given.model, window=8192)
    try:
        print(await answer(model, given.python, given.input, given.question, given.timeout))
    finally:
        await model.close()


if __name__ == "__main__":
    asyncio.run(main())
