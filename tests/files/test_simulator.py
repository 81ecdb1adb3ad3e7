import hashlib

import pytest

from crowdsweep.demo.simulator import as_csv, simulate_study
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from tests.support.studies import simulated


def test_a_seed_gives_the_study_that_it_always_gave():
    text = "".join(as_csv("", rows) for rows in simulate_study(10))
    assert hashlib.sha256(text.encode()).hexdigest().startswith("79c86c0e917d5eaf")


@pytest.mark.parametrize("shape", ["box", "circle"])
def test_shapes_classes_and_experts_are_added_to_the_same_centres(shape):
    study = read_study(*simulated(4, shape=shape, classes=3, experts=2), ReadOptions(shape=shape, class_column="class"))
    assert study.volunteers.xy.tolist() == simulated(4)[0][["x", "y"]].to_numpy().tolist()
    assert study.volunteers.class_names == study.experts.class_names == ("class_1", "class_2", "class_3")
    assert study.experts.viewers.counts.tolist() == [2] * 4


def test_spammers_miss_the_objects():
    volunteers, experts = simulated(volunteers=20, spammers=4)
    pairs = volunteers.merge(experts, on="file_rad")
    hits = ((pairs.x_x - pairs.x_y) ** 2 + (pairs.y_x - pairs.y_y) ** 2 < 15**2).groupby(pairs.user).sum()
    assert 4 * hits.loc[:4].max() < hits.loc[5:].min()
