"""The recommended row and its sentence, for curves that are made to order."""

import inspect
import re
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.efforts.statistics import Curve, doubts_about_score, doubts_about_size
from crowdsweep.efforts.summary import answer
from crowdsweep.store.journal import Outcomes
from crowdsweep_common.effort.replay import grid_of
from crowdsweep_common.study.study import Study
from tests.support.efforts import OPTIONS, first_viewers, small_study
from tests.support.studies import CHECKOUT, SHARED, needs_shared, table


def curve_of(result, fixed, settled=(), blocks=20, noise=0, tested_from=0):
    """The F1 of 2, 4, 6, 8 and 10 viewers, and the views and F1 of a settled row."""
    rows = {f"fixed {2 * (at + 1)}": (2 * (at + 1), score) for at, score in enumerate(fixed)}
    if settled:
        rows["settled 0.5"] = settled
    manifest = replace(result.manifest, grid=grid_of([1], rows), folds_made=blocks)
    outcomes = Outcomes(manifest)
    random = np.random.default_rng(0)
    for position, (views, score) in enumerate(rows.values()):
        matches = 1000 * score + noise * random.permutation(np.linspace(-1000, 1000, blocks))
        sums = {"images": 1, "views": views, "matches": matches, "clusters": 1000, "experts": 1000}
        by_block = {name: np.broadcast_to(values, blocks) for name, values in sums.items()}
        outcomes.succeed(position, {name: [values.sum(), *values] for name, values in by_block.items()})
    return Curve(manifest, outcomes, True, lambda rule: 0 if rule.limit >= tested_from else 0.2)


FLAT = 0.7, 0.85, 0.895, 0.899, 0.9


@pytest.mark.parametrize(
    ("curve", "rule", "words"),
    [
        ({"fixed": FLAT}, "fixed 6", "6 viewers an image are enough: that saves 40% of the views, and costs 0.005 in"),
        ({"fixed": FLAT, "settled": (5.5, 0.9)}, "fixed 6", "6 viewers an image are enough"),
        ({"fixed": FLAT, "settled": (3, 0.88)}, "fixed 6", "6 viewers an image are enough"),
        ({"fixed": FLAT, "settled": (5.3, 0.892)}, "settled 0.5", "A mean of 5.3 viewers is enough"),
        ({"fixed": FLAT, "tested_from": 8}, "fixed 8", "8 viewers an image are enough"),
        ({"fixed": FLAT, "tested_from": 10}, "fixed 10", "Nothing shows yet that fewer than 10 viewers are enough"),
        ({"fixed": (0.6, 0.7, 0.75, 0.78, 0.8)}, "fixed 10", "More viewers would help"),
        ({"fixed": FLAT, "blocks": 4}, "fixed 6", "too small to tell: it has 4 scored images"),
        ({"fixed": (0.6, 0.7, 0.7, 0.7, 0.7), "noise": 0.25}, "fixed 4", "too small to tell: the recommended row may"),
        ({"fixed": (0.1,) * 5}, "fixed 2", "Even all the viewers score only 0.100"),
    ],
)
def test_the_answer(result, curve, rule, words):
    curve = curve_of(result, **curve)
    doubts = doubts_about_score(curve, Study(None, None)) + doubts_about_size(curve)
    assert str(curve.rules[curve.recommended]) == rule
    assert words in (doubts[0].text if doubts else answer(curve))
    assert (curve.rising_from is not None) == ("More" in words)


def test_a_match_that_dwarfs_the_objects_is_doubted_and_is_not_the_default():
    volunteers, _ = small_study(5, 3)
    volunteers[["x", "y"]] /= 50
    assert (
        "dwarfs the spacing of the objects"
        in crowdsweep.effort(volunteers, **OPTIONS | {"max_distance": 100}).doubts[0].text
    )
    bare = crowdsweep.effort(volunteers, **OPTIONS | {"max_distance": None})
    assert "dwarfs" not in str(bare)
    assert bare.manifest.chosen["max_distance"] < 2


def test_counts_that_the_crowd_is_nowhere_near_are_doubted():
    volunteers, experts = small_study(6, 3)
    counts = experts[["file_rad"]].drop_duplicates().assign(n=1)
    result = crowdsweep.effort(volunteers, counts, count_column="n", tolerance=100, orders=1, folds=2, jobs=1)
    assert result.doubts
    assert result.settled == []


