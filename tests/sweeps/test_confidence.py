import json

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.sweeps.confidence import Forecasts, PurityCurve, best_forecasts
from crowdsweep.sweeps.loading import finished_sweep
from crowdsweep.sweeps.sections.reliability import _purity_figure
from crowdsweep.sweeps.sections.volunteers import volunteers as volunteers_section
from tests.support.studies import needs_shared, reference_files, simulated, table, write_study

# It takes many lookalikes for objects, so there is something to tell apart.
LAX = {"min_samples": 2, "epsilon": 12, "shape_weight": 1}


def recorded(catalogue):
    return json.loads(catalogue.with_suffix(".csv.json").read_text())["confidence"]


def test_the_confidence_is_calibrated_on_new_images():
    sweep = crowdsweep.sweep(*simulated(images=60), max_distance=20, **LAX)
    volunteers, experts = simulated(images=100, seed=1)
    catalogue = crowdsweep.apply(volunteers, from_sweep=sweep, confidence=True)
    assert catalogue.drop(columns="confidence").equals(crowdsweep.apply(volunteers, from_sweep=sweep))
    matches = crowdsweep.evaluate(volunteers, experts, max_distance=20, returns="matches", **LAX)
    marked = matches.outcome[matches.outcome != "missed"].to_numpy() == "match"
    for rows in catalogue.confidence < 0.2, catalogue.confidence.between(0.2, 0.8), catalogue.confidence > 0.8:
        assert marked[rows].mean() == pytest.approx(catalogue.confidence[rows].mean(), abs=0.1)
    assert np.mean((catalogue.confidence - marked) ** 2) < marked.var() / 2


def test_the_command_logs_and_records_the_scores_that_the_report_shows(cli, study, out, tmp_path):
    shown = best_forecasts(finished_sweep(crowdsweep.sweep(*study, out=out, report=False, **LAX))).calibration()
    messages = cli("apply", study[0], "--from", out, "--confidence", "--out", tmp_path / "c.csv").err
    assert f"Brier score {shown.brier:#.3g}, against {shown.constant_brier:#.3g} for a constant" in messages
    for name, value in vars(shown).items():
        assert recorded(tmp_path / "c.csv")[name] == pytest.approx(value, abs=1e-6)
    assert pd.read_csv(tmp_path / "c.csv").confidence.between(0, 1).all()


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({"experts": 3}, {"algorithm": "consensus", "min_share": 0.1}),
        ({}, {"algorithm": "hdbscan", "min_cluster_size": 3, "min_samples": 2, "shape_weight": 1}),
        ({"shape": "box", "classes": 2}, {"shape": "box", "class_column": "class", "min_samples": 2, "epsilon": 0.5}),
    ],
)
def test_every_algorithm_shape_and_reference_beats_the_constant(design, options, tmp_path):
    volunteers, experts = simulated(volunteers=30, **design)
    sweep = crowdsweep.sweep(volunteers, experts, min_f1=0, **options)
    crowdsweep.apply(volunteers, from_sweep=sweep, confidence=True, out=tmp_path / "c.csv")
    assert recorded(tmp_path / "c.csv")["brier"] < 0.9 * recorded(tmp_path / "c.csv")["constant_brier"]


