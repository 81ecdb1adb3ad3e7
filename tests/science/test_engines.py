"""The fast engine against the plain one, on seeded studies that are made to be awkward."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep_common.clustering.algorithm import SharedCache
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.evaluator import Evaluator, ObjectFinder, Scorer, make_objects
from crowdsweep_common.memory import threads_that_fit, usable_bytes
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Weights
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.study.marks import NO_CLASS
from tests.support.studies import grid_of, simulated

ENGINES = ("fast", "sklearn")

COMPILED = [name for name, shape in SHAPES.items() if shape.formulas]


def lattice_table(random, shape, sizes, users, classes, side=12):
    """Whole numbers from a small range: identical marks, nested shapes and tied distances abound."""
    count = sum(sizes)
    columns = {"file_rad": np.repeat([f"i{image}" for image in range(len(sizes))], sizes)}
    columns |= {name: random.integers(0, side, count) for name in ("x", "y")}
    columns |= {name: random.choice([2, 4, 6, 8, 40], count) for name in SHAPES[shape].extents}
    return pd.DataFrame(columns | {"user": random.integers(users, size=count), "class": random.choice(classes, count)})


def study_of(tables, shape, classes=True):
    return read_study(*tables, ReadOptions(shape=shape, class_column="class" if classes else None)).aligned


def lattice_study(random, shape, classes, experts):
    """Each table has a class and an image that the other lacks."""
    volunteers = lattice_table(random, shape, [1, 0, 9, 40, 150, 30], 6, list("abc"))
    return study_of(
        (volunteers, lattice_table(random, shape, [2, 3, 1, 20, 120], experts, list("bcd"))), shape, classes
    )


def assert_same_objects(found, expected):
    for column in ("labels", "starts", "sizes", "geometry", "volunteers", "share", "classes"):
        np.testing.assert_array_equal(getattr(found, column), getattr(expected, column), column)


def assert_same_matches(found, expected, matching):
    """Equally good optimal matchings may pair different marks, and round their total differently."""
    for name, values in expected.sums.items():
        np.testing.assert_allclose(found.sums[name], values, 0, 1e-12 if matching == "optimal" else 0, err_msg=name)
    if matching == "greedy":
        assert found.partners.tolist() == expected.partners.tolist()


def assert_engines_agree(study, random, axes, **plan):
    grid = grid_of(axes, study.volunteers)
    fast, plain = (Evaluator(study, Plan(engine=engine, **plan), grid.ranges) for engine in ENGINES)
    matches = 0
    for position in random.choice(len(grid), 5, replace=False):
        found, expected = fast.objects(grid[position]), plain.objects(grid[position])
        assert_same_objects(found, expected)
        assert_same_matches(fast.score.match(found), plain.score.match(expected), plan["matching"])
        matches += fast.score(found)["matches"].sum()
    assert matches
    assert fast.aggregate(grid[0]) == {
        name: pytest.approx(sums, abs=1e-12) for name, sums in plain.aggregate(grid[0]).items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("matching", ["greedy", "optimal"])
@pytest.mark.parametrize(("classes", "experts"), [(None, 1), ("vote", 3), ("separate", 2)])
@pytest.mark.parametrize("shape", COMPILED)
def test_the_engines_agree_on_ties_and_on_nested_and_identical_shapes(shape, classes, experts, matching):
    random = np.random.default_rng([len(shape), experts, len(matching)])
    epsilon = [0.5, 1, 2] if shape == "point" else [0.1, 0.25, 0.5, 0.75]
    axes = {"min_samples": "1:4", "epsilon": epsilon, "min_volunteers": "1,2", "min_share": "0,0.3"}
    plan = {"classes": classes or "vote", "matching": matching, "max_distance": 3, "min_iou": 0.25}
    assert_engines_agree(lattice_study(random, shape, classes, experts), random, axes, **plan)


@pytest.mark.parametrize("matching", ["greedy", "optimal"])
@pytest.mark.parametrize("shape", COMPILED)
def test_the_engines_agree_on_simulated_studies(shape, matching):
    study = study_of(simulated(5, shape=shape, classes=3, experts=2), shape)
    assert_engines_agree(study, np.random.default_rng(0), {"min_share": "0,0.2"}, matching=matching)


@pytest.mark.parametrize("matching", ["greedy", "optimal"])
@pytest.mark.parametrize("reach", [0, 4, 9, 10**15])
@pytest.mark.parametrize("side", [15, 70])
def test_crowded_images_are_matched_as_the_definition_says(side, reach, matching):
    """Every mark is an object. Either side may be short, in the whole image or in one corner of it."""
    random = np.random.default_rng([side, reach])
    sizes = [[300, 40, 200, 17, 90], [60, 260, 200, 33, 80]]
    study = study_of([lattice_table(random, "point", each, 1, ["a"], side) for each in sizes], "point")
    labels = study.volunteers.within_image(np.arange(len(study.volunteers))).astype(np.int32)
    plans = [Plan(engine=engine, matching=matching, max_distance=reach) for engine in ENGINES]
    found, expected = (Scorer(study, plan).match(make_objects(study.volunteers, labels, None, plan)) for plan in plans)
    assert_same_matches(found, expected, matching)

    paired = np.flatnonzero(found.partners >= 0)
    images = study.experts.image_of_mark()[paired]
    objects = study.volunteers.starts[images] + found.partners[paired]
    gaps = np.hypot(*(study.volunteers.xy[objects] - study.experts.xy[paired]).T)
    assert len(set(objects)) == len(objects) == found.sums["matches"].sum()
    np.testing.assert_allclose(np.bincount(images, gaps, 5), found.sums["delta"] * found.sums["matches"])


def without_some_classes(marks, random):
    return replace(marks, classes=np.where(random.random(len(marks)) < 0.4, NO_CLASS, marks.classes))


@pytest.mark.parametrize("matching", ["greedy", "optimal"])
@pytest.mark.parametrize("classes", ["vote", "separate"])
def test_the_engines_agree_where_some_marks_have_no_class(classes, matching):
    random = np.random.default_rng(0)
    study = lattice_study(random, "point", classes, experts=1)
    volunteers, experts = (without_some_classes(marks, random) for marks in (study.volunteers, study.experts))
    study = replace(study, volunteers=volunteers, experts=experts)
    axes = {"min_samples": "1,2", "epsilon": "0.5,1"}
    assert_engines_agree(study, random, axes, classes=classes, matching=matching, max_distance=3)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_mark_without_a_class_casts_no_vote_and_an_expert_s_matches_any_object(engine):
    rows = {"file_rad": "a", "x": np.repeat([0, 50, 100], 3), "y": 0, "user": list("uvw") * 3, "class": "b"}
    experts = pd.DataFrame({"file_rad": "a", "x": [0, 50, 100], "y": 0, "class": ["a", "b", "b"]})
    study = study_of((pd.DataFrame(rows | {"class": list("abbabbabb")}), experts), "point")
    marks = replace(study.volunteers, classes=np.array([-1, -1, 1, -1, -1, -1, -1, -1, -1], np.int32))
    study = replace(study, volunteers=marks, experts=replace(study.experts, classes=np.array([-1, -1, 1], np.int32)))
    plan = Plan(engine=engine, max_distance=5)
    objects = make_objects(marks, np.repeat([0, 1, 2], 3), None, plan)
    assert objects.classes.tolist() == [1, NO_CLASS, NO_CLASS]
    assert objects.class_vote.shares[0] == 1
    assert Scorer(study, plan).match(objects).partners.tolist() == [0, 1, -1]


@pytest.mark.parametrize("shape", COMPILED)
def test_weighted_objects_are_the_same_to_the_bit(shape):
    random = np.random.default_rng(0)
    study = study_of(simulated(4, shape=shape, classes=2), shape)
    marks, grid = study.volunteers, grid_of({}, study.volunteers)
    labels = Evaluator(study, Plan(), grid.ranges).objects(grid[len(grid) // 2]).labels
    moved = marks.geometry + random.random(marks.geometry.shape)
    weights = Weights(labels / 100, random.uniform(0.1, 3, len(marks)), moved)
    found, expected = (make_objects(marks, labels, weights, Plan(engine=engine)) for engine in ENGINES)
    for _ in range(3):
        assert len(found)
        assert_same_objects(found, expected)
        kept = random.random(len(found)) < 0.7
        found, expected = found.keeping(kept), expected.keeping(kept)


@pytest.mark.parametrize("algorithm", [name for name, each in ALGORITHMS.items() if each.cached_by])
def test_what_combinations_share_is_freed_without_waiting_for_the_collector(algorithm):
    plan = Plan(algorithm=algorithm)
    marks = study_of(simulated(2), "point", classes=False).volunteers
    ranges = grid_of({}, marks, algorithm).ranges
    with mock.patch.object(SharedCache, "__del__", create=True) as freed:
        finder = ObjectFinder(marks, plan, ranges, fit(marks, plan))
        freed.reset_mock()
        del finder
        assert freed.called


def test_threads_are_limited_by_the_memory_that_each_takes():
    marks = usable_bytes() // 640
    assert [threads_that_fit(wanted, marks) for wanted in (1, 3, 100)] == [1, 3, 5]
    assert threads_that_fit(100, 1000) == 100
    assert threads_that_fit(100, 100 * marks) == 1
