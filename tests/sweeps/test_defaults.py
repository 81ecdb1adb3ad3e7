"""What a sweep, and `evaluate`, choose for the options that are left out, by default and under --auto."""

import json

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.store.draw import Draw
from crowdsweep.store.review_folder import ReviewFolder, ReviewRecord, SignOff
from tests.support.sound_studies import KINDS, sound_study
from tests.support.studies import SHARED, needs_shared, simulated, table, write_study


def scaled(marks, unit):
    return marks.assign(x=marks.x * unit, y=marks.y * unit)


def chosen_in(messages):
    [line] = [line for line in messages.splitlines() if line.startswith("Chosen for this study: ")]
    return line.split(": ")[1].split()


def test_marks_like_the_mars_studys_keep_the_usual_distance_and_grid(cli, study, out):
    chosen = " ".join(chosen_in(cli("sweep", *study, "--out", out, "--no-report").err))
    assert chosen == (
        "--shape point --max-distance 100 --min-samples 3:9 --epsilon 4:24:2 --shape-weight 0.9:1.9:0.1 --objective F1"
    )
    assert len(crowdsweep.load(out).all) == 847


@pytest.mark.parametrize("kind", ["dense spots", "wide scatter", "in degrees"])
def test_where_100_does_not_suit_a_bare_sweep_is_that_of_auto(kind):
    volunteers, experts, _ = sound_study(KINDS[kind], 20)
    bare = crowdsweep.sweep(volunteers, experts)
    assert bare.manifest.plan.max_distance != 100
    assert bare.all.equals(crowdsweep.sweep(volunteers, experts, auto=True).all)
    assert bare.doubts == []


def test_strays_do_not_set_the_distance_or_the_grid():
    places = np.random.default_rng(0).uniform(0, 2000, (30, 2, 2))
    rows = []
    for image, (true, stray) in enumerate(places):
        rows += [(image, "ann", *(true - 1)), (image, "bo", *(true + 1)), (image, "cy", *stray)]
    volunteers = pd.DataFrame(rows, columns=["file_rad", "user", "x", "y"])
    experts = pd.DataFrame(places[:, 0], columns=["x", "y"]).assign(file_rad=range(30))
    result = crowdsweep.sweep(volunteers, experts)
    assert result.manifest.plan.max_distance == 100
    assert result.all["epsilon"].max() < 100
    assert (result.all["F1"].max(), result.doubts) == (1, [])


def test_three_viewers_keep_the_distance_and_get_a_grid_of_their_own():
    result = crowdsweep.sweep(*sound_study(KINDS["three viewers"], 20)[:2])
    assert result.manifest.plan.max_distance == 100
    assert result.best["min_samples"] == 2


@pytest.mark.parametrize(("empty", "objective"), [(78, "pooled_F1"), (6, "pooled_F1"), (5, "F1")])
def test_many_empty_images_are_ranked_by_the_pooled_f1(empty, objective):
    volunteers = table(**{f"{image:03}": [0, 1, 2] * (image >= empty) for image in range(109)})
    experts = table(**{f"{image:03}": [1] * (image >= empty) for image in range(109)})
    result = crowdsweep.sweep(volunteers, experts, min_samples=3, epsilon=2, shape_weight=1)
    assert result.results.columns[0] == objective
    assert result.results[objective][0] > 0.95


def test_boxes_and_their_classes_need_no_option():
    result = crowdsweep.sweep(*simulated(images=6, shape="box", classes=2))
    assert result.manifest.chosen.items() >= {"shape": "box", "class_column": "class"}.items()
    assert result.classes["class"].tolist() == ["class_1", "class_2"]


def test_what_is_chosen_is_said_and_stored_and_gives_the_same_sweep_when_typed(cli, tmp_path, out):
    files = write_study(tmp_path, *(scaled(marks, 0.01) for marks in simulated()))
    command = ["sweep", *files, "--out", out, "--no-report", "--min-samples", "4,6"]
    chosen = chosen_in(cli(*command).err)
    stored = json.loads((out / "sweep.json").read_text())
    assert chosen[::2] == ["--shape", "--max-distance", "--epsilon", "--shape-weight", "--objective"]
    assert stored["chosen"]["max_distance"] == stored["settings"]["max_distance"] == float(chosen[3]) < 1
    assert stored["auto"] == ["max_distance", "epsilon", "shape_weight"]
    size = len(crowdsweep.load(out).all)
    assert f"{size} of {size} combinations are already finished" in cli(*command, *chosen).err


