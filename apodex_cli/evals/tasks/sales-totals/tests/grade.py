import csv
import json
import re
from pathlib import Path

REVENUE = {"east": 155.6, "north": 665.75, "south": 699.3, "west": 534.85}


def table():
    rows = list(csv.DictReader(Path("totals.csv").read_text().splitlines(), skipinitialspace=True))
    assert sorted(row["region"] for row in rows) == sorted(REVENUE)
    for row in rows:
        assert abs(float(row["revenue"]) - REVENUE[row["region"]]) < 0.005


def summary():
    found = json.loads(Path("summary.json").read_text())
    assert abs(found["total_revenue"] - sum(REVENUE.values())) < 0.005
    assert found["top_region"] == "south"


def report():
    text = re.sub(r"[*`]", "", Path("report.md").read_text())
    ((region, revenue),) = set(re.findall(r"Top region: (\w+) \(\$?([\d,.]+)\)", text))
    assert region.lower() == "south"
    assert abs(float(revenue.replace(",", "")) - REVENUE["south"]) < 0.005