def test_a_cut_gives_the_purity_and_the_completeness_that_it_promises_on_new_images(cli, out, tmp_path):
    crowdsweep.sweep(*simulated(images=60), out=out, max_distance=20, **LAX)
    files, catalogue = write_study(tmp_path, *simulated(images=100, seed=1)), tmp_path / "c.csv"
    said = cli("apply", files[0], "--from", out, "--purity", 0.9, "--out", catalogue, "--counts", tmp_path / "n.csv")
    cut, kept = recorded(catalogue)["cut"], pd.read_csv(catalogue)
    everything = crowdsweep.apply(files[0], from_sweep=out, confidence=True)
    assert len(everything) > (everything.confidence >= cut["confidence"]).sum() == len(kept)
    assert pd.read_csv(tmp_path / "n.csv")["count"].sum() == len(kept)
    found = crowdsweep.evaluate(kept, files[1], max_distance=20, min_samples=1, epsilon=0.001).sum(numeric_only=True)
    assert found.matches / found.clusters == pytest.approx(0.9, abs=0.04)
    assert found.matches / found.experts == pytest.approx(cut["completeness"], abs=0.08)
    low, high = cut["interval"]
    assert 0.8 < low < found.matches / found.clusters < high < 0.96
    assert f"95% interval of {low:.3f} to {high:.3f}" in said.err
    assert f"leaves a completeness of {cut['completeness']:.3f}" in said.err
    assert f"<td>0.9</td><td>{cut['confidence']}</td>" in (out / "report.html").read_text()
    assert crowdsweep.apply(files[0], from_sweep=out, purity=0.1).equals(everything)
    for purity, cause in (1, "cannot be reached. On held-out images the best cut gives 0.9"), (95, "from 0 to 1"):
        assert cause in cli("apply", files[0], "--from", out, "--purity", purity, "--out", catalogue, status=2).err


def test_a_purity_that_one_image_shows_has_no_interval():
    volunteers = table(a=[0, 1, 2, 50, 51, 52], b=[0, 1], c=[0, 1], d=[0, 1], e=[0, 1])
    experts = table(a=[1, 51], b=[], c=[], d=[], e=[])
    sweep = crowdsweep.sweep(volunteers, experts, min_f1=-1, **LAX)
    forecasts = Forecasts(*np.array([[0.9, 0.1], [0.5, 0.5], [1, 0], [1, 1]]), images=np.arange(2))
    curve = PurityCurve(forecasts, finished_sweep(sweep))
    assert curve.cut_for(0.7) == (0.9, 0.75, 0.5, None)
    assert curve.cut_for(0.5).interval == pytest.approx([0, 1], abs=0.01)


def test_a_table_without_users_is_judged_without_them(study, tmp_path):
    volunteers = pd.read_csv(study[0]).drop(columns="user")
    crowdsweep.apply(volunteers, from_sweep=crowdsweep.sweep(*study, **LAX), confidence=True, out=tmp_path / "c.csv")
    assert recorded(tmp_path / "c.csv")["features"] == ["marks", "marks_against_the_largest", "scatter"]


@pytest.mark.parametrize(("images", "expected"), [("a", 1.5 / 2), ("abcdef", 6.5 / 7)])
def test_where_every_object_matches_the_confidence_stays_short_of_certainty(images, expected):
    volunteers = table(**{name: [0, 1, 2] for name in images})
    sweep = crowdsweep.sweep(volunteers, table(**{name: [1] for name in images}), **LAX)
    confidence = crowdsweep.apply(volunteers, from_sweep=sweep, confidence=True).confidence
    assert confidence.tolist() == pytest.approx([expected] * len(images), abs=1e-5)
    assert list(crowdsweep.apply(table(z=[0]), from_sweep=sweep, confidence=True).confidence) == []


def first(volunteers, viewers):
    return volunteers[volunteers.groupby("file_rad").user.transform(lambda users: users.factorize()[0]) < viewers]


def assert_calibrated(volunteers, experts, sweep, **options):
    confidence = crowdsweep.apply(volunteers, from_sweep=sweep, confidence=True).confidence
    found = crowdsweep.evaluate(volunteers, experts, **sweep.best, **options).sum(numeric_only=True)
    assert confidence.mean() == pytest.approx(found.matches / found.clusters, abs=0.05)