def test_a_folder_resumes_under_its_choices_whatever_would_now_be_chosen(out, monkeypatch):
    tables = [scaled(marks, 0.01) for marks in simulated()]
    first = crowdsweep.sweep(*tables, out=out, report=False, min_samples=4)
    crowdsweep.sweep(*tables, out=out, report=False, min_samples=4, epsilon=0.1)
    monkeypatch.setattr("crowdsweep.sweeps.defaults._TYPICAL", 0.1)
    assert crowdsweep.sweep(*tables, out=out, report=False, min_samples=4).all.equals(first.all)


def test_evaluate_scores_the_catalogue_that_apply_gives():
    volunteers, experts = (scaled(marks, 0.01) for marks in simulated())
    scores = crowdsweep.evaluate(volunteers, experts)
    assert scores.clusters.tolist() == crowdsweep.apply(volunteers).groupby("file_rad").size().tolist()
    assert scores.F1.mean() > 0.85
    # Under a distance of 100, any place would match.
    assert crowdsweep.evaluate(volunteers, experts.assign(y=4 - experts.y)).F1.mean() < 0.5


def test_in_evaluate_an_axis_of_dbscan_means_dbscan(cli, study):
    assert "--algorithm dbscan" in cli("evaluate", *study, "--min-samples", 4, "--epsilon", 10).err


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
        ("cell_boxes", "experts", {"ignore_classes": True}, 0.965),
    ],
)
def test_it_does_as_well_as_a_grid_made_for_the_study_and_raises_no_doubt(name, experts, options, tuned):
    files = (SHARED / "data" / name / f"{role}.csv" for role in ("volunteers", experts))
    validation = crowdsweep.sweep(*files, auto=True, objective="pooled_F1", **options).validation
    assert validation["held_out"] > tuned - 0.015
    assert validation["doubts"] == []


@needs_shared
@pytest.mark.parametrize("name", ["spots_microscope", "spots_dense", "spots_three_experts"])
def test_a_bare_sweep_of_real_spots_measures_its_distance_and_raises_no_doubt(name):
    files = (SHARED / "data" / name / f"{role}.csv" for role in ("volunteers", "experts"))
    result = crowdsweep.sweep(*files, min_samples=5)
    assert result.manifest.auto == ("max_distance", "epsilon", "shape_weight")
    assert result.doubts == []


def test_a_review_that_favours_crowded_images_does_not_bias_the_score(tmp_path):
    """The crowd finds a lone object, and just one of a crowded image's twenty."""
    counts = np.where(np.arange(2000) % 10 == 0, 20, 1)
    names = [f"{image:04}" for image in range(len(counts))]
    volunteers = table(**{name: [0, 1] for name in names})
    review = ReviewFolder(tmp_path)
    draw = Draw(0, {}).including(names, counts)
    draw.write(review.draw_file)
    drawn = draw.order(names)[:400]
    sign_offs = {names[image]: [SignOff(True, "me", "")] for image in drawn}
    review.write_record(ReviewRecord("point", None, None, 0, sign_offs, draws_by_count=True))
    experts = table(**{names[image]: [200 * place for place in range(counts[image])] for image in drawn})
    experts.assign(user="me").to_csv(review.experts, index=False)

    setting = {"min_samples": 2, "epsilon": 2, "shape_weight": 1, "max_distance": 10}
    on_all_images = np.mean(2 / (1 + counts))
    assert crowdsweep.sweep(volunteers, experts, **setting).all.F1[0] < on_all_images - 0.2
    assert crowdsweep.sweep(volunteers, tmp_path, **setting).all.F1[0] == pytest.approx(on_all_images, abs=0.04)
