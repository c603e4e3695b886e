"""Writes six Harbor task folders for comparing modes: documents, code and data, each narrow and wide.

A wide task has three parts that do not depend on each other. A narrow one has a single part of the same kind.
"""

import argparse
import json
import random
import shlex
from dataclasses import dataclass, field
from pathlib import Path

GRADER = """#!/bin/bash
passed=0
for part in /tests/part-*.py; do
    said=$(timeout 10 python3 -B -c "exec(open('$part').read()); print('passed')")
    [[ $said == *passed ]] && passed=$((passed + 1))
done
python3 -IS -c "print($passed / {parts})" >/logs/verifier/reward.txt
"""

INCIDENTS = {
    "harbour": (
        "The harbour depot lost power on Monday after a crane cut a cable.\n"
        "A first estimate put the outage at 30 minutes, but the log shows that it lasted 85 minutes.\n"
        "Repairs cost 4200 euros. The depot has 14 staff.\n",
        85,
        4200,
    ),
    "quarry": (
        "A burst pipe flooded the pump room at the quarry, which has 3 pumps.\n"
        "Work stopped for 140 minutes.\n"
        "The plumber quoted 900 euros, and the final bill came to 1150 euros.\n",
        140,
        1150,
    ),
    "orchard": (
        "The cold store at the orchard holds 600 crates. Its compressor failed at night.\n"
        "It was out of service for 55 minutes.\n"
        "A new relay, fitted the same morning, cost 310 euros.\n",
        55,
        310,
    ),
    "bakery": (
        "An oven at the bakery overheated, and its 2 fuses blew.\n"
        "Staff hoped to restart within 20 minutes, but baking stood still for 95 minutes.\n"
        "The electrician charged 270 euros.\n",
        95,
        270,
    ),
}

# A module's signature and docstring, its wrong and right body, and its visible and hidden cases.
MODULES = {
    "initials": (
        'def initials(name):\n    """The first letter of each word, in capitals."""\n',
        '    return "".join(word[-1] for word in name.split()).upper()\n',
        '    return "".join(word[0] for word in name.split()).upper()\n',
        'initials("red hot stove") == "RHS"',
        'initials("one") == "O" and initials("") == ""',
    ),
    "clamp": (
        'def clamp(value, low, high):\n    """The value, held between low and high."""\n',
        "    return min(low, max(value, high))\n",
        "    return max(low, min(value, high))\n",
        "clamp(5, 1, 9) == 5 and clamp(12, 1, 9) == 9",
        "clamp(-4, 0, 3) == 0 and clamp(2, 0, 3) == 2",
    ),
    "pages": (
        'def pages(items, size):\n    """How many pages the items fill. A part of a page counts."""\n',
        "    return items // size\n",
        "    return -(-items // size)\n",
        "pages(11, 5) == 3 and pages(10, 5) == 2",
        "pages(0, 4) == 0 and pages(1, 4) == 1 and pages(8, 4) == 2",
    ),
    "spread": (
        'def spread(values):\n    """The largest value less the smallest."""\n',
        "    return values[-1] - values[0]\n",
        "    return max(values) - min(values)\n",
        "spread([4, 9, 2]) == 7",
        "spread([3]) == 0 and spread([8, -2, 5]) == 10",
    ),
}

# Each shop's file has its own columns: the header, a row, and what a row is worth.
SHOPS = {
    "north": ("item,quantity,price", "{item},{a},{b}", lambda a, b: a * b),
    "south": ("item,amount,refund", "{item},{c},{a}", lambda a, b: 10 * b - a),
    "west": ("item,cash,card", "{item},{a},{b}", lambda a, b: a + b),
    "kiosk": ("item,quantity,price", "{item},{a},{b}", lambda a, b: a * b),
}


@dataclass
class Task:
    instruction: str
    files: dict = field(default_factory=dict)
    solution: dict = field(default_factory=dict)
    parts: list = field(default_factory=list)
    check: list = field(default_factory=list)
    require: list = field(default_factory=list)

    def wants(self, name, value):
        self.require.append(name)
        self.solution[name] = json.dumps(value)
        same = " and ".join(f"float(found[{key!r}]) == {number}" for key, number in value.items())
        self.parts.append(f"import json\nfound = json.load(open({name!r}))\nassert {same}\n")


def documents(instruction, names):
    task = Task(instruction)
    for name in names:
        text, minutes, euros = INCIDENTS[name]
        task.files[f"{name}.txt"] = text
        task.wants(f"{name}.json", {"minutes": minutes, "euros": euros})
    return task


def code(instruction, names):
    task = Task(instruction)
    for name in names:
        head, wrong, right, visible, hidden = MODULES[name]
        task.files[f"{name}.py"], task.solution[f"{name}.py"] = head + wrong, head + right
        task.files[f"test_{name}.py"] = f"from {name} import {name}\n\nassert {visible}\n"
        task.check.append(f"python3 test_{name}.py")
        task.parts.append(f"from {name} import {name}\nassert {visible} and {hidden}\n")
    return task


def data(instruction, names):
    task = Task(instruction)
    for name in names:
        header, row, worth = SHOPS[name]
        chance = random.Random(name)
        sales = [(chance.randint(1, 9), chance.randint(2, 40)) for _ in range(25)]
        items = (chance.choice(("tea", "jam", "soap", "rice")) for _ in sales)
        rows = [row.format(item=item, a=a, b=b, c=10 * b) for item, (a, b) in zip(items, sales, strict=True)]
        task.files[f"{name}.csv"] = "\n".join([header, *rows, ""])
        task.wants(f"{name}.json", {"total": sum(worth(a, b) for a, b in sales)})
    return task


FIELDS = (
    "with two numbers: `minutes`, how long the stoppage really lasted, and `euros`, what it finally cost."
)
TASKS = {
    "narrow-documents": documents(
        f"bakery.txt describes an incident. Write bakery.json {FIELDS}", ["bakery"]
    ),
    "wide-documents": documents(
        "harbour.txt, quarry.txt and orchard.txt each describe an incident. "
        f"For each, write a JSON file of the same name, such as harbour.json, {FIELDS}",
        ["harbour", "quarry", "orchard"],
    ),
    "narrow-code": code("Fix the bug in spread.py, so that its test passes.", ["spread"]),
    "wide-code": code(
        "initials.py, clamp.py and pages.py each have a bug. Fix them, so that their tests pass.",
        ["initials", "clamp", "pages"],
    ),
    "narrow-data": data(
        "In kiosk.csv a row is worth quantity times price. "
        "Write kiosk.json with `total`, the sum over its rows.",
        ["kiosk"],
    ),
    "wide-data": data(
        "A row is worth quantity times price in north.csv, amount less refund in south.csv, "
        "and cash plus card in west.csv. For each file, write a JSON file of the same name, "
        "such as north.json, with `total`, the sum over its rows.",
        ["north", "south", "west"],
    ),
}


def write(folder, task):
    solve = (f"printf %s {shlex.quote(text)} >{name}\n" for name, text in task.solution.items())
    files = {
        "instruction.md": task.instruction + "\n",
        "task.toml": "[agent]\ntimeout_sec = 240\n\n[metadata.apodex]\n"
        f"check = {json.dumps(task.check)}\nrequire = {json.dumps(task.require)}\n",
        "tests/test.sh": GRADER.format(parts=len(task.parts)),
        "solution/solve.sh": "".join(solve),
    }
    files |= {f"environment/workspace/{name}": text for name, text in task.files.items()}
    files |= {f"tests/part-{number}.py": text for number, text in enumerate(task.parts)}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    for name, task in TASKS.items():
        write(out / name, task)
