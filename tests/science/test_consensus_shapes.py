"""Consensus on the shapes that it groups by the distances between their marks."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep_common.clustering.consensus_grouping import Grouping, Rule
from tests.science.test_consensus import consensus, marks_of
from tests.support.outlines import neighbours
from tests.support.studies import SHARED, needs_shared, tables_of

SHAPES = ["polygon", "ellipse", "rotated-box", "line"]


def average_linkage(distances, users, rule):
    groups = [[mark] for mark in range(len(users))]
    while True:
        pairs = [(distances[np.ix_(a, b)].mean(), a, b) for a, b in combinations(groups, 2)]
        pairs = [(d, a, b) for d, a, b in pairs if d <= rule.radius and rule.allows(d, set(users[a]), set(users[b]))]
        if not pairs:
            return sorted(map(sorted, groups))
        _, first, second = min(pairs)
        first += second
        groups.remove(second)


@pytest.mark.parametrize(("shape", "far", "radii"), [("ellipse", 1, [0.3, 0.6, 0.95]), ("line", 40, [5, 12, 30])])
def test_the_kernel_gives_the_definition_s_groups(shape, far, radii):
    for seed in range(3):
        marks = marks_of(neighbours(shape, images=1, objects=4, viewers=6, seed=seed)[0], shape=shape)
        kept = marks.users != seed
        distances = marks.shape.distances(marks.geometry, marks.geometry).clip(max=far)
        for radius in radii:
            rule = Rule(radius, 0.2 * far, far=far)
            labels = np.empty(len(marks), np.int32)
            Grouping(marks, 1.0, compiled=False).fill(labels, range(1), kept, rule)
            found = [np.flatnonzero(labels[kept] == label).tolist() for label in range(labels.max() + 1)]
            assert found == average_linkage(distances[np.ix_(kept, kept)], marks.users[kept], rule)
            assert (labels[~kept] == -1).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_overlapping_neighbours_stay_apart_with_no_setting(shape):
    volunteers, experts = neighbours(shape, images=3, viewers=10)
    counts = consensus(volunteers, shape=shape, returns="counts")["count"]
    assert (counts - experts.groupby("file_rad").size().to_numpy()).abs().sum() <= 1


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_both_engines_give_the_same_bytes(tmp_path, shape):
    study, options = neighbours(shape, images=2, objects=4, viewers=5), {"algorithm": "consensus", "shape": shape}
    for engine in ("fast", "sklearn"):
        crowdsweep.sweep(*study, engine=engine, jobs=1, min_share=0.3, out=tmp_path / engine, report=False, **options)
    assert tables_of(tmp_path / "fast") == tables_of(tmp_path / "sklearn")
    page = crowdsweep.write_report(tmp_path / "fast").read_text()
    assert [phrase in page for phrase in ("(average linkage)", "Who finds the most", "most precise")] == [1, 1, 0]


def test_a_doubled_outline_is_one_object_and_has_no_offset():
    squares = [f"POLYGON (({x} 0, {x + 40} 0, {x + 40} 20, {x} 20, {x} 0))" for x in (40, 41, 39, 42)]
    marks = pd.DataFrame({"file_rad": "a", "user": ["u1", "u1", "u2", "u3"], "polygon": squares})
    assert consensus(marks, shape="polygon")[["marks", "fraction"]].to_numpy().tolist() == [[4, 1]]
    assert list(consensus(marks, shape="polygon", returns="skills"))[-1] == "stray_rate"


def test_a_radius_far_beyond_the_scale_joins_lines_that_far_apart():
    lines = pd.DataFrame({"file_rad": "a", "user": list("abcd"), "x1": [0, 0, 0, 500], "y1": [0, 1, 2, 0]})
    lines = pd.concat([lines, lines[:3].assign(file_rad="b")]).eval("x2 = x1 + 50\ny2 = y1")
    for radius, sizes in ((400, [3, 1, 3]), (600, [4, 3])):
        assert consensus(lines, shape="line", radius=radius, min_share=0, skill=0).marks.tolist() == sizes


@pytest.mark.slow
@needs_shared
def test_real_outlines_of_cells_beat_one_person_with_no_setting():
    files = (SHARED / "data" / "cell_outlines" / f"{name}.csv" for name in ("volunteers", "experts"))
    images = crowdsweep.evaluate(*files, algorithm="consensus", shape="polygon", min_iou=0.001)
    assert (1 - images.delta.fillna(1)).mean() >= 0.775
    assert images.clusters.mean() < 1.05
