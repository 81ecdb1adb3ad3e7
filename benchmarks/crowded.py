"""The same marks at the same density, in small images and in crowded ones."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import Metered, fresh_path, show, side_by_side
from benchmarks.workloads import Workload
from tests.support.processes import Lab
from tests.support.studies import write_study

_OBJECTS = 20_000
_SPACING = 30
_GRID = ("--min-samples", "2:5", "--epsilon", "3:8", "--shape-weight", "0.9,1,1.1")


def _simulate(folder: Path, each: int) -> tuple[Path, Path]:
    """About six marks an object, a tenth of them stray. The expert misses one object in twenty."""
    random = np.random.default_rng(0)
    side = _SPACING * each**0.5
    images = np.arange(_OBJECTS) // each
    centres = random.uniform(0, side, (_OBJECTS, 2))
    marked = random.integers(_OBJECTS, size=6 * _OBJECTS)
    marks = random.normal(centres[marked], 1.5)
    is_stray = random.random(len(marks)) < 0.1
    is_seen = random.random(_OBJECTS) < 0.95
    marks[is_stray] = random.uniform(0, side, (is_stray.sum(), 2))
    volunteers = pd.DataFrame(marks, columns=["x", "y"]).assign(file_rad=images[marked])
    experts = pd.DataFrame(centres[is_seen], columns=["x", "y"]).assign(file_rad=images[is_seen])
    folder.mkdir()
    return write_study(folder, volunteers, experts)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    studies = [_simulate(fresh_path(lab), each) for each in (100, 10_000)]

    def sweep(files: tuple[Path, Path], *options: object) -> float:
        return (
            Metered(lab, "sweep", *files, "--out", fresh_path(lab), "--no-report", *_GRID, *options).cost().cpu_seconds
        )

    for matching in ("greedy", "optimal"):
        sweep(studies[0], "--matching", matching)  # Compiles.
        for reach in (10, 100):
            options = "--matching", matching, "--max-distance", reach
            small, crowded = side_by_side(3, *(partial(sweep, files, *options) for files in studies))
            what = f"10,000 simulated objects an image against 100, {matching} within {reach}"
            show(what, crowded / small, "times the CPU", f"{crowded:.2f} s against {small:.2f} s", most=2)
