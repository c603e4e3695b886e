"""Puts questions about tables to apodex, and grades its answers against a data set's labels.

Usage: python benchmarks/table_questions.py dabench DATA --level easy --count 30 --out DIR -- --model NAME

DATA is examples/DA-Agent/data of InfiAgent (even ids only), or a checkout of WikiTableQuestions (its training
split only). Flags after `--` go to apodex. An answer is right if it exits with 0 and has
every labelled value above its query, to the label's decimals.
"""

import argparse
import csv
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def dabench(data, level):
    """Each question comes with its constraints, and without the answer's format."""
    labels = {
        each["id"]: each["common_answers"] for each in map(json.loads, (data / "da-dev-labels.jsonl").open())
    }
    for each in map(json.loads, (data / "da-dev-questions.jsonl").open()):
        if each["level"] == level and each["id"] % 2 == 0:
            table = (data / "da-dev-tables" / each["file_name"]).read_bytes()
            values = [value for _, value in labels[each["id"]]]
            yield each["id"], f"{each['question']}\n{each['constraints']}", each["file_name"], table, values


def wikitables(data, level):
    rows = [line.split("\t") for line in (data / "data/training.tsv").read_text().splitlines()[1:]]
    for name, question, path, answer in random.Random(0).sample(rows, 100):
        with (data / path).open(newline="") as file, tempfile.TemporaryFile("w+", newline="") as clean:
            # The set escapes its quotation marks with a backslash, as no spreadsheet does.
            csv.writer(clean).writerows(csv.reader(file, doublequote=False, escapechar="\\"))
            clean.seek(0)
            yield name, question, "table.csv", clean.read().encode(), answer.split("|")


def has(answer, value):
    """A long table holds any value, and so counts for none."""
    lines = answer.partition("```")[0].strip().lower().splitlines()
    cells = [line.partition(": ")[2] or line for line in lines if len(lines) <= 12]
    text, value = re.sub(r"(?<=\d),(?=\d{3})", "", "\n".join(cells)), value.lower().strip()
    if not NUMBER.fullmatch(number := value.replace(",", "").rstrip("%")):
        return bool(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text))
    slack = 0.5 * 10 ** -len(number.partition(".")[2]) if "." in number else 1e-9
    return any(abs(float(each) - float(number)) <= slack * 1.001 for each in NUMBER.findall(text))


def attempt(command, question, name, table):
    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder, "project")).mkdir()
        (file := Path(folder, name)).write_bytes(table)
        started = time.monotonic()
        line = [*command, "--input", file, "--", question]
        done = subprocess.run(line, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    seconds = time.monotonic() - started
    return {"answer": done.stdout, "log": done.stderr, "exit_code": done.returncode, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=("dabench", "wikitables"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--level", default="easy")
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--apodex", default="apodex")
    parser.add_argument("--out", type=Path, required=True, help="questions with a result here are not rerun")
    split = [*sys.argv, "--"].index("--")
    arguments = parser.parse_args(sys.argv[1:split])
    command = [os.path.abspath(shutil.which(arguments.apodex)), "-p", "--yes", *sys.argv[split + 1 :]]
    questions = list(
        {"dabench": dabench, "wikitables": wikitables}[arguments.set](arguments.data, arguments.level)
    )
    arguments.out.mkdir(parents=True, exist_ok=True)
    outcomes = []
    for key, question, name, table, values in questions[arguments.skip :][: arguments.count]:
        if not (saved := arguments.out / f"{key}.json").exists():
            saved.write_text(
                json.dumps(attempt(command, question, name, table) | {"question": question, "labels": values})
            )
        result = json.loads(saved.read_text())
        fits, code = all(has(result["answer"], value) for value in values), result["exit_code"]
        outcomes.append((fits and not code, not fits and not code, result["seconds"]))
        print(f"{key!s:9} {'right' if fits else 'wrong'} exit {code} {result['seconds']:5.1f} s", flush=True)
    right, misleading, seconds = zip(*outcomes, strict=True)
    print(
        f"{sum(right)} of {len(right)} right, {sum(misleading)} wrong with exit 0,",
        f"median {statistics.median(seconds):.0f} s",
    )


if __name__ == "__main__":
    main()
