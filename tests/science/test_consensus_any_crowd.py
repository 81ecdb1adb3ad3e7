"""Consensus where few agree, on frames, on tiny studies and on huge ones."""

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep_common.clustering import consensus_grouping, consensus_learning
from crowdsweep_common.evaluator import find_objects
from crowdsweep_common.plan import Plan
from tests.science.test_consensus import consensus, crowd, marks_of
from tests.support.crowds import Crowd, contest
from tests.support.outlines import neighbours
from tests.support.studies import SHARED, both_engines, needs_shared, simulated, table


def two_of_three():
    """On each image two viewers agree within 2 pixels, and the third is elsewhere. Also gives the true places."""
    places = [(100 + 40 * image, 100 + 15 * image) for image in range(12)]
    rows = []
    for image, (x, y) in enumerate(places):
        clicks = (x - 1, y), (x + 1, y), (x + 300, y + (150 if image % 2 else -90))
        rows += [(f"p{image:02}", f"u{(image + turn) % 6}", *click) for turn, click in enumerate(clicks)]
    return pd.DataFrame(rows, columns=["file_rad", "user", "x", "y"]), places


@pytest.mark.parametrize("options", [{}, {"radius": 20}, {"skill": 0}])
def test_the_scale_comes_from_the_two_who_agree(options):
    marks, places = two_of_three()
    np.testing.assert_allclose(consensus(marks, **options)[["x", "y"]], places, atol=0.5)
    assert consensus(marks, returns="skills", **options)[["offset_x", "offset_y"]].abs().max().max() < 1


