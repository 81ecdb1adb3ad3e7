"""`extract` on simulated exports, against the first release and, if it is at hand, panoptes_aggregation."""

import csv
import filecmp
import json
import os
import random
from collections.abc import Callable
from pathlib import Path

from benchmarks.measuring import Cost, Metered, show, side_by_side
from benchmarks.released import EARLIER_RELEASE, released_environment
from benchmarks.workloads import Workload
from tests.support.processes import Lab

_ROWS = 50_000
_TIMES_LARGER = 5
_VIEWS_OF_A_SUBJECT = 20
# Names the panoptes_aggregation command, which needs an environment of its own.
_PANOPTES = "PANOPTES_AGGREGATION"
_PANOPTES_CONFIG = {
    "workflow_id": 1,
    "workflow_version": "1.1",
    "extractor_config": {"point_extractor_by_frame": [{"task": "T0", "tools": [0]}]},
}


def _row(number: int, draw: random.Random) -> dict[str, object]:
    subject = number // _VIEWS_OF_A_SUBJECT
    user = draw.randrange(50_000)
    tool = {"tool": 0, "frame": 0, "details": [], "tool_label": "Nest"}
    marks = [{"x": 1e3 * draw.random(), "y": 4e2 * draw.random()} | tool for _ in range(5)]
    sizes = [{"naturalWidth": 1000, "naturalHeight": 400}]
    return {
        "classification_id": number,
        "user_name": f"simulated_{user}",
        "user_id": user,
        "workflow_id": 1,
        "workflow_version": "1.1",
        "created_at": "2020-01-01 00:00:00 UTC",
        "gold_standard": "",
        "metadata": json.dumps({"session": f"{user:064x}", "user_agent": "x" * 240, "subject_dimensions": sizes}),
        "annotations": json.dumps([{"task": "T0", "value": marks}]),
        "subject_data": json.dumps({subject: {"retired": None, "Filename": f"{subject}.png"}}),
        "subject_ids": subject,
    }


def _simulate(folder: Path, rows: int) -> Path:
    export = folder / f"simulated_{rows}.csv"
    draw = random.Random(0)
    with export.open("w", newline="") as file:
        writer = csv.DictWriter(file, _row(0, draw))
        writer.writeheader()
        writer.writerows(_row(number, draw) for number in range(rows))
    return export


def measure(lab: Lab, workloads: list[Workload]) -> None:
    export = _simulate(lab.folder, _ROWS)
    release = released_environment(lab.folder, EARLIER_RELEASE)

    def extract(source: Path, out: str, env: dict[str, str] | None = None) -> Cost:
        return Metered(lab, "extract", source, "--out", lab.folder / out, env=env).cost()

    def timed(source: Path, out: str, env: dict[str, str] | None = None) -> Callable[[], float]:
        return lambda: extract(source, out, env).cpu_seconds

    one_row = _simulate(lab.folder, 1)
    start, start_then, now, then = side_by_side(
        3, timed(one_row, "now"), timed(one_row, "then", release), timed(export, "now"), timed(export, "then", release)
    )
    if not filecmp.cmp(lab.folder / "now/volunteers.csv", lab.folder / "then/volunteers.csv", shallow=False):
        raise AssertionError(f"extract writes another table than {EARLIER_RELEASE} does")
    megabytes = export.stat().st_size / 1e6
    detail = f"{_ROWS:,} rows, {megabytes:.0f} MB; {now:.1f} s of CPU against {then:.1f} s"
    show(f"extract against {EARLIER_RELEASE}, the whole command", then / now, "times as fast", detail)
    # A large export's time is set by the rate, which the start-up hides in so small a one.
    rate = megabytes / (now - start)
    rate_then = megabytes / (then - start_then)
    show("without start-up", rate / rate_then, "times as fast", f"{rate:.0f} MB/s against {rate_then:.1f}", least=1)

    small = extract(export, "now").megabytes
    large = extract(_simulate(lab.folder, _TIMES_LARGER * _ROWS), "now").megabytes
    detail = f"{large:.0f} MB against {small:.0f} MB"
    show(f"memory for {_TIMES_LARGER} times the rows", large / small, "times", detail, most=1.25)

    if command := os.environ.get(_PANOPTES):
        config = lab.folder / "extractor.yaml"
        config.write_text(json.dumps(_PANOPTES_CONFIG))
        theirs = Metered(lab, "extract", export, config, "--dir", lab.folder, program=[command]).cost()
        detail = f"it takes {theirs.cpu_seconds:.0f} s of CPU and {theirs.megabytes:,.0f} MB; one round"
        show("extract against panoptes_aggregation", theirs.cpu_seconds / now, "times as fast", detail)
    else:
        print(f"  panoptes_aggregation is not timed: set {_PANOPTES} to its command")
