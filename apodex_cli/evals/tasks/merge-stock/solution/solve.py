import csv
import json
from collections import Counter
from pathlib import Path


def lines(name):
    return Path("depots", name).read_text().splitlines()


units = Counter()
for row in csv.DictReader(lines("dock.csv")):
    units[row["item"]] += int(row["units"]) * (1 if row["direction"] == "in" else -1)
for row in {row["id"]: row for row in csv.DictReader(lines("mill.csv"), delimiter=";")}.values():
    units[row["item"].lower()] += int(row["change"])
for row in map(json.loads, lines("yard.jsonl")):
    units[row["item"]] += 12 * row["boxes"]
lowest = min(units, key=units.get)

Path("stock.csv").write_text("item,units\n" + "".join(f"{item},{count}\n" for item, count in units.items()))
Path("summary.json").write_text(json.dumps({"total_units": sum(units.values()), "lowest_item": lowest}))
Path("report.md").write_text(f"Reorder: {lowest} ({units[lowest]})\n")
