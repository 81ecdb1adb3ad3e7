"""The recommended row and its sentence, for curves that are made to order."""

from dataclasses import replace

import numpy as np
import pytest

import crowdsweep
from crowdsweep.efforts.result import EffortResult
from crowdsweep.efforts.statistics import Effort
from crowdsweep.store.journal import Outcomes
from crowdsweep_common.effort.replay import grid_of
from tests.support.efforts import OPTIONS, small_study
from tests.support.studies import table


def answer_to(result, fixed, settled=(), blocks=20, noise=0):
    """The F1 of 2, 4, 6, 8 and 10 viewers, and the views and F1 of a settled row."""
    rows = {f"fixed {2 * (at + 1)}": (2 * (at + 1), score) for at, score in enumerate(fixed)}
    rows |= {"settled 0.5": settled} if settled else {}
    manifest = replace(result._effort.manifest, grid=grid_of([1], rows), folds_made=blocks)
    outcomes, random = Outcomes(manifest), np.random.default_rng(0)
    for position, (views, score) in enumerate(rows.values()):
        matches = 1000 * score + noise * random.permutation(np.linspace(-1000, 1000, blocks))
        sums = {"images": 1, "views": views, "matches": matches, "clusters": 1000, "experts": 1000}
        by_block = {name: np.broadcast_to(values, blocks) for name, values in sums.items()}
        outcomes.succeed(position, {name: [values.sum(), *values] for name, values in by_block.items()})
    return EffortResult(Effort(manifest, result._effort.study, outcomes, result._effort.standing), None).summary


FLAT = 0.7, 0.85, 0.895, 0.899, 0.9


@pytest.mark.parametrize(
    ("curve", "rule", "words"),
    [
        ({"fixed": FLAT}, "fixed 6", "6 viewers an image are enough: that saves 40% of the views, and costs 0.005 in"),
        ({"fixed": FLAT, "settled": (5.5, 0.9)}, "fixed 6", "6 viewers an image are enough"),
        ({"fixed": FLAT, "settled": (3, 0.88)}, "fixed 6", "6 viewers an image are enough"),
        ({"fixed": FLAT, "settled": (5.3, 0.892)}, "settled 0.5", "A mean of 5.3 viewers is enough"),
        ({"fixed": (0.6, 0.7, 0.75, 0.78, 0.8)}, "fixed 10", "More viewers would help"),
        ({"fixed": FLAT, "blocks": 4}, "fixed 6", "too small to tell: it has 4 scored images"),
        ({"fixed": (0.6, 0.7, 0.7, 0.7, 0.7), "noise": 0.25}, "fixed 4", "too small to tell: the recommended row may"),
        ({"fixed": (0.1,) * 5}, "fixed 2", "Even all the viewers score only 0.100"),
    ],
)
def test_the_answer(result, curve, rule, words):
    summary = answer_to(result, **curve)
    assert "{rule} {limit}".format(**summary["recommended"]) == rule
    assert words in " ".join([summary["answer"], *summary["doubts"]])
    assert summary["more_would_help"] == ("More" in words)
    assert ("cannot tell" in summary["answer"]) == bool(summary["doubts"])


def test_a_match_that_dwarfs_the_objects_is_doubted_and_auto_mends_it():
    volunteers, _ = small_study(5, 3)
    options = OPTIONS | {"max_distance": 5000}
    assert "dwarfs the spacing of the objects" in crowdsweep.effort(volunteers, **options).summary["doubts"][0]
    assert "dwarfs" not in str(crowdsweep.effort(volunteers, **options | {"max_distance": None}, auto=True))


def test_counts_that_the_crowd_is_nowhere_near_are_doubted(caplog):
    volunteers, experts = small_study(6, 3)
    counts = experts[["file_rad"]].drop_duplicates().assign(n=1)
    said = str(crowdsweep.effort(volunteers, counts, count_column="n", orders=1, folds=2, jobs=1))
    assert "no better than finding nothing" in said
    assert "Settled images, by a row in doubt" in said
    assert "before you retire any image" in caplog.text


def test_one_image_gives_a_curve_but_no_gain(cli, tmp_path, out):
    table(a=[(1, 1, "u"), (2, 1, "v"), (1, 2, "w")]).to_csv(tmp_path / "one.csv", index=False)
    said = cli("effort", tmp_path / "one.csv", "--out", out, "--orders", 2)
    assert "too small to tell" in said.out
    assert "!\nWarning: This result is in doubt" in said.err
    assert said.err.splitlines()[-1].startswith("Warning: Do not use this result")
    assert (out / "images.csv").read_text() == "file_rad,viewers,objects,gain,settled\na,3,1,,True\n"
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