@pytest.mark.parametrize("viewers", [1, 3])
def test_it_is_calibrated_for_the_viewers_that_each_image_has(viewers, tmp_path):
    options = {"max_distance": 20, "min_samples": 1, "epsilon": 12, "shape_weight": 1, "min_share": 0.3}
    sweep = crowdsweep.sweep(*simulated(images=40), **options)
    volunteers, experts = simulated(images=60, seed=1)
    assert_calibrated(first(volunteers, viewers), experts, sweep, max_distance=20)

    cut = volunteers.file_rad > "simulated_00030"
    tables = volunteers[~cut], first(volunteers[cut], viewers)
    apart = pd.concat([crowdsweep.apply(each, from_sweep=sweep, confidence=True) for each in tables])
    mixed = crowdsweep.apply(pd.concat(tables), from_sweep=sweep, confidence=True, out=tmp_path / "c.csv")
    assert mixed.confidence.tolist() == apart.confidence.tolist()
    assert viewers in recorded(tmp_path / "c.csv")["cut_to_viewers"]


@needs_shared
def test_it_is_calibrated_on_the_first_three_viewers_of_real_spots():
    volunteers, experts = map(pd.read_csv, reference_files("spots_microscope"))
    options = {"algorithm": "consensus", "max_distance": 4}
    assert_calibrated(first(volunteers, 3), experts, crowdsweep.sweep(volunteers, experts, **options), **options)


def test_a_setting_for_many_viewers_is_not_silently_used_on_few_nor_the_reverse(cli, study, out, tmp_path):
    few = first(pd.read_csv(study[0]), 3)
    few.to_csv(cut := tmp_path / "few.csv")
    for tuned, other, words in (
        (study[0], cut, "about 3. On those"),
        (cut, study[0], "about 3 viewers, but"),
    ):
        crowdsweep.sweep(tuned, study[1], out=(folder := out / tuned.stem), report=False, min_f1=0, **LAX)
        assert words in cli("apply", other, "--from", folder, "--out", tmp_path / "c.csv").err
        assert "viewers, but" not in cli("apply", tuned, "--from", folder, "--out", tmp_path / "c.csv").err


def test_it_needs_a_sweep_against_marks():
    volunteers = table(a=[0, 1, 2])
    with pytest.raises(crowdsweep.InputError, match=r"--confidence .* needs --from"):
        crowdsweep.apply(volunteers, confidence=True, **LAX)
    sweep = crowdsweep.sweep(volunteers, pd.DataFrame({"file_rad": ["a"], "n": [1]}), count_column="n", **LAX)
    with pytest.raises(crowdsweep.InputError, match=r"--confidence .* only counts"):
        crowdsweep.apply(volunteers, from_sweep=sweep, confidence=True)


@needs_shared
@pytest.mark.parametrize(("name", "distance"), [("spots_microscope", 4), ("mitoses", 25), ("pedestrians", 100)])
def test_it_beats_the_constant_on_real_studies(name, distance):
    found = best_forecasts(
        finished_sweep(crowdsweep.sweep(*reference_files(name), auto=True, max_distance=distance))
    ).calibration()
    assert found.brier < found.constant_brier


def test_the_report_and_apply_make_one_cut_though_some_images_had_few_viewers(out, tmp_path):
    volunteers, experts = simulated(images=60)
    few = volunteers.file_rad > "simulated_00055"
    volunteers = pd.concat([volunteers[~few], first(volunteers[few], 3)])
    crowdsweep.sweep(volunteers, experts, out=out, max_distance=20, **LAX)
    crowdsweep.apply(volunteers, from_sweep=out, purity=0.9, out=tmp_path / "c.csv")
    assert (
        f"<td>0.9</td><td>{recorded(tmp_path / 'c.csv')['cut']['confidence']}</td>" in (out / "report.html").read_text()
    )


def test_a_report_on_careful_volunteers_calls_none_careless_and_its_purity_does_not_plunge():
    sweep = crowdsweep.sweep(*simulated(volunteers=20), algorithm="consensus", radius=30, min_share=0.1, skill=1)
    assert volunteers_section(finished_sweep(sweep))["careless"] == []
    curve = PurityCurve(best_forecasts(finished_sweep(sweep)), finished_sweep(sweep))
    assert _purity_figure(curve)["data"][0]["y"][-1] >= 0.9
