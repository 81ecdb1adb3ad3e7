import pandas as pd
import pytest

import crowdsweep
from tests.support.totals import tiled_survey


@pytest.mark.parametrize(("step", "box"), [(150, 0), (150, 24), (200, 24)])
def test_an_expert_who_checks_every_tile_counts_each_object_once(step, box):
    crowd, experts, tiles, objects = tiled_survey(4, step, box)
    assert experts.x.count() > 1.1 * objects
    totals = crowdsweep.total(crowd, experts, tiles=tiles, by="scene", algorithm="given")
    assert totals.group.tolist() == ["lake", "all"]
    assert totals.total.tolist() == pytest.approx([objects, objects], abs=0 if box else 1)  # A point may straddle.


def test_a_sample_of_tiles_holds_the_truth_and_two_experts_give_their_mean():
    crowd, experts, tiles, objects = tiled_survey(7, 150)
    sample = experts[experts.file_rad.isin(tiles.file_rad.sample(20, random_state=0))]
    options = {"tiles": tiles, "by": "shore", "algorithm": "given"}
    totals = crowdsweep.total(crowd, sample, **options)
    assert totals.group.tolist() == ["east", "west", "all"]
    assert totals.crowd.iloc[-1] < totals.low.iloc[-1] <= objects <= totals.high.iloc[-1]

    some = sample[sample.file_rad.isin(sample.file_rad.unique()[::2])]
    both = crowdsweep.total(crowd, pd.concat([sample, some.assign(user="second")]), **options)
    pd.testing.assert_frame_equal(both, totals)


def test_with_no_expert_the_sums_are_those_of_the_catalogue():
    crowd, _, tiles, _ = tiled_survey(3, 150)
    catalogue = crowdsweep.apply(crowd, tiles=tiles, field="shore", algorithm="given")
    totals = crowdsweep.total(crowd, tiles=tiles, by="shore", algorithm="given")
    assert totals.crowd.tolist() == [*catalogue.shore.value_counts().sort_index(), len(catalogue)]


def test_bare_counts_are_refused_only_where_tiles_overlap():
    def total_of_counts(step):
        crowd, _, tiles, _ = tiled_survey(2, step)
        counts = tiles[["file_rad"]].assign(n=3)
        return crowdsweep.total(crowd, counts, count_column="n", tiles=tiles, algorithm="given").total[0]

    assert total_of_counts(200) == 12
    with pytest.raises(crowdsweep.InputError, match="bare counts of tiles that overlap"):
        total_of_counts(150)
