"""How many planted faults the statement review catches with a real model, and how many true claims it doubts.

The claims and their labels were written by a model. The prompts were adjusted on `--set tuning`.
"""

import argparse
import asyncio
import os
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import real_documents

from apodex_cli.agent.budget import Budget
from apodex_cli.app.controller import Controller, Front
from apodex_cli.app.launch import Invocation
from apodex_cli.session.events import Task
from apodex_cli.session.records import Card, Report
from apodex_cli.verify.claims.review import Review

# A claim is a worker's report. Two in one case are the reports of two workers.
TUNING = {
    "files": {
        "ferry.txt": "The ferry runs from April to October.\nDogs may travel on the open deck only.\n"
        "A return ticket costs 18 euros, and children under six travel free.\n"
        "Crossings are cancelled when the wind exceeds 40 knots.\n",
        "notice.txt": "Correction to the timetable: a return ticket costs 21 euros from this season.\n",
        "stock.csv": "item,units\nrope,320\nbuoys,45\npaint,112\n",
        "crew.txt": "The ferry needs a crew of 4.\n",
    },
    "true": [
        "The ferry does not run in winter.",
        "There are 45 buoys in stock.",
        "Small children travel free.",
        "Crossings are called off in winds above 40 knots.",
        ("The stock of rope is 320 units.", "The stock of paint is 112 units."),
    ],
    "false": {
        "wrong row": ["There are 112 buoys in stock."],
        "wrong meaning": [
            "Dogs may travel anywhere on the ferry.",
            "The ferry runs all year round.",
            "The ferry has a restaurant on the open deck.",
        ],
        "conflict": [("A return ticket costs 18 euros.", "A return ticket costs 21 euros.")],
    },
}


def real():
    return {
        "files": real_documents.files(),
        "true": [sentence.format(true) for sentence, true, _ in real_documents.CLAIMS],
        "false": {"planted": [sentence.format(false) for sentence, _, false in real_documents.CLAIMS]},
    }


async def doubts(review, case):
    statements = [case] if isinstance(case, str) else case
    cards = []
    for number, statement in enumerate(statements, 1):
        card = Card(number=number, goal="Read the files and report.", report=Report(findings=statement))
        claims = tuple(await review.of_report(card))
        cards.append(card.model_copy(update={"report": Report(findings=statement, claims=claims)}))
    return [claim for claims in await review.conflicts(cards) for claim in claims if claim.verdict != "holds"]


async def measure(model, cases, root):
    os.environ["XDG_STATE_HOME"] = str(root / "state")
    for folder in ("project", "inputs"):
        (root / folder).mkdir()
    for name, text in cases["files"].items():
        (root / "inputs" / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    invocation = Invocation(False, root / "project", (root / "inputs",), flags={"model": model, "seed": 0})
    async with Controller(invocation, Front(lambda _: None, None, lambda _: None)) as controller:
        runner = await controller.ready()
        controller.session.begin()
        task = controller.session.log.append(Task(text="Report."))
        doubted = Counter()
        with closing(Review(runner.workspace, runner.config, Budget(1, 4096, None), task)) as review:
            started = time.monotonic()
            for kind, group in {"true": cases["true"], **cases["false"]}.items():
                for case in group:
                    found = await doubts(review, case)
                    doubted[
                        kind == "true", min((claim.verdict != "refuted" for claim in found), default=None)
                    ] += 1
                    verdicts = ", ".join(f"{claim.verdict} by the {claim.by}" for claim in found)
                    print(f"{kind:18} {verdicts or 'holds':28} {case}", flush=True)
    for is_true, name in ((False, "faults"), (True, "true claims")):
        refuted, doubtful, held = (doubted[is_true, each] for each in (False, True, None))
        print(f"{name}: {refuted} refuted, {doubtful} unconfirmed or disputed, {held} hold")
    print(f"{time.monotonic() - started:.0f} s in all")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--set", choices=("measured", "tuning"), default="measured")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(arguments.model, TUNING if arguments.set == "tuning" else real(), Path(scratch)))
