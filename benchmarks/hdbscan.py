"""HDBSCAN's CPU time for one combination, on one core. Ours includes the scores; the others are spared them."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.cluster import HDBSCAN

from benchmarks.engine import milliseconds_each, milliseconds_sampled
from benchmarks.measuring import on_cores, seconds, show, side_by_side
from benchmarks.workloads import Workload
from crowdsweep.reading.marks import read_marks
from crowdsweep_common.arrays import Floats
from crowdsweep_common.clustering.labelling import make_labeller
from crowdsweep_common.grid import Combination, ranges_of
from crowdsweep_common.plan import Plan
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.study.marks import Marks
from tests.support.processes import Lab

_SAMPLE = 3
_OBJECTS = 10_000
_MARKS_EACH = 12
_SETTING = {"min_cluster_size": 5, "min_samples": 5, "shape_weight": 1.0}


def _scikit_learn_on_distances(points: Floats, shape_weight: float, **sizes: int) -> object:
    distances = POINT.distances(points, points, shape_weight=shape_weight)
    return HDBSCAN(metric="precomputed", allow_single_cluster=True, copy=False, **sizes).fit(distances)


def _scikit_learn_on_points(points: Floats, shape_weight: float, **sizes: int) -> object:
    return HDBSCAN(allow_single_cluster=True, copy=False, **sizes).fit(points * (shape_weight, 2 - shape_weight))


def _fast_hdbscan(points: Floats, shape_weight: float, **sizes: int) -> object:
    import numba
    from fast_hdbscan import fast_hdbscan

    numba.set_num_threads(1)
    return fast_hdbscan(points * (shape_weight, 2 - shape_weight), allow_single_cluster=True, **sizes)


def _image_by_image(cluster: Callable[..., object], marks: Marks, combination: Combination) -> None:
    for image in np.flatnonzero(marks.sizes > max(combination["min_cluster_size"], combination["min_samples"])):
        cluster(marks.of_image(image), **combination)


def _against_others(workload: Workload) -> None:
    marks = workload.study.volunteers
    others = _scikit_learn_on_distances, _scikit_learn_on_points, _fast_hdbscan
    milliseconds_each(workload)  # Loads the kernels, as the next lines do the other libraries.
    for other in others:
        other(marks.of_image(marks.sizes.argmax()), **_SETTING)
    sampled = (
        partial(milliseconds_sampled, workload, partial(_image_by_image, other, marks), _SAMPLE) for other in others
    )
    own, *plain, peer = side_by_side(3, partial(milliseconds_each, workload), *sampled)
    detail = f"{own:.2f} ms against {min(plain):,.0f} ms"
    show(workload.name, min(plain) / own, "times scikit-learn", detail, least=100)
    show(workload.name, peer / own, "times fast_hdbscan", f"{peer:,.0f} ms")


def _simulated_crowd(objects_an_image: int) -> Marks:
    """The same number of marks at the same density, however many images they are in."""
    random = np.random.default_rng(0)
    centres = random.uniform(0, 100 * objects_an_image**0.5, (_OBJECTS, 2))
    objects = random.permutation(_OBJECTS * _MARKS_EACH) % _OBJECTS
    x, y = random.normal(centres[objects], 3).T
    return read_marks(pd.DataFrame({"file_rad": objects // objects_an_image, "x": x, "y": y})).by_image()


def _labelling_seconds(marks: Marks) -> float:
    plan = Plan(algorithm="hdbscan")
    return seconds(lambda: make_labeller(marks, plan, ranges_of(_SETTING))(_SETTING), time.process_time)


def _crowded() -> None:
    spread = _simulated_crowd(100)
    crowded = _simulated_crowd(_OBJECTS)
    with_peer = partial(seconds, partial(_image_by_image, _fast_hdbscan, crowded, _SETTING), time.process_time)
    few, many, peer = side_by_side(
        3, partial(_labelling_seconds, spread), partial(_labelling_seconds, crowded), with_peer
    )
    what = f"labels alone, nothing shared, {_OBJECTS:,} simulated objects in one image"
    show(what, many / few, "times the cost of 100 an image", f"{many:.2f} s against {few:.2f} s")
    show(what, peer / many, "times as fast as fast_hdbscan", f"{peer:.2f} s")


def measure(lab: Lab, workloads: list[Workload]) -> None:
    with on_cores(1):
        _against_others(replace(workloads[0], algorithm="hdbscan"))
        _crowded()
