import csv
import json
from collections import Counter
from pathlib import Path

revenue = Counter()
for row in csv.DictReader(Path("sales.csv").read_text().splitlines()):
    revenue[row["region"]] += int(row["quantity"]) * float(row["unit_price"])
top = max(revenue, key=revenue.get)

rows = "".join(f"{region},{amount:.2f}\n" for region, amount in revenue.items())
Path("totals.csv").write_text("region,revenue\n" + rows)
Path("summary.json").write_text(
    json.dumps({"total_revenue": round(sum(revenue.values()), 2), "top_region": top})
)
Path("report.md").write_text(f"Top region: {top} ({revenue[top]:.2f})\n")
