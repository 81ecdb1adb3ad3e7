import json

import pytest

import crowdsweep
from tests.support.studies import SHARED, needs_shared, simulated, table


def scaled(marks, unit):
    return marks.assign(x=marks.x * unit, y=marks.y * unit)


def test_what_is_taken_is_printed_and_stored_and_the_same_command_resumes(cli, study, out):
    command = ["sweep", *study, "--out", out, "--no-report", "--auto", "--min-samples", "4,6"]
    taken = cli(*command).err.split("Taken from the study: ")[1].splitlines()[0].split()
    stored = json.loads((out / "sweep.json").read_text())
    assert stored["auto"] == ["max_distance", "epsilon", "shape_weight"]
    assert taken[::2] == ["--max-distance", "--epsilon", "--shape-weight"]
    assert stored["grid"]["min_samples"] == [4, 6]
    assert stored["settings"]["max_distance"] == float(taken[1]) != 100
    size = len(crowdsweep.load(out).all)
    for again in command, [word for word in command if word != "--auto"] + taken:
        assert f"{size} of {size} combinations are already finished" in cli(*again).err


def test_a_given_match_distance_stays(study, out):
    crowdsweep.sweep(*study, out=out, report=False, auto=True, max_distance=100, min_samples=4, epsilon=9)
    stored = json.loads((out / "sweep.json").read_text())
    assert (stored["auto"], stored["settings"]["max_distance"]) == (["shape_weight"], 100)
    assert stored["grid"]["shape_weight"][-1] > 1.2  # The simulated volunteers are less sure of y.


@pytest.mark.parametrize("algorithm", ["dbscan", "consensus"])
@pytest.mark.parametrize("unit", [1e-6, 1e11])
def test_the_unit_changes_nothing(algorithm, unit):
    tables, options = simulated(images=6, volunteers=30), {"algorithm": algorithm, "auto": True, "shape_weight": 1}
    plain = crowdsweep.sweep(*tables, **options)
    other = crowdsweep.sweep(*(scaled(marks, unit) for marks in tables), **options)
    assert other.all.F1.equals(plain.all.F1)
    assert other.validation["held_out"] == plain.validation["held_out"] > 0.7


@pytest.mark.parametrize(
    ("design", "options"),
    [({}, {"algorithm": "hdbscan", "min_samples": 3, "shape_weight": 1}), ({"shape": "circle"}, {"shape": "circle"})],
)
def test_it_needs_no_users_for_any_algorithm_shape_or_unit(design, options):
    volunteers, experts = simulated(images=5, **design)
    if not design:
        volunteers, experts = scaled(volunteers, 1e11), scaled(experts, 1e11)
    assert crowdsweep.sweep(volunteers.drop(columns="user"), experts, auto=True, **options).all.F1.max() > 0.6


def test_counts_give_a_grid_and_no_match_distance(out):
    volunteers, experts = simulated()
    counts = experts.groupby("file_rad").size().reset_index(name="n")
    result = crowdsweep.sweep(scaled(volunteers, 1e-3), counts, out=out, report=False, count_column="n", auto=True)
    assert result.all.count_rmse.min() < 1.5
    assert "max_distance" not in json.loads((out / "sweep.json").read_text())["auto"]


@pytest.mark.parametrize(("marks", "cause"), [([0, 0, 0], "all in one place"), ([0], "alone")])
def test_marks_without_a_spread_are_refused(marks, cause):
    with pytest.raises(crowdsweep.InputError, match=f"--auto .* {cause}"):
        crowdsweep.sweep(table(a=marks), table(a=[0]), auto=True)


@needs_shared
@pytest.mark.parametrize(
    ("name", "experts", "options", "tuned"),
    [
        ("mars_simulated", "experts", {"max_distance": 100}, 0.839),
        ("pedestrians", "experts_with_empty_images", {"max_distance": 100}, 0.948),
        ("spots_microscope", "experts", {"max_distance": 4}, 0.796),
        ("spots_dense", "experts", {"max_distance": 4}, 0.842),
        ("spots_three_experts", "first_expert", {"max_distance": 10}, 0.739),
        ("mitoses", "experts", {"max_distance": 25}, 0.808),
        ("pedestrian_boxes", "experts", {"shape": "box"}, 0.914),
        ("cell_boxes", "experts", {"shape": "box"}, 0.965),
    ],
)
def test_it_does_as_well_as_a_grid_made_for_the_study_and_raises_no_doubt(name, experts, options, tuned):
    files = (SHARED / "data" / name / f"{role}.csv" for role in ("volunteers", experts))
    validation = crowdsweep.sweep(*files, auto=True, objective="pooled_F1", **options).validation
    assert validation["held_out"] > tuned - 0.015
    assert validation["doubts"] == []
