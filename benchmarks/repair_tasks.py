"""Turns rows of HumanEvalFix into Harbor task folders, which `apodex eval` and peer_agents.py both run."""

import argparse
import json
from pathlib import Path

CHECK = "python3 test_solution.py"
INSTRUCTION = "The tests in test_solution.py fail. Fix the bug in solution.py."
CONFIG = f"""\
[agent]
timeout_sec = 150

[verifier]
timeout_sec = 30

[metadata.apodex]
check = ["{CHECK}"]
"""
# The original test, whatever has become of the workspace's copy.
GRADER = f"""\
#!/bin/bash
folder=$(mktemp -d)
cp solution.py /tests/test_solution.py "$folder" && cd "$folder" && timeout 20 {CHECK}
echo $(($? == 0)) >/logs/verifier/reward.txt
"""


def files(row):
    test = f"from solution import *\n{row['test']}\n"
    return {
        "task.toml": CONFIG,
        "instruction.md": INSTRUCTION,
        "environment/workspace/solution.py": row["prompt"] + row["buggy_solution"],
        "environment/workspace/test_solution.py": test,
        "tests/test_solution.py": test,
        "tests/test.sh": GRADER,
        "solution/solution.py": row["prompt"] + row["canonical_solution"],
        "solution/solve.sh": "#!/bin/bash\ncp /solution/solution.py .\n",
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
