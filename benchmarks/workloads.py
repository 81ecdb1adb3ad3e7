"""The studies that are measured."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.grid import Combination, Grid
from crowdsweep_common.plan import Plan, in_working_order
from crowdsweep_common.scoring.matching import DEFAULT_MAX_DISTANCE
from crowdsweep_common.study.study import Study
from tests.support.studies import REFERENCE_STUDIES, SHARED, grid_of, reference_files, simulated, write_study


@dataclass
class Workload:
    name: str
    files: tuple[Path, Path]
    options: dict[str, Any] = field(default_factory=dict)
    algorithm: str = "dbscan"

    @cached_property
    def study(self) -> Study:
        return read_study(*self.files, ReadOptions()).aligned

    @property
    def max_distance(self) -> float:
        return self.options.get("max_distance", DEFAULT_MAX_DISTANCE)

    @cached_property
    def grid(self) -> Grid:
        return grid_of(self.options | {"max_distance": None}, algorithm=self.algorithm)

    def sample(self, size: int) -> list[Combination]:
        """Spread over every axis, as the stride shares no factor with any axis's length."""
        return [self.grid[step * 101 % len(self.grid)] for step in range(size)]

    def evaluate_whole_grid(self) -> None:
        """From nothing prepared, in a sweep's own order."""
        evaluator = Evaluator(self.study, Plan(self.algorithm, max_distance=self.max_distance), self.grid.ranges)
        for position in in_working_order(self.algorithm, self.grid, range(len(self.grid))):
            evaluator.aggregate(self.grid[position])

    def repeated(self, times: int, folder: Path) -> "Workload":
        """The same images under `times` different names."""
        name = f"{self.name} x {times}"
        tables = (
            pd.concat(table.assign(file_rad=f"{copy}_" + table.file_rad.astype(str)) for copy in range(times))
            for table in map(pd.read_csv, self.files)
        )
        (folder / name).mkdir()
        return Workload(name, write_study(folder / name, *tables), self.options)


def tiny(folder: Path, **options: Any) -> Workload:
    return Workload("5 simulated images", write_study(folder, *simulated(images=5)), options)


def load_workloads(folder: Path) -> list[Workload]:
    """The first is the main one."""
    if SHARED.is_dir():
        return [Workload(name, reference_files(name), options) for name, options in REFERENCE_STUDIES.items()]
    return [Workload("369 simulated images", write_study(folder, *simulated(images=369)))]
