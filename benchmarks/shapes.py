"""CPU time for the shapes that are drawn."""

import os
import subprocess
import time
from functools import partial
from pathlib import Path

import crowdsweep
from benchmarks.measuring import Metered, fresh_path, on_cores, seconds, show, side_by_side
from benchmarks.workloads import Workload
from tests.support.drawings import drawn_study
from tests.support.processes import Lab
from tests.support.studies import SHARED, reference_files, write_study

_DBSCAN = {"algorithm": "dbscan", "min_samples": 3, "epsilon": 0.5}
_HDBSCAN = {"algorithm": "hdbscan", "min_samples": 3, "min_cluster_size": 3, "cluster_selection_epsilon": 0.3}


def _cpu(verb, *tables, **options) -> float:
    return seconds(partial(verb, *tables, **options), time.process_time)


def _against_panoptes(lab: Lab, shape: str, least: int, **design: int) -> None:
    command = os.environ.get("PANOPTES_AGGREGATION")
    if not command:
        print("  panoptes_aggregation is not timed: set PANOPTES_AGGREGATION to its command")
        return
    table = fresh_path(lab).with_suffix(".csv")
    drawn_study(shape, **design)[0].to_csv(table, index=False)
    objects = len(crowdsweep.apply(table, shape=shape, **_DBSCAN))
    [own] = side_by_side(3, partial(_cpu, crowdsweep.apply, table, shape=shape, **_DBSCAN))
    program = Path(command).with_name("python"), Path(__file__).with_name("panoptes_reducers.py")
    theirs, their_objects = map(float, subprocess.check_output([*program, table]).split())
    detail = f"{own:.3f} s against {theirs:.1f} s; {objects} objects against {their_objects:.0f}"
    show(f"{shape}, {design['volunteers']} people", theirs / own, "times panoptes_aggregation", detail, least=least)


def _grid_against_one(lab: Lab) -> None:
    tables = (
        reference_files("cell_outlines") if SHARED.is_dir() else write_study(lab.folder, *drawn_study("polygon", 150))
    )

    def command(*options: object) -> float:
        sweep = "sweep", *tables, "--shape", "polygon", "--out", fresh_path(lab), "--no-report"
        return Metered(lab, *sweep, *options).cost().cpu_seconds

    in_process = partial(_cpu, crowdsweep.sweep, *tables, shape="polygon", jobs=1)
    for what, sides in {
        "in a running Python": (in_process, partial(in_process, **_DBSCAN)),
        "as a command": (command, partial(command, "--min-samples", 3, "--epsilon", 0.5)),
    }.items():
        grid, one = side_by_side(3, *sides)
        show(
            f"The default grid, {what}",
            grid / one,
            "times one combination",
            f"{grid:.2f} s against {one:.2f} s",
            most=4,
        )


def measure(lab: Lab, workloads: list[Workload]) -> None:
    with on_cores(1):
        _against_panoptes(lab, "polygon", 10, images=20, objects=1, volunteers=40, vertices=60)
        _against_panoptes(lab, "ellipse", 100, images=4, objects=1, volunteers=7)
        _grid_against_one(lab)
        for shape in ("polygon", "ellipse"):
            few, many = (drawn_study(shape, images=1, objects=objects, volunteers=10)[0] for objects in (100, 1000))
            for options in (_DBSCAN, _HDBSCAN, {"algorithm": "consensus"}):
                sides = (partial(_cpu, crowdsweep.apply, marks, shape=shape, **options) for marks in (few, many))
                small, large = side_by_side(3, *sides)
                what = f"{shape}, {options['algorithm']}, 1,000 objects in an image against 100"
                show(what, large / small, "times the CPU", f"{large:.2f} s against {small:.2f} s", most=15)
