"""Turns rows of HumanEvalFix into Harbor task folders, which `apodex eval` and peer_agents.py both run."""

import argparse
import json
from pathlib import Path

CHECK = "python3 test_solution.py"
INSTRUCTION = "The tests in test_solution.{0} fail. Fix the bug in solution.{0}."
# The JavaScript tests use console.assert, which only prints.
JAVASCRIPT_HEAD = """\
const { %s } = require('./solution.js')
console.assert = require('node:assert')
"""
CONFIG = """\
[agent]
timeout_sec = 150

[verifier]
timeout_sec = 30

[metadata.apodex]
check = ["{check}"]
"""
# The original test, whatever has become of the workspace's copy.
GRADER = """\
#!/bin/bash
folder=$(mktemp -d)
cp solution.{0} /tests/test_solution.{0} "$folder" && cd "$folder" && timeout 20 {check}
echo $(($? == 0)) >/logs/verifier/reward.txt
"""


def files(row):
    if row["task_id"].startswith("JavaScript"):
        suffix, check, name = "js", "node test_solution.js", row["entry_point"]
        test, end = f"{JAVASCRIPT_HEAD % name}{row['test']}\n", f"\nmodule.exports = {{ {name} }}\n"
    else:
        suffix, check, test, end = "py", CHECK, f"from solution import *\n{row['test']}\n", ""
    return {
        "task.toml": CONFIG.format(check=check),
        "instruction.md": INSTRUCTION.format(suffix),
        f"environment/workspace/solution.{suffix}": row["prompt"] + row["buggy_solution"] + end,
        f"environment/workspace/test_solution.{suffix}": test,
        f"tests/test_solution.{suffix}": test,
        "tests/test.sh": GRADER.format(suffix, check=check),
        f"solution/solution.{suffix}": row["prompt"] + row["canonical_solution"] + end,
        "solution/solve.sh": f"#!/bin/bash\ncp /solution/solution.{suffix} .\n",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="a JSONL file")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=1, help="the first row to take")
    parser.add_argument("--every", type=int, default=3)
    arguments = parser.parse_args()
    for line in arguments.rows.read_text("utf-8").splitlines()[arguments.first - 1 :: arguments.every]:
        row = json.loads(line)
        for name, text in files(row).items():
            path = arguments.folder / f"fix-{row['task_id'].split('/')[1]:0>3}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
