"""Shapes that kernels cannot measure give the plain engine's bits from a table of distances."""

import numpy as np
import pytest

from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.plan import Plan, Space
from crowdsweep_common.shapes.registry import SHAPES
from tests.support.drawings import DRAWN, drawn_study

GRIDS = {
    "dbscan": lambda unit: {"min_samples": "1,4", "epsilon": [0.25 * unit, 0.7 * unit]},
    "hdbscan": lambda unit: {"min_samples": "1,3", "min_cluster_size": 3, "cluster_selection_epsilon": [0, 0.5 * unit]},
}


@pytest.mark.parametrize("name", DRAWN)
@pytest.mark.parametrize(
    ("algorithm", "matching", "classes"), [("dbscan", "greedy", None), ("hdbscan", "optimal", "class")]
)
def test_the_engines_agree_to_the_bit(name, algorithm, matching, classes):
    volunteers, experts = drawn_study(name, images=4)
    second_expert = volunteers[(volunteers.user == "u0") & (volunteers.file_rad != "image_1")]
    experts = experts.merge(second_expert, how="outer")
    study = read_study(
        volunteers[volunteers.file_rad != "image_2"], experts, ReadOptions(shape=name, class_column=classes)
    )
    space = Space(algorithm, SHAPES[name])
    grid = space.grid(space.parse(GRIDS[algorithm](1 if SHAPES[name].has_area else 20)))
    plans = (
        Plan(algorithm, engine, matching=matching, min_iou=0.1, max_distance=40, folds=2)
        for engine in ("fast", "sklearn")
    )
    fast, plain = (Evaluator(study.aligned, plan, grid.ranges) for plan in plans)
    for combination in grid:
        assert np.array_equal(fast.objects(combination).labels, plain.objects(combination).labels)
        assert fast.aggregate(combination) == plain.aggregate(combination)
    assert fast.aggregate(grid[0])["matches"][0] > 6