def test_an_expert_whose_y_is_flipped_raises_a_sweeps_doubt_and_settles_nothing(out):
    volunteers, experts = small_study(8, 4)
    flipped = experts.assign(y=experts.y.min() + experts.y.max() - experts.y)
    result = crowdsweep.effort(volunteers, flipped, out=out, report=False, **OPTIONS | {"max_distance": None})
    assert "y is flipped" in str(result)
    assert result.summary["answer"] == "This study cannot tell how many viewers are enough."
    assert (out / "settled.txt").read_text() == ""
    assert not result.images.settled.any()


def test_with_no_expert_a_limit_that_few_images_have_passed_settles_nothing():
    """Most images are below the limit, and so agree with themselves."""
    volunteers, _ = small_study(12, 4)
    viewers = pd.Series([2] * 10 + [4] * 2, sorted(set(volunteers.file_rad)))
    result = crowdsweep.effort(first_viewers(volunteers.dropna(), viewers), tolerance=0.15, **OPTIONS)
    assert result.effort.score[1] > 0.85
    assert result.summary["answer"].startswith("Nothing shows yet that fewer than 4 viewers are enough")
    assert result.settled == []


@needs_shared
def test_the_first_third_of_penguins_retires_nothing(cli, tmp_path):
    export = pd.read_csv(SHARED / "zooniverse" / "penguins" / "classifications.csv").sort_values("created_at")
    export.head(len(export) // 3).to_csv(tmp_path / "third.csv", index=False)
    cli("extract", tmp_path / "third.csv", "--task", "T0", "--out", tmp_path / "marks")
    assert crowdsweep.effort(tmp_path / "marks" / "volunteers.csv", orders=1, folds=2, jobs=1).settled == []


def test_settled_names_reach_the_manuals_command_whole_and_no_more_views_are_asked_for(cli, tmp_path):
    names = ["bay 1.jpg", "o'brien.jpg", 'a "b"', "c\\d", "e", "f"]
    marks = {name: [(x + at, 50, user) for x in (100, 400) for at, user in enumerate("uvwx")] for name in names}
    table(**marks).to_csv(tmp_path / "easy.csv", index=False)
    said = cli("effort", tmp_path / "easy.csv", "--out", tmp_path / "week-12", "--orders", 1, "--no-report")
    assert "Settled images: 6 of 6" in said.out
    assert "more views" not in said.err

    [command] = re.findall(r"^\$ (.*xargs.*)$", (CHECKOUT / "docs" / "effort.md").read_text(), re.M)
    command = re.sub(r"panoptes .*WORKFLOW_ID", r"printf '%s\\n'", command)
    passed = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert passed.splitlines() == sorted(names)


def test_no_score_column_is_offered():
    assert "score_column" not in inspect.signature(crowdsweep.effort).parameters
    assert "score_column" in inspect.signature(crowdsweep.sweep).parameters


def test_one_image_gives_a_curve_but_no_gain(cli, tmp_path, out):
    table(a=[(1, 1, "u"), (2, 1, "v"), (1, 2, "w")]).to_csv(tmp_path / "one.csv", index=False)
    said = cli("effort", tmp_path / "one.csv", "--out", out, "--orders", 2)
    assert "too small to tell" in said.out
    assert "retire no image" in said.err.splitlines()[-1]
    assert (out / "images.csv").read_text() == "file_rad,viewers,objects,gain,settled\na,3,1,,False\n"
    assert (out / "stops.csv").read_text() == "file_rad,limit,viewers\n"


@pytest.mark.parametrize(
    ("marks", "options", "words"),
    [
        (table(a=[1, 2]), {}, "needs to know who made each mark, and 2 of 2 marks have no user"),
        (table(a=[(1, 1, "u")], b=[(1, 1, "v")]), {}, "no image has more than one"),
        (table(a=[(1, 1, "u"), (None, None, "v")]), {}, "no image has marks by more than one volunteer"),
        (table(a=[1]), {"count_column": "n"}, "--count-column concerns the experts' table"),
        (table(a=[1]), {"orders": 0}, "--orders"),
        (table(a=[1]), {"tolerance": -1}, "--tolerance"),
    ],
)
def test_what_cannot_be_replayed_is_refused_with_its_cause(marks, options, words):
    with pytest.raises(crowdsweep.InputError, match=words):
        crowdsweep.effort(marks, **options)
