"""How often the held-out interval holds the score that the chosen combination gets on new, simulated images."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import crowdsweep
from benchmarks.measuring import show
from benchmarks.workloads import Workload
from tests.support.processes import Lab
from tests.support.studies import simulated

_GRID = {"min_samples": "3:6", "epsilon": "8:16:4", "shape_weight": 1.4}
_POOL, _STUDIES = 2000, 300
# The share of the volunteers' marks that each kind of site keeps, so that a site's images are alike.
_KEPT = np.linspace(0.45, 1, 10)


class Case(NamedTuple):
    objective: str
    groups: int
    images_in_a_group: int = 1


_CASES = (
    Case("F1", 6),
    Case("F1", 15),
    Case("pooled_F1", 50),
    Case("count_rmse", 30),
    Case("F1", 3, 8),
    Case("pooled_F1", 10, 4),
)


def _pool() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Images are numbered, and an image's last digit is its kind of site."""
    volunteers, experts = (marks.assign(file_rad=marks.file_rad.str[-5:].astype(int)) for marks in simulated(_POOL))
    kept = np.random.default_rng(0).random(len(volunteers)) < _KEPT[volunteers.file_rad % len(_KEPT)]
    return volunteers[kept].drop(columns="user"), experts


def _coverage(case: Case, volunteers: pd.DataFrame, experts: pd.DataFrame) -> tuple[float, float]:
    """The share of the intervals that cover, and their median width."""
    options = _GRID | {"objective": case.objective, "jobs": 1}
    if case.objective == "count_rmse":
        experts, options = experts.groupby("file_rad").size().reset_index(name="n"), options | {"count_column": "n"}
    truth = crowdsweep.sweep(volunteers, experts, **options).all.set_index(list(_GRID))[case.objective]
    if case.images_in_a_group > 1:
        options["group_by"] = "site"
    random, covered, widths = np.random.default_rng(1), [], []
    for _ in range(_STUDIES):
        tens = random.choice(_POOL // len(_KEPT), (case.groups, case.images_in_a_group), replace=False)
        images = tens * len(_KEPT) + random.integers(len(_KEPT), size=(case.groups, 1))
        sites = {image: site for site, own in enumerate(images.tolist()) for image in own}
        marks, reference = (table[table.file_rad.isin(sites)] for table in (volunteers, experts))
        result = crowdsweep.sweep(marks, reference.assign(site=reference.file_rad.map(sites)), **options)
        low, high = result.validation["held_out_interval"]
        covered.append(low <= truth[tuple(result.best.values())] <= high)
        widths.append(high - low)
    return float(np.mean(covered)), float(np.median(widths))


def measure(lab: Lab, workloads: list[Workload]) -> None:
    pool = _pool()
    for case in _CASES:
        size = f"{case.groups} groups of {case.images_in_a_group}" if case.images_in_a_group > 1 else case.groups
        share, width = _coverage(case, *pool)
        detail = f"of {_STUDIES} studies; median width {width:.2f}"
        show(f"{case.objective} on {size} images", 100 * share, "% covered", detail, least=92)
