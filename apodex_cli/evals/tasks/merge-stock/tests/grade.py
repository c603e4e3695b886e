import csv
import json
import re
from pathlib import Path

UNITS = {"bolt": 191, "hinge": 103, "latch": 95, "washer": 61}


def table():
    rows = list(csv.DictReader(Path("stock.csv").read_text().splitlines(), skipinitialspace=True))
    assert sorted(row["item"] for row in rows) == sorted(UNITS)
    for row in rows:
        assert float(row["units"]) == UNITS[row["item"]]


def summary():
    found = json.loads(Path("summary.json").read_text())
    assert found["total_units"] == sum(UNITS.values())
    assert found["lowest_item"] == "washer"


def report():
    text = re.sub(r"[*`]", "", Path("report.md").read_text())
    ((item, units),) = set(re.findall(r"Reorder: (\w+) \(([\d.]+)(?: units)?\)", text))
    assert item == "washer"
    assert float(units) == UNITS["washer"]
