"""Verdicts and objects' numbers, once more people have looked."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.store.review_folder import ReviewFolder, ReviewRecord
from tests.support.later_exports import first_viewers, numbers_over_exports
from tests.support.studies import SHARED, needs_shared, simulated

SETTING = {"min_samples": 2, "epsilon": 2.5}


def marks(*xs, image="a", label="gull"):
    """Each mark is another person's. The scale is 1, so a row reaches 2."""
    rows = [(image, x, 0, f"u{number}", label) for number, x in enumerate(xs)]
    rows += [("z", x + user, 0, f"u{user}", "tern") for x in range(0, 500, 50) for user in range(2)]
    return pd.DataFrame(rows, columns=["file_rad", "x", "y", "user", "class"])


def judged(early, **said):
    """A table from --doubtful, with only the rows that have these verdicts at these places."""
    table = crowdsweep.apply(early, returns="doubtful", **SETTING).query("file_rad == 'a'")
    verdicts = {x: word for word, xs in said.items() for x in xs}
    return table.assign(verdict=table.x.map(verdicts)).dropna(subset="verdict")


def corrected(later, verdicts):
    found = crowdsweep.apply(later, corrections=verdicts, out="c.csv", **SETTING)
    set_aside = json.loads(Path("c.csv.json").read_text())["corrections"]["counts"]["set_aside"]
    return found.query("file_rad == 'a'").x.tolist(), set_aside


TWO = 10, 11, 12, 15, 16


@pytest.mark.parametrize(
    ("said", "later", "left"),
    [
        pytest.param({"no": [15.5]}, TWO, ([11], 0), id="the same export"),
        pytest.param({"no": [15.5]}, (*TWO, 17), ([11], 0), id="one more mark"),
        pytest.param({"no": [15.5]}, (*TWO, 14), ([13], 1), id="merged with its neighbour"),
        pytest.param({"no": [15.5]}, (*TWO, 17, 18, 19), ([11, 17], 1), id="mostly other marks"),
        pytest.param({"no": [15.5], "yes": [11]}, (*TWO, 14), ([11], 1), id="merged with a yes"),
        pytest.param({"yes": [15.5]}, (*TWO, 14), ([13], 1), id="a yes that is swallowed"),
        pytest.param({"yes": [11, 15.5]}, (*TWO, 14), ([11, 15.5], 0), id="two that were confirmed"),
        pytest.param({"yes": [15.5]}, (*TWO, 17, 18, 19, 20, 21), ([11, 15.5], 0), id="a yes that has grown"),
        pytest.param({"no": [15.5]}, (10, 11, 12, 14.75, 15.25), ([11, 15], 1), id="its marks are gone"),
    ],
)
def test_a_verdict_follows_its_marks(said, later, left):
    assert corrected(marks(*later), judged(marks(*TWO), **said)) == left


def test_a_no_with_nothing_beside_it_holds_however_many_mark_the_place():
    assert corrected(marks(15, 16, 15.25, 15.5, 15.75), judged(marks(15, 16), no=[15.5])) == ([], 0)


def test_a_verdict_that_was_set_aside_is_asked_again_and_the_others_are_carried():
    verdicts = judged(marks(*TWO, 40, 41), no=[15.5, 40.5])
    added = pd.DataFrame({"file_rad": ["a"], "x": 70.0, "y": 0.0, "class": "tern", "verdict": "yes"})
    later = marks(*TWO, 40, 41, 14)
    again = crowdsweep.apply(later, corrections=pd.concat([verdicts, added]), returns="doubtful", **SETTING)
    assert dict(again.query("file_rad == 'a'")[["x", "verdict"]].to_numpy()) == {13: "", 40.5: "no", 70: "yes"}
    assert corrected(later, again) == ([13, 70], 0)


def test_a_no_by_place_alone_spares_the_object_that_it_merged_with():
    rows = pd.DataFrame({"file_rad": "a", "x": [11.5, 14], "y": 0, "kept": True, "verdict": ["", "no"]})
    assert corrected(marks(*TWO, 14), rows) == ([13], 1)


def test_the_time_of_a_verdict_says_which_is_the_later():
    row = judged(marks(*TWO), no=[15.5])
    newest_first = [row.assign(verdict="yes", time="2026-02-01T09:00:00Z"), row.assign(time="2026-01-01T09:00:00Z")]
    assert corrected(marks(*TWO), pd.concat(newest_first)) == ([11, 15.5], 0)
    with pytest.raises(InputError, match="'1/2/26' is no time"):
        corrected(marks(*TWO), row.assign(time="1/2/26"))


@pytest.mark.parametrize("dropped", [[], ["marks_shown", "marks_beside"]], ids=["with codes", "without"])
def test_a_row_that_is_edited_in_a_spreadsheet_is_applied_or_refused(dropped):
    table = crowdsweep.apply(marks(10, 11, 40, 41), returns="doubtful", **SETTING).drop(columns=dropped)
    is_edited = (table.file_rad == "a") & (table.x == 40.5)
    moved = table.assign(x=table.x + 12 * is_edited)
    assert corrected(marks(10, 11, 40, 41), moved.assign(verdict=np.where(is_edited, "yes", ""))) == ([10.5, 52.5], 0)
    for edited in (moved, table.assign(**{"class": table["class"].mask(is_edited, "tern")})):
        edited.to_csv("d.csv", index=False)
        with pytest.raises(InputError, match=f"d.csv, line {is_edited.argmax() + 2}: .* has no verdict"):
            corrected(marks(10, 11, 40, 41), "d.csv")


