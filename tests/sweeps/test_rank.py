import json
import shutil

import pandas as pd
import pytest

import crowdsweep
from tests.support.studies import CHECKOUT, simulated

GOOD = {"min_samples": "4,5", "epsilon": "10,14", "shape_weight": 1.4}
POOR = GOOD | {"epsilon": 3}


def test_the_best_comes_first_and_a_twin_is_like_it(cli, study, tmp_path):
    folders = [tmp_path / name for name in ("poor", "good", "shifted")]
    for folder, options in zip(folders, (POOR, GOOD, GOOD | {"shift": (0.1, -0.3)}), strict=True):
        crowdsweep.sweep(*study, out=folder, report=False, **options)
    rows = json.loads(cli("rank", *folders, "--json").out)
    expected = []
    for folder, like_best in (folders[1], True), (folders[2], True), (folders[0], False):
        validation = crowdsweep.load(folder).validation
        scores = {"held_out": validation["held_out"], "interval": validation["held_out_interval"]}
        expected.append({"folder": str(folder), **scores, "like_best": like_best})
    assert rows == expected == crowdsweep.rank(*folders).to_dict("records")
    assert [line.split()[-1] for line in cli("rank", *folders).out.splitlines()] == ["best", "yes", "yes", "no"]


def test_pairing_tells_apart_sweeps_whose_intervals_overlap():
    tables = simulated(images=30)
    rivals = (crowdsweep.sweep(*tables, min_samples=least, epsilon=14, shape_weight=1.4) for least in (5, 10))
    rows = crowdsweep.rank(*rivals)
    assert rows.interval[1][1] > rows.interval[0][0]
    assert rows.like_best.tolist() == [True, False]


def test_algorithms_and_modes_of_classes_can_be_ranked():
    tables = simulated(images=6, classes=2, volunteers=30)
    methods = GOOD, GOOD | {"classes": "separate"}, {"algorithm": "consensus"}
    rows = crowdsweep.rank(*(crowdsweep.sweep(*tables, class_column="class", **method) for method in methods))
    assert sorted(rows.folder) == ["sweep 1", "sweep 2", "sweep 3"]
    assert rows.held_out.is_monotonic_decreasing


def test_the_volunteers_tables_may_differ():
    volunteers, experts = simulated()
    tables = volunteers[::3], volunteers, pd.concat([volunteers, pd.DataFrame({"file_rad": ["new"], "user": "u"})])
    rows = crowdsweep.rank(*(crowdsweep.sweep(marks, experts, **GOOD) for marks in tables))
    assert (rows.folder.tolist(), rows.like_best.tolist()) == (["sweep 2", "sweep 3", "sweep 1"], [True, True, False])


def test_the_least_error_of_a_count_comes_first():
    volunteers, experts = simulated()
    counts = experts.groupby("file_rad").size().reset_index(name="n")
    grids = GOOD | {"min_samples": 1}, GOOD
    rows = crowdsweep.rank(*(crowdsweep.sweep(volunteers, counts, count_column="n", **grid) for grid in grids))
    assert (rows.folder.tolist(), rows.like_best.tolist()) == (["sweep 2", "sweep 1"], [True, False])


def test_a_folder_of_format_1_can_be_ranked(out):
    stored = CHECKOUT / "tests" / "stored_folders"
    shutil.copytree(stored / "format_1" / "finished", out)
    new = crowdsweep.sweep(stored / "simulated_volunteers.csv", stored / "simulated_experts.csv", **POOR)
    assert crowdsweep.rank(new, out).folder.tolist() == [str(out), "sweep 1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seed": 1}, "their folds.*--seed 0 and 1"),
        ({"folds": 3}, "their folds.*--folds 5 and 3"),
        ({"group_by": "site"}, "their folds.*--group-by None and site"),
        ({"max_distance": 50}, "their scoring.*--max-distance"),
        ({"matching": "optimal"}, "their scoring.*--matching"),
        ({"objective": "pooled_F1"}, "their scoring.*--objective F1 and pooled_F1"),
        ({"ignore_classes": True}, "their study: the experts' answers.*--class-column"),
        ({"pool_experts": True}, "their study: the experts' answers.*--pool-experts"),
        ({"x_column": "other"}, "their study: the experts' answers"),
    ],
)
def test_sweeps_that_differ_are_refused_by_name(options, cause):
    tables = [marks.assign(site=marks.file_rad.str[-1], other=marks.x + 1) for marks in simulated(classes=2, experts=2)]
    with pytest.raises(crowdsweep.InputError, match=f"sweep 1 and sweep 2 .*{cause}"):
        crowdsweep.rank(crowdsweep.sweep(*tables, **GOOD), crowdsweep.sweep(*tables, **GOOD, **options))


def test_one_sweep_or_no_held_out_score_is_refused():
    tiny = crowdsweep.sweep(*simulated(images=3), **GOOD)
    for sweeps, cause in ([tiny], "two or more"), ([tiny, tiny], "too few images"):
        with pytest.raises(crowdsweep.InputError, match=cause):
            crowdsweep.rank(*sweeps)


def test_a_doubted_sweep_is_warned_of(study, caplog):
    volunteers, experts = map(pd.read_csv, study)
    crowdsweep.rank(*(crowdsweep.sweep(volunteers, experts, shift=(dx, 0), **GOOD) for dx in (0, 300)))
    assert "The scores of sweep 2 are in doubt" in caplog.text
    assert "sweep 1 are" not in caplog.text
