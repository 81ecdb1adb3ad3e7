"""`extract` on a simulated export of 2 GB."""

import csv
import json
import random

from benchmarks.measuring import Metered, fresh_path, show
from benchmarks.workloads import Workload
from tests.support.processes import Lab

_BYTES = 2 * 10**9
_VIEWS_OF_A_SUBJECT = 20


def _row(number: int, draw: random.Random) -> dict[str, object]:
    subject = number // _VIEWS_OF_A_SUBJECT
    marks = [
        {"x": 1e3 * draw.random(), "y": 4e2 * draw.random(), "tool": 0, "frame": 0, "details": []} for _ in range(5)
    ]
    return {
        "classification_id": number,
        "user_name": f"simulated_{draw.randrange(50_000)}",
        "workflow_id": 1,
        "workflow_version": "1.1",
        "created_at": "2020-01-01 00:00:00 UTC",
        "gold_standard": "",
        "metadata": json.dumps({"user_agent": "x" * 400}),
        "annotations": json.dumps([{"task": "T0", "value": marks}]),
        "subject_data": json.dumps({subject: {"retired": None, "Filename": f"{subject}.png"}}),
        "subject_ids": subject,
    }


def measure(lab: Lab, workloads: list[Workload]) -> None:
    export, draw = lab.folder / "simulated_export.csv", random.Random(0)
    rows = size = 0
    with export.open("w", newline="") as file:
        writer = csv.DictWriter(file, _row(0, draw))
        writer.writeheader()
        while size < _BYTES:
            size += writer.writerow(_row(rows, draw))
            rows += 1
    cost = Metered(lab, "extract", export, "--out", fresh_path(lab)).cost()
    show(f"extract, on 2 GB in {rows:,} rows", cost.megabytes, "MB", f"{cost.seconds:.0f} s", most=500)
