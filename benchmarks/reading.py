"""Reading a million simulated marks, against pandas."""

import time
from collections.abc import Callable
from functools import partial

import pandas as pd

import crowdsweep
from benchmarks.measuring import seconds, show, side_by_side
from benchmarks.workloads import Workload
from crowdsweep.reading.marks import read_marks
from tests.support.processes import Lab
from tests.support.studies import simulated

_ROWS = 1_000_000


def _million_marks() -> pd.DataFrame:
    marks = simulated(images=100)[0]
    copies = (marks.assign(file_rad=marks.file_rad + f"_{copy}") for copy in range(_ROWS // len(marks) + 1))
    return pd.concat(copies, ignore_index=True).iloc[:_ROWS]


def _compare(what: str, own: Callable[[], object], peer: Callable[[], object], unit: str, most: float) -> None:
    own(), peer()  # Imports and compiling are not measured.
    for clock, name in ((time.process_time, "CPU time"), (time.perf_counter, "elapsed time")):
        ours, theirs = side_by_side(5, partial(seconds, own, clock), partial(seconds, peer, clock))
        show(f"{what}, {name}", ours / theirs, unit, f"{ours:.2f} s against {theirs:.2f} s", most=most)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    in_order = _million_marks()
    path = lab.folder / "simulated_marks.csv"
    shuffled = in_order.sample(frac=1, random_state=0, ignore_index=True)
    for order, frame in (("by image", in_order), ("shuffled", shuffled)):
        frame.to_csv(path, index=False)
        _compare(f"CSV, {order}", partial(read_marks, path), partial(pd.read_csv, path), "times pandas.read_csv", 2)
        apply = partial(crowdsweep.apply, frame, min_samples=4, epsilon=12)
        sort = partial(frame.sort_values, ["file_rad", "x"])
        _compare(f"apply on a DataFrame, {order}", apply, sort, "times a sort by image and x", 4)