def test_a_given_radius_governs_what_is_learned():
    # By its scale, one volunteer is a little off. Within a radius of 3, they mark other things than the rest do.
    marks = crowd().assign(x=lambda own: own.x // 100 * 100 + own.x % 100 / 4, y=lambda own: own.y / 4)
    marks = marks.assign(x=marks.x + 4 * (marks.user == "u1") + 4 * (marks.user == "u2") * np.resize([-1, 1], 360))
    usual, narrow = (consensus(marks, returns="skills", **each).set_index("user") for each in ({}, {"radius": 1.5}))
    assert usual.hit_rate.u1 > 0.9
    assert narrow.hit_rate.u1 < 0.5
    assert narrow.offset_x.abs().max() < 0.7


def test_apply_learns_as_its_sweep_did_under_unusual_radii():
    volunteers, experts = simulated(8, volunteers=20)
    sweep = crowdsweep.sweep(volunteers, experts, algorithm="consensus", radius="6,2000", skill=1, min_f1=0)
    learned = crowdsweep.apply(volunteers, from_sweep=sweep, returns="skills", despite_doubts=True)
    assert learned.equals(consensus(volunteers, returns="skills"))


@pytest.mark.parametrize(
    ("clicks", "expected"),
    [
        ([(101, 100), (103, 100)], [(102, 100)]),
        ([(101, 100), (102, 100), (103, 100)], [(102, 100)]),
        ([(100, 100), (400, 300)], [(100, 100), (400, 300)]),
        ([(99, 100), (101, 100), (400, 10)], [(100, 100)]),
        ([(100, 100), (100, 100), (400, 10)], [(100, 100)]),
    ],
)
def test_one_image_with_one_click_each(clicks, expected):
    found = consensus(table(a=[(*click, user) for user, click in enumerate(clicks)]))
    np.testing.assert_allclose(found[["x", "y"]], expected, atol=0.5)


def test_with_one_viewer_to_an_image_every_mark_is_an_object():
    marks = table(a=[(0, 0, "a"), (1, 0, "a"), (300, 7, "a")], b=[(0, 0, "b")], c=[(None, None, "b")])
    assert consensus(marks)[["x", "y"]].to_numpy().tolist() == [[0, 0], [1, 0], [300, 7], [0, 0]]


@both_engines
def test_marks_on_two_frames_may_be_one_thing_and_are_one_vote(engine):
    clicks = [(0, "a", 0), (8, "a", 1), (8, "a", 2), (4, "b", 0)]
    marks = pd.DataFrame(clicks, columns=["x", "user", "frame"]).assign(file_rad="a", y=0)
    found = consensus(marks, radius=10, engine=engine)
    assert found[["marks", "volunteers", "share"]].to_numpy().tolist() == [[4, 2, 1]]
    assert found.x.item() == pytest.approx((16 / 3 + 4) / 2, abs=0.3)
    assert len(consensus(marks.assign(frame=[0, 0, 0, 1]), radius=10, engine=engine)) == 2


@needs_shared
def test_peaks_that_a_third_of_the_viewers_marked_again_on_other_frames(cli, tmp_path):
    cli("extract", SHARED / "cases" / "frames.csv", "--out", tmp_path)
    assert len(crowdsweep.apply(tmp_path / "volunteers.csv")) == 47


@pytest.mark.parametrize("shape", ["ellipse", "rotated-box", "box", "circle"])
def test_one_stray_does_not_drag_an_object(shape):
    radii = np.array([230, 240, 250, 260, 280, 320, 350, 488])
    places = {"x": [254, 255, 256, 254, 255, 256, 254, 18], "y": [258] * 7 + [120]}
    sizes = {"rx": radii, "ry": radii / 2, "width": 2 * radii, "height": radii, "r": radii, "angle": 15}
    marks = pd.DataFrame({"file_rad": "g", "user": range(8), **places, **sizes})
    found = consensus(marks, shape=shape, radius=0.85)
    assert found.marks.tolist() == [8]
    np.testing.assert_allclose(found[["x", "y"]], [[255, 258]], atol=2)


def test_no_offset_takes_an_object_away_from_its_marks():
    marks = crowd().assign(x=lambda own: own.x + 4 * (own.user == "u1"))
    marks = pd.concat([marks, table(alone=[(77, 33, "u1")]).astype({"file_rad": str})]).astype({"file_rad": str})
    assert consensus(marks)[["x", "y"]].iloc[-1].tolist() == pytest.approx([77, 33])


@pytest.mark.parametrize(
    "kind",
    [
        Crowd(viewers=3, choosing=0.6),
        Crowd(viewers=10, choosing=0.6),
        Crowd(viewers=5, recall=0.3, strays=0.02),
        Crowd(viewers=15, strays=4),
        Crowd(viewers=10, objects=3, size_range=50),
        Crowd(viewers=5, spammers=0.4, spam_clusters=True),
        Crowd(viewers=10, repeats=0.4),
    ],
    ids=["two places", "rivals", "missed", "strays", "sizes", "spam", "repeats"],
)
def test_it_keeps_up_with_a_tuned_dbscan(kind):
    result = contest(kind)
    assert result.consensus > result.dbscan - 0.03
    assert not result.doubted


def drawn(shape):
    if shape in ("point", "box"):
        marks = simulated(12, shape=shape, volunteers=25, spammers=3)[0]
        lengths = marks.columns.drop(["file_rad", "user"])
        return marks.assign(**(marks[lengths] / 5).round())  # Whole pixels tie.
    return neighbours(shape, images=4, viewers=6)[0].round()


def partition(labels):
    """Each mark's object, named by the least of its marks' `row`s."""
    first = labels.groupby(["file_rad", "cluster"]).row.transform("min").where(labels.cluster >= 0, -1)
    return dict(zip(labels.row, first, strict=True))


@pytest.mark.parametrize("shape", ["point", "box", "line", "ellipse"])
def test_the_order_of_the_rows_changes_nothing(shape):
    marks = drawn(shape).drop_duplicates()
    marks = marks.assign(row=np.arange(len(marks)))
    tables = marks, marks.sample(frac=1, random_state=0)
    first, second = (consensus(each, shape=shape, returns="labels", keep_columns=True) for each in tables)
    assert partition(first.astype({"row": int})) == partition(second.astype({"row": int}))
    first, second = (consensus(each, shape=shape, returns="skills") for each in tables)
    assert first.equals(second)


@pytest.mark.parametrize("shape", ["point", "box", "line", "ellipse"])
def test_some_images_get_the_objects_that_they_have_among_all(shape):
    marks = marks_of(drawn(shape), shape=shape)
    fitted = consensus_learning.learn(marks, compiled=True)
    setting = {"radius": fitted.default_radius, "skill": 1, "min_share": 0.2}
    whole = find_objects(marks, Plan("consensus"), fitted, setting)
    some = find_objects(marks.take(np.array([1, 3])), Plan("consensus"), fitted, setting)
    rows = np.isin(whole.images, [1, 3])
    assert rows.any()
    assert np.array_equal(some.geometry, whole.geometry[rows])
    assert np.array_equal(some.share, whole.share[rows])


def test_volunteers_outside_the_sample_are_judged_too_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(consensus_learning, "_SAMPLE_OF_PLAIN", 600)
    volunteers, _ = Crowd(viewers=8, spammers=0.25).simulate(marks=10_000)
    # Each works on a twentieth of the images, and then gives way to a newcomer.
    volunteers["user"] = volunteers.user.map("{:02}".format) + "/" + (volunteers.file_rad // 25).astype(str)
    marks = marks_of(volunteers)
    alone, together = (consensus_learning.learn(marks, compiled=True, jobs=jobs) for jobs in (1, 3))
    assert all(np.array_equal(own, together.arrays()[name]) for name, own in alone.arrays().items())
    is_spammer = np.array([name < "08" for name in marks.user_names])
    is_known = alone.images_seen >= 4
    assert alone.careless[is_spammer & is_known].mean() > 0.9
    assert not alone.careless[~is_spammer].any()


@pytest.mark.parametrize("shape", ["ellipse", "polygon", "line", "box"])
def test_a_panel_finds_the_objects_that_all_the_viewers_would(shape, monkeypatch):
    marks = neighbours("rotated-box" if shape == "box" else shape, images=1, objects=4, viewers=45)[0]
    everyone = consensus(marks, shape=shape).sort_values("x")
    monkeypatch.setattr(consensus_grouping, "PANEL_SIZE", 20)
    by_panel = consensus(marks, shape=shape).sort_values("x")
    np.testing.assert_allclose(by_panel[["x", "y"]], everyone[["x", "y"]], atol=2)
    np.testing.assert_allclose(by_panel.volunteers, everyone.volunteers, atol=5)


def test_a_crowd_in_which_nobody_agrees_is_doubted():
    marks = Crowd(viewers=3).simulate(marks=600)[0]
    marks["x"] *= 1 + marks.user  # Each has a unit of their own.
    with pytest.raises(crowdsweep.InputError, match="same units and origin"):
        crowdsweep.apply(marks)
