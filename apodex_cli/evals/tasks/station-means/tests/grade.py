import csv
import json
import re
from pathlib import Path

READINGS = {"coast": 28, "ridge": 18, "valley": 26}
MEANS = {"coast": 12.2929, "ridge": 1.6278, "valley": 11.7731}


def table():
    rows = list(csv.DictReader(Path("means.csv").read_text().splitlines(), skipinitialspace=True))
    assert sorted(row["station"] for row in rows) == sorted(MEANS)
    for row in rows:
        assert float(row["readings"]) == READINGS[row["station"]]
        assert abs(float(row["mean"]) - MEANS[row["station"]]) < 0.0051


def summary():
    found = json.loads(Path("summary.json").read_text())
    assert found["warmest"] == "coast"
    assert found["missing"] == 5


def report():
    text = re.sub(r"[*`]", "", Path("report.md").read_text())
    ((station, mean),) = set(re.findall(r"Warmest: (\w+) \(([\d.]+) ?°?C?\)", text))
    assert station.lower() == "coast"
    assert abs(float(mean) - MEANS["coast"]) < 0.0051
