"""A replay is `apply` on the rows that were kept, and a stop knows nothing of what comes after it."""

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.store.draw import Draw
from crowdsweep.store.review_folder import ReviewFolder, ReviewRecord
from crowdsweep_common.effort.replay import checkpoints, fixed_rules
from tests.support.efforts import OPTIONS, catalogue_of, first_viewers, pooled_f1, small_study


def rows_kept(result, volunteers):
    for row in result.effort.itertuples():
        stops = result.stops[result.stops.limit == row.limit].set_index("file_rad").viewers
        yield row, first_viewers(volunteers, row.limit if row.rule == "fixed" else stops)


def test_each_row_is_apply_on_just_the_rows_kept(result):
    volunteers, experts = small_study()
    assert set(result.effort.rule) == {"fixed", "settled"}
    for row, kept in rows_kept(result, volunteers):
        assert row.score == pytest.approx(pooled_f1(catalogue_of(kept), experts, max_distance=15), abs=1e-12)
        assert row.views == kept[kept.file_rad.isin(experts.file_rad)].groupby("file_rad").user.nunique().mean()
        assert row.low < row.score < row.high


def test_with_no_expert_boxes_of_several_classes_agree_with_the_catalogue_from_all_viewers(caplog):
    volunteers, _ = small_study(5, 3, shape="box", classes=2)
    marks = {"shape": "box", "class_column": "class"}
    result = crowdsweep.effort(volunteers, orders=1, folds=2, **marks)
    final = catalogue_of(volunteers, **marks).drop(columns="user", errors="ignore")
    for row, kept in list(rows_kept(result, volunteers))[1::2]:
        assert row.score == pytest.approx(pooled_f1(catalogue_of(kept, **marks), final, **marks), abs=1e-12)
    assert (result.summary["score"], result.summary["all_viewers"]["score"]) == ("agreement", 1)
    assert dict(zip(result.images.file_rad, result.images.objects, strict=True)) == dict(final.file_rad.value_counts())
    assert "not accuracy" in caplog.text


def test_counts_are_scored_by_their_error():
    volunteers, experts = small_study(6, 3)
    counts = experts.file_rad.value_counts()
    result = crowdsweep.effort(volunteers, counts.reset_index(), count_column="count", orders=1, folds=2)
    for row, kept in list(rows_kept(result, volunteers))[::2]:
        errors = catalogue_of(kept).file_rad.value_counts().reindex(counts.index, fill_value=0) - counts
        assert row.score == pytest.approx(np.sqrt((errors**2).mean()))
    assert result.summary["tolerance"] == pytest.approx(0.05 * result.summary["all_viewers"]["score"])


def test_a_stop_does_not_move_with_the_experts_or_the_image_s_later_viewers(result):
    volunteers, experts = small_study()
    random = np.random.default_rng(0)
    image, limit, stop = result.stops.query("2 <= viewers <= 3").iloc[0]
    later = (volunteers.file_rad == image) & ~volunteers.index.isin(first_viewers(volunteers, stop).index)
    scrambled = pd.concat([volunteers[~later], *[volunteers[later].assign(user=lambda rows: -rows.user)] * 2])
    scrambled.loc[scrambled.user < 0, ["x", "y"]] = random.uniform(0, 400, (2 * later.sum(), 2))
    other = crowdsweep.effort(scrambled, experts.assign(x=random.permutation(experts.x)), **OPTIONS)

    both = result.stops.merge(other.stops, on=["file_rad", "limit"]).query("file_rad == @image and limit >= @limit")
    assert limit in set(both.limit)
    assert both.viewers_x.tolist() == both.viewers_y.tolist()
    gains = [each.images.set_index("file_rad").gain[image] for each in (result, other)]
    assert gains[1] > 1.2 * gains[0]  # With all its viewers, the scrambling does show.


def test_in_a_running_project_the_images_with_few_viewers_come_first(caplog):
    volunteers, _ = small_study(8, 6)
    names = sorted(set(volunteers.file_rad))
    viewers = pd.Series([1, 1, 1, 1, 1, 6, 6, 6], names)
    result = crowdsweep.effort(first_viewers(volunteers.dropna(), viewers), tolerance=1, **OPTIONS)
    assert result.images.gain.is_monotonic_decreasing
    assert result.images.viewers.tolist()[-3:] == [6, 6, 6]
    assert "leaves out any viewers who marked nothing" in caplog.text


def test_the_numbers_of_viewers_grow_in_steps_up_to_all():
    assert [rule.limit for rule in fixed_rules(28)] == [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 28]
    assert [rule.limit for rule in fixed_rules(2)] == [1, 2]
    assert checkpoints(14) == [*range(1, 11), 12]
    assert len(checkpoints(3000)) < 50


def test_of_a_review_only_the_images_of_an_even_draw_are_scored(tmp_path):
    volunteers, experts = small_study(16, 3)
    names = sorted(set(volunteers.file_rad))
    draw = Draw(0, {}).including(names, np.where(np.arange(16) < 4, 30, 0))
    signed_off = {names[image] for image in draw.order(names)[:10]} - {names[0]}
    review = ReviewFolder(tmp_path)
    draw.write(review.draw_file)
    review.write_record(ReviewRecord("point", None, None, 0, draws_by_count=True))
    experts[experts.file_rad.isin(signed_off)].to_csv(review.experts, index=False)

    even = draw.even_subsample(signed_off)
    assert len(even) < len(signed_off)
    of_even = crowdsweep.effort(volunteers, experts[experts.file_rad.isin(even)], **OPTIONS)
    assert crowdsweep.effort(volunteers, tmp_path, **OPTIONS).effort.equals(of_even.effort)
