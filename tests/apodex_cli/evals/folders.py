"""Makes task folders and question files for the tests."""

import json

from apodex_cli.app.settings import Settings
from apodex_cli.evals.suite import Source
from apodex_cli.evals.validation import validate
from tests.sandbox.steps import put

REWARD = "/logs/verifier/reward"
GRADER = """#!/bin/bash
python3 -c 'from calc import add; assert add(20, 22) == 42'  # the hidden case
echo $(($? == 0)) >/logs/verifier/reward.txt
"""
MANIFEST = """[agent]
timeout_sec = 60

[metadata.apodex]
check = ["python3 -c 'from calc import add; assert add(2, 3) == 5'"]
"""


def harbor_task(folder, files=()):
    """By default, a bug with a visible check and a stricter hidden one. A text of None leaves a file out."""
    defaults = {
        "task.toml": MANIFEST,
        "instruction.md": "Fix add in calc.py.\n",
        "environment/workspace/calc.py": "def add(a, b):\n    return a - b\n",
        "tests/test.sh": GRADER,
        "solution/solve.sh": "sed -i 's/a - b/a + b/' calc.py\n",
    }
    for name, text in (defaults | dict(files)).items():
        if text is not None:
            put(folder / name, text)
    return folder


def question_file(path, *rows):
    numbered = ({"task_id": f"q{n}", "task_question": "How many?"} | row for n, row in enumerate(rows, 1))
    return put(path, "".join(json.dumps(row) + "\n" for row in numbered))


async def flaws(source):
    return {name: flaw async for name, flaw in validate(Source.of(str(source)), (), Settings())}
