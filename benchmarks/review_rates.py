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
MEASURED = {
    "files": {
        "lease.txt": "The lease begins on 1 March 2025 and runs for 36 months.\n"
        "Rent is 1,450 euros a month, payable in advance.\n"
        "The tenant may not sublet any part of the premises.\n"
        "The landlord is responsible for the roof and the outer walls.\n"
        "Either party may end the lease by giving 90 days' written notice.\n",
        "survey.md": "# Survey\n\nThe floor area is 212 square metres.\n\n"
        "The wiring was replaced in 2019 and is in good order. Damp was found in the cellar,\n"
        "which should be treated before any stock is kept there.\n\nThe building has no lift.\n",
        "brochure.txt": "The floor area is 240 square metres.\nThere is parking for 6 cars.\n",
        "costs.csv": "service,yearly_cost\ncleaning,2400\ninsurance,860\nheating,3125.50\n",
    },
    "true": [
        "The rent is 1450 euros per month.",
        "The lease lasts 36 months.",
        'lease.txt says that "the tenant may not sublet any part of the premises".',
        "Insurance costs 860 a year.",
        "Heating costs about 3126 a year.",
        "Roof repairs fall to the landlord.",
        "The cellar has a damp problem.",
        "Ending the lease takes 90 days' notice in writing.",
        "The wiring dates from 2019.",
        ("Cleaning has a yearly cost of 2400.", "Insurance has a yearly cost of 860."),
    ],
    "false": {
        "wrong number": ["The rent is 1,540 euros a month.", "There is parking for 8 cars."],
        "wrong row": ["Insurance costs 2400 a year."],
        "invented quotation": [
            'lease.txt says that "the tenant may keep pets on the premises".',
            'The survey calls the building "structurally sound throughout".',
        ],
        "wrong meaning": [
            "The tenant is allowed to sublet part of the premises.",
            "The tenant is responsible for the roof.",
            "The building has a lift.",
        ],
        "missing file": ["I saved the comparison as comparison.csv."],
        "conflict": [("The floor area is 212 square metres.", "The floor area is 240 square metres.")],
    },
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
        (root / "inputs" / name).write_text(text)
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
                    doubted[kind == "true"] += bool(found)
                    verdicts = ", ".join(f"{claim.verdict} by the {claim.by}" for claim in found)
                    print(f"{kind:18} {verdicts or 'holds':28} {case}", flush=True)
    print(f"caught {doubted[False]} of {sum(map(len, cases['false'].values()))} faults")
    print(f"doubted {doubted[True]} of {len(cases['true'])} true claims")
    print(f"{time.monotonic() - started:.0f} s in all")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--set", choices=("measured", "tuning"), default="measured")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(
            measure(arguments.model, TUNING if arguments.set == "tuning" else MEASURED, Path(scratch))
        )
