import numpy as np
import pytest

from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_volunteers
from crowdsweep_common.study.turns import first_viewers, random_turns
from tests.support.studies import table

ROWS = table(a=[(1, 0, "u"), (2, 0, "v"), (None, None, "w"), (3, 0, "u")], b=[(4, 0, "w"), (5, 0, "v")])


def test_the_first_viewers_keep_their_marks_and_idle_ones_take_a_turn():
    marks = read_volunteers(ROWS, ReadOptions()).by_image()
    cut = first_viewers(marks, np.array([1, 2, 0, 1, 0]), np.array([2, 1]))
    assert (cut.geometry[:, 0].tolist(), cut.sizes.tolist()) == ([1, 3, 4], [2, 1])
    assert (cut.viewers.users.tolist(), cut.viewers.counts.tolist()) == ([0, 2, 2], [2, 1])


@pytest.mark.parametrize("viewers", [3, 10])
def test_every_viewer_is_as_likely_to_come_first_though_some_are_not_listed(viewers):
    listed = read_volunteers(ROWS.assign(n=viewers), ReadOptions(viewers_column="n")).viewers
    random = np.random.default_rng(0)
    turns = np.array([random_turns(listed, random) for _ in range(1000)])
    assert turns.max() == viewers - 1
    assert np.diff(np.sort(turns[:, :3])).all()
    assert (turns == 0).mean(axis=0) == pytest.approx(1 / viewers, abs=0.05)
