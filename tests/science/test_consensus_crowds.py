"""Consensus with idle viewers, with few viewers, and with marks that someone made twice."""

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from tests.science.test_consensus import consensus, crowd
from tests.support.accuracy import TRIALS, cut_to, with_idle_viewers
from tests.support.studies import SHARED, both_engines, needs_shared, simulated, table


def boxes(*marks):
    return pd.DataFrame(marks, columns=["user", "x", "kind"]).assign(file_rad="a", y=40, width=40, height=20)


@both_engines
@pytest.mark.parametrize("skill", [0, 1])
def test_one_person_s_doubled_box_does_not_split_the_object(engine, skill):
    options = {"shape": "box", "class_column": "kind", "skill": skill, "engine": engine}
    twice = ("u1", 40, "gull"), ("u1", 41, "gull")
    found = consensus(boxes(*twice, ("u2", 39, "gull"), ("u3", 42, "gull")), **options)
    assert found[["x", "fraction"]].to_numpy().tolist() == [[pytest.approx(40.5, abs=0.05), 1]]
    terns = (("u3", 41, "tern"), ("u4", 40, "tern"), ("u5", 41, "tern"))
    found = consensus(boxes(*twice, ("u2", 40, "gull"), *terns), **options)
    assert found[["class", "class_share"]].to_numpy().tolist() == [["tern", 0.6]]


def test_nor_does_a_double_click_among_three_viewers():
    marks = crowd(3)
    doubled = pd.concat([marks, marks[marks.user == "u0"].assign(x=lambda own: own.x + 0.5)])
    assert consensus(doubled, min_share=0).marks.tolist() == [4] * 60


@both_engines
def test_thousands_of_identical_marks_are_one_object(engine):
    assert consensus(
        table(a=[(5, 5, user % 10) for user in range(4000)]), engine=engine, despite_doubts=True
    ).marks.tolist() == [4000]


def test_a_lone_mark_counts_for_less_with_each_viewer():
    def lone_share(viewers):
        marks = pd.concat([crowd(viewers), crowd(1, 1).head(1).assign(x=5000)])
        return consensus(marks, min_share=0).query("x > 4000").share.item()

    assert [lone_share(viewers) for viewers in (2, 3, 5)] == pytest.approx([0.4, 0.25, 1 / 7], abs=0.03)


@pytest.mark.parametrize("viewers", [2, 3])
def test_a_thorough_volunteer_is_not_outvoted_by_those_who_gave_up(viewers):
    marks = crowd(viewers).eval("x = x + 1000 * file_rad").assign(file_rad="a").query("user == 'u0' or x < 250")
    assert len(consensus(marks, despite_doubts=True)) == 60
    assert not consensus(marks, returns="skills", despite_doubts=True).careless.any()


def test_someone_who_clicks_everywhere_is_not_taken_for_thorough():
    places = np.random.default_rng(0).uniform(0, 1000, (2, 3000))
    flood = pd.DataFrame({"file_rad": np.arange(3000) % 10, "x": places[0], "y": places[1], "user": "child"})
    assert len(consensus(pd.concat([crowd(4), flood]))) == 60


def test_two_viewers_cannot_judge_each_other(out):
    rows = consensus(crowd(2), returns="skills")
    assert (rows.hit_rate.isna().all(), rows.weight.tolist()) == (True, [1, 1])
    crowdsweep.sweep(crowd(2), crowd(1), algorithm="consensus", radius=10, min_share=0.3, skill=1, out=out)
    assert "hit rate" not in (out / "report.html").read_text()


@pytest.mark.parametrize("kind", ["newcomers", "regulars", "counted"])
@pytest.mark.parametrize("skill", [0, 1])
def test_idle_viewers_hardly_change_a_catalogue(kind, skill):
    marks = simulated(20, volunteers=40)[0]
    diluted = with_idle_viewers(marks, kind, evenly=not skill)
    options = {"viewers_column": "viewers"} if kind == "counted" else {}
    found, expected = consensus(diluted, skill=skill, **options), consensus(marks, skill=skill)
    assert len(found) == pytest.approx(len(expected), rel=0.04)
    assert found.fraction.max() < 0.7


@pytest.mark.parametrize("kind", ["regulars", "counted"])
def test_an_image_s_only_object_is_kept_however_many_were_idle(kind):
    diluted = with_idle_viewers(crowd(images=30).query("x < 50"), kind)
    assert len(consensus(diluted, viewers_column="viewers" if kind == "counted" else None)) == 30


def test_those_who_never_mark_leave_its_share_as_it_is():
    marks = crowd().query("x < 50")
    assert consensus(with_idle_viewers(marks, "newcomers")).share.tolist() == pytest.approx([1] * 10, abs=0.05)


@pytest.mark.parametrize("counted", [False, True])
def test_those_who_saw_nothing_on_a_nearly_empty_image_still_count(counted):
    false = table(empty=[(7, 7, "u0"), *([] if counted else [(None, None, f"u{user}") for user in range(1, 6)])])
    marks = pd.concat([crowd(), false]).assign(viewers=6)
    assert consensus(marks, viewers_column="viewers", returns="counts")["count"].tolist() == [6] * 10 + [0]


@needs_shared
def test_a_tile_of_planet_four_where_most_viewers_marked_nothing():
    marks = pd.read_csv(SHARED / "data" / "planet_four" / "few_markers.csv")
    found, groups = consensus(marks), consensus(marks, skill=0, min_share=0).query("volunteers >= 8")
    gaps = np.hypot(*(groups[axis].to_numpy()[:, None] - found[axis].to_numpy() for axis in "xy"))
    assert (gaps.min(axis=1) < 5).sum() >= len(groups) - 2 >= 11
    assert len(found) <= 30


@pytest.mark.slow
@needs_shared
def test_one_more_viewer_never_clearly_hurts_a_study_with_many_who_gave_up():
    [trial] = (trial for trial in TRIALS if trial.name == "spots_three_experts")
    marks = pd.read_csv(trial.files[0])
    scores = [np.mean([trial.without_expert(cut_to(marks, n, seed)) for seed in range(3)]) for n in (2, 3, 4)]
    assert scores[0] > 0.52
    assert np.diff(scores).min() > -0.02