def test_an_added_object_has_no_share():
    volunteers = simulated(4)[0]
    row = pd.DataFrame({"file_rad": volunteers.file_rad[:1], "x": -500, "y": -500, "verdict": "yes"})
    added = crowdsweep.apply(volunteers, corrections=row).query("checked == 'added'")
    assert added[["marks", "volunteers", "fraction", "share"]].to_numpy().tolist() == [[0, 0, 0, 0]]


@pytest.mark.parametrize("name", ["c.csv", "c.parquet", "c.geojson"])
def test_objects_keep_their_numbers_and_none_is_used_twice(name):
    classed = SETTING | {"class_column": "class"}

    def update(*xs, **more):
        found = crowdsweep.apply(marks(*xs, **more), previous=name, out=name, changes="changes.csv", **classed)
        changes = pd.read_csv("changes.csv")
        return dict(found.query("file_rad == 'a'")[["x", "cluster"]].to_numpy()), changes[
            ["cluster", "change"]
        ].to_numpy().tolist()

    crowdsweep.apply(marks(10, 11, 40, 41), out=name, **classed)
    assert update(70, 71, 40, 41, 42, 10, 11) == ({70.5: 2, 41: 1, 10.5: 0}, [[2, "new"]])
    assert update(40, 41, 42) == ({41: 1}, [[0, "gone"], [2, "gone"]])
    assert update() == ({}, [[1, "gone"]])
    assert update(70, 71) == ({70.5: 3}, [[3, "new"]])
    assert update(70, 71, label="skua") == ({70.5: 3}, [[3, "reclassified"]])


def test_verdicts_from_the_page_and_from_a_spreadsheet_all_count(cli):
    study = marks(10, 11, 40, 41, 70, 71)
    study.to_csv("v.csv", index=False)
    Path("review").mkdir()
    review = ReviewFolder("review")
    review.write_record(ReviewRecord("point", "class", None, 0))
    judged(study, no=[10.5, 40.5]).to_csv(review.corrections, index=False)
    judged(study, yes=[40.5], no=[70.5]).to_csv("d.csv", index=False)
    both = "--corrections", "review", "--corrections", "d.csv"
    cli("apply", "v.csv", "--min-samples", "2", "--epsilon", "2.5", *both, "--out", "c.csv")
    assert pd.read_csv("c.csv").query("file_rad == 'a'").x.tolist() == [40.5]
    assert corrected(study, ["d.csv", "review"]) == ([], 0)
    with pytest.raises(InputError, match="only one review"):
        corrected(study, ["review", "review"])


def test_a_forgotten_option_loses_neither_verdicts_nor_numbers():
    study = marks(10, 11, 40, 41)
    verdicts = judged(study, no=[10.5])
    corrected(study, verdicts)
    with pytest.raises(InputError, match="Give the same --corrections again"):
        crowdsweep.apply(study, previous="c.csv", out="c.csv", **SETTING)
    crowdsweep.apply(study, previous="c.csv", out="c.csv", corrections=verdicts, **SETTING)
    with pytest.raises(InputError, match=r"Give --previous c\.csv"):
        corrected(study, verdicts)


def test_a_number_does_not_pass_to_other_marks_in_the_same_place():
    first = crowdsweep.apply(marks(10, 10.5), **SETTING)
    labels = crowdsweep.apply(marks(11.5, 12), previous=first, returns="labels", **SETTING)
    assert labels.cluster[:2].tolist() == [1, 1]


def test_a_previous_catalogue_that_does_not_fit_is_refused():
    first = crowdsweep.apply(marks(10, 11, 40, 41), out="first.csv", **SETTING)
    for options, cause in [
        ({"changes": "x.csv"}, "needs --previous"),
        ({"previous": first.assign(file_rad=first.file_rad + "?")}, "none of this study's images"),
        ({"previous": first.assign(cluster=0)}, "cluster 0 twice on 'a'"),
        ({"previous": first.assign(cluster="x")}, "a whole number"),
        ({"previous": first.assign(x="?")}, "is not a number.$"),
        ({"previous": "first.csv", "changes": "first.csv"}, "would overwrite"),
    ]:
        with pytest.raises(InputError, match=cause):
            crowdsweep.apply(marks(10, 11), **SETTING, **options)


@pytest.fixture(scope="module")
def penguins(tmp_path_factory):
    (export,) = (SHARED / "zooniverse" / "penguins").glob("*.csv")
    crowdsweep.extract(export, out=(folder := tmp_path_factory.mktemp("penguins")))
    return pd.read_csv(folder / "volunteers.csv", dtype={"file_rad": str})


@needs_shared
def test_penguins_keep_their_numbers_over_three_exports(penguins):
    thirds = [first_viewers(penguins, share, seed=1) for share in (0.34, 0.67, 1)]
    stayed, kept, passed_on = numbers_over_exports(thirds)
    assert (kept >= 0.99 * stayed > 1000, passed_on) == (True, 0)


@needs_shared
def test_a_no_to_a_duplicate_spares_the_penguin_beside_it(penguins):
    early = penguins[penguins.user != penguins.groupby("file_rad").user.transform("last")]

    def near(table):
        own = table[table.file_rad == "20860265"]
        return own.assign(away=np.hypot(own.x - 113, own.y - 455)).query("away < 20").sort_values("away")

    duplicate = near(crowdsweep.apply(early, returns="doubtful")).nsmallest(1, "volunteers")
    after = crowdsweep.apply(penguins, corrections=duplicate.assign(verdict="no"))
    assert near(after).volunteers.max() == near(crowdsweep.apply(penguins)).volunteers.max() >= 8
