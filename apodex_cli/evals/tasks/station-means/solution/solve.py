import csv
import json
from pathlib import Path

table = "station,readings,mean\n"
means = {}
missing = 0
for path in sorted(Path("stations").glob("*.csv")):
    values = [row["celsius"] for row in csv.DictReader(path.read_text().splitlines())]
    used = [float(value) for value in values if value not in ("", "-999")]
    missing += len(values) - len(used)
    means[path.stem] = sum(used) / len(used)
    table += f"{path.stem},{len(used)},{means[path.stem]:.2f}\n"
warmest = max(means, key=means.get)

Path("means.csv").write_text(table)
Path("summary.json").write_text(json.dumps({"warmest": warmest, "missing": missing}))
Path("report.md").write_text(f"Warmest: {warmest} ({means[warmest]:.2f})\n")
