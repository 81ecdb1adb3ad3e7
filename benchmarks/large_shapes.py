"""Drawn shapes at scale: the memory for very many, and the time for one image that a whole crowd has seen."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from benchmarks.measuring import Cost, Metered, fresh_path, show
from benchmarks.workloads import Workload
from crowdsweep_common.shapes.angles import direction
from tests.support.processes import Lab

_OBJECTS = 10
_VERTICES = 20
_SETTINGS = {
    "consensus": [],
    "dbscan": ["--min-samples", 3, "--epsilon", 0.5],
    "hdbscan": ["--min-samples", 3, "--min-cluster-size", 3, "--cluster-selection-epsilon", 0.3],
}


def _simulate(lab: Lab, shape: str, viewers: list[int]) -> Path:
    """An image for each of these numbers of viewers, who all mark each of its ten objects."""
    random = np.random.default_rng(0)
    marks_of_object = np.repeat(viewers, _OBJECTS)
    objects = random.uniform((0, 0, 14, 8, 0), (600, 600, 24, 14, 180), (len(marks_of_object), 5))
    x, y, longer, shorter, angle = random.normal(objects.repeat(marks_of_object, axis=0), (1.5, 1.5, 0.7, 0.7, 4)).T
    if shape == "ellipse":
        columns = {"x": x, "y": y, "rx": longer, "ry": shorter, "angle": angle}
    elif shape == "box":
        columns = {"x": x, "y": y, "width": 2 * longer, "height": 2 * shorter}
    else:
        radii = random.normal(longer[:, None, None], 0.5, (len(x), _VERTICES, 1))
        angles = random.uniform(0, 360, (len(x), 1)) + np.linspace(0, 360, _VERTICES, endpoint=False)
        rings = np.column_stack([x, y])[:, None] + radii * direction(angles)
        columns = {"polygon": shapely.to_wkt(shapely.polygons(rings), rounding_precision=1)}
    images = np.repeat(np.arange(len(viewers)), _OBJECTS).repeat(marks_of_object)
    users = np.concatenate([np.arange(count) for count in marks_of_object])
    file = fresh_path(lab).with_suffix(".csv")
    pd.DataFrame({"file_rad": images, "user": users, **columns}).round(1).to_csv(file, index=False)
    return file


def _apply(lab: Lab, table: Path, algorithm: str, objects: int) -> tuple[Cost, str]:
    """The command's cost, and how many objects it found."""
    out = fresh_path(lab).with_suffix(".csv")
    cost = Metered(lab, "apply", table, "--out", out, "--algorithm", algorithm, *_SETTINGS[algorithm]).cost()
    return cost, f"{len(pd.read_csv(out)):,} objects of {objects:,}"


def _compile(lab: Lab, shape: str, algorithm: str) -> None:
    _apply(lab, _simulate(lab, shape, [10] * 5), algorithm, 5 * _OBJECTS)


def measure_memory(lab: Lab, workloads: list[Workload]) -> None:
    images = 2500
    table = _simulate(lab, "ellipse", [10] * images)
    for algorithm in _SETTINGS:
        _compile(lab, "ellipse", algorithm)
        cost, found = _apply(lab, table, algorithm, images * _OBJECTS)
        detail = f"{cost.cpu_seconds:.1f} s of CPU; {found}"
        show(f"apply on 250,000 simulated ellipses, {algorithm}", cost.megabytes, "MB", detail, most=700)


def measure_tutorial(lab: Lab, workloads: list[Workload]) -> None:
    """Beside the tutorial image, the study has 20 with ten viewers each."""
    for shape, viewers in (("polygon", 1000), ("box", 10_000), ("ellipse", 10_000)):
        _compile(lab, shape, "consensus")
        cost, found = _apply(lab, _simulate(lab, shape, [viewers] + [10] * 20), "consensus", 21 * _OBJECTS)
        what = f"apply with one simulated image that {viewers:,} viewers saw, {shape}"
        show(what, cost.cpu_seconds, "s of CPU", f"{cost.megabytes:.0f} MB; {found}", most=10)
