"""What the page shows of each kind of study."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.store.folder import SweepFolder
from crowdsweep.sweeps.confidence import best_forecasts
from crowdsweep.sweeps.loading import finished_sweep
from crowdsweep_common.clustering.registry import ALGORITHMS
from tests.report.pages import ONE_SETTING, POINTS, Page, report_of
from tests.support.studies import simulated, table


def rows(columns, *values):
    return pd.DataFrame([("a", *row) for row in values], columns=["file_rad", *columns.split()])


def test_a_plain_study_has_only_the_sections_that_apply(out):
    result, page = report_of(out, *simulated(), **POINTS)
    assert {"classes", "counts", "volunteers", "agreement", "empty-images", "left-out", "doubt"}.isdisjoint(page.text)
    assert f"epsilon {result.best['epsilon']} " in page.text["recommendation"]
    assert f"held-out F1 is {result.validation['held_out']:.3f}" in page.text["recommendation"]
    best = result.intervals.iloc[0]
    assert f"{best.F1:.3f} (95% interval {best.F1_low:.3f} to {best.F1_high:.3f})" in page.text["own-score"]
    assert "mean of the images' mean distance" in page.text["header"]
    headings, *frontier = page.rows["frontier"]
    assert len(set(headings)) == len(headings)
    assert [float(row[headings.index("delta")]) for row in frontier] == result.pareto.delta.round(2).tolist()


def test_plot_gives_the_figure_of_the_page(out):
    result, page = report_of(out, *simulated(), **POINTS)
    figure, shown = json.loads(result.plot().to_json()), page.figures["trade-off"]
    assert [(each["x"], each["y"]) for each in figure["data"]] == [(each["x"], each["y"]) for each in shown["data"]]
    assert figure["layout"]["xaxis"] == shown["layout"]["xaxis"]
    assert page.drawn("trade-off", "combinations", "markers") == pytest.approx(result.all[["delta", "F1"]], abs=1e-5)


def test_one_of_anything_is_singular(out):
    _, page = report_of(out, table(a=[0, 1]), table(a=[0]), **ONE_SETTING)
    assert "1 image · 1 combination " in page.text["header"]
    assert "1 object · 1 expert mark · 1 match " in page.text["worst-0"]
    assert {"trade-off", "heat-map-0", "frontier"}.isdisjoint(page.text)


def test_boxes_are_drawn_as_boxes(out):
    columns = "x y width height"
    volunteers, experts = rows(columns, (10, 20, 8, 4), (10, 20, 12, 4)), rows(columns, (10, 20, 10, 6), (50, 50, 2, 2))
    _, page = report_of(out, volunteers, experts, shape="box", min_samples=2, epsilon=0.5)
    assert page.drawn("worst-0", "object", "lines").tolist() == [[5, 18], [15, 18], [15, 22], [5, 22], [5, 18]]
    assert page.drawn("worst-0", "expert mark", "lines")[:3].tolist() == [[5, 17], [15, 17], [15, 23]]
    assert page.drawn("worst-0", "missed", "lines")[:3].tolist() == [[49, 49], [51, 49], [51, 51]]
    assert "1 - IoU" in page.text["header"]


def test_circles_are_drawn_as_circles(out):
    volunteers, experts = rows("x y r", (10, 20, 4), (10, 20, 5)), rows("x y r", (10, 20, 5))
    _, page = report_of(out, volunteers, experts, shape="circle", min_samples=2, epsilon=0.5)
    for name, radius in (("object", 4.5), ("expert mark", 5)):
        assert np.hypot(*(page.drawn("worst-0", name, "lines") - [10, 20]).T) == pytest.approx([radius] * 65, abs=1e-3)


def test_classes_have_colours_a_table_and_a_confusion_matrix(out):
    marks = [(x, 0, name) for x, name in ((0, "gull"), (50, "gull"), (100, "tern"), (150, "tern"))]
    experts = rows("x y kind", (0, 0, "gull"), (50, 0, "auk"), (100, 0, "tern"), (200, 0, "gull"))
    _, page = report_of(out, rows("x y kind", *marks, *marks), experts, class_column="kind", **ONE_SETTING)
    assert page.rows["confusion"] == [
        ["", "auk", "gull", "tern", "missed"],
        ["auk", "0", "1", "0", "0"],
        ["gull", "0", "1", "0", "1"],
        ["tern", "0", "0", "1", "0"],
        ["false", "0", "0", "1", ""],
    ]
    assert page.rows["classes"][3] == ["tern", "0.667", "0.500", "1.000", "2", "1"]
    traces = page.figures["worst-0"]["data"]
    colour = {trace["name"]: trace["marker"]["color"] for trace in traces if trace["name"] in ("auk", "gull", "tern")}
    assert len(set(colour.values())) == 3
    assert next(t for t in traces if t["name"] == "clustered")["marker"]["color"] == [colour[m[2]] for m in marks * 2]


def test_an_images_classes_differ_in_colour_however_many_the_study_has(out):
    marks = pd.DataFrame({"file_rad": list("abbbbbbba"), "x": range(0, 900, 100), "y": 0, "kind": list("123456789")})
    _, page = report_of(out, pd.concat([marks, marks]), marks, class_column="kind", **ONE_SETTING)
    keys = {
        trace["name"]: trace["marker"]["color"] for trace in page.figures["worst-0"]["data"] if trace["name"].isdigit()
    }
    assert (list(keys), len(set(keys.values()))) == (["1", "9"], 2)


def test_several_experts_agreement_stands_beside_the_crowds_score(out):
    experts = table(a=[(0, 0, "ann"), (0, 0, "bob"), (50, 0, "bob"), (90, 0, "bob")])
    _, page = report_of(out, table(a=[0, 0]), experts, **ONE_SETTING)
    assert page.text["agreement"] == "0.500"
    assert "the crowd's is 0.750" in page.text["header"]
    assert "3 expert marks by “bob” · 1 match" in page.text["worst-0"]
    assert page.drawn("worst-0", "missed", "markers").tolist() == [[50, 0], [90, 0]]


def test_counts_are_plotted_against_the_experts_and_low_is_good(out):
    volunteers = table(a=[0, 0, 50, 50, 90], b=[0, 0], c=[0, 0], d=[0, 0, 20, 40, 60])
    experts = pd.DataFrame({"file_rad": list("abcd"), "n": [5, 1, 1, 0]})
    grid = {"min_samples": "1,2", "epsilon": "1,2", "shape_weight": "1,1.5"}
    result, page = report_of(out, volunteers, experts, count_column="n", **grid)
    assert page.drawn("counts", "images", "markers").tolist() == [[0, 1], [1, 1], [5, 2]]
    assert page.figures["counts"]["data"][0]["text"] == ["d", "b and 1 more", "a"]
    assert page.text["worst-0"].startswith("a 2 objects · the expert counted 5")
    assert page.text["bias"] == "-28.6%"
    assert page.figures["heat-map-2"]["data"][0]["marker"]["color"] == [round(result.all.count_rmse.min(), 5)] * 4
    assert [word for word in ("delta", "filter", "recall", "match") if word in page.text["main"].lower()] == []


def test_empty_and_unseen_images_are_explained(out):
    volunteers, experts = table(a=[0, 0], b=[0], unseen=[0]), table(a=[0], b=[], c=[], d=[])
    _, page = report_of(out, volunteers, experts, min_f1=0, objective="F1", **ONE_SETTING)
    for words in ("3 of the 4 images empty", "scores 0", "cannot pass 0.250", "has 1.000"):
        assert words in page.text["empty-images"]
    assert "1 image that the expert table lacks" in page.text["left-out"]
    assert "empty on 3 of the images; such an image has an F1 of 0" in page.text["methods"]
    assert "We left out 1 other image," in page.text["methods"]
    _, page = report_of(out, volunteers, experts, objective="pooled_F1", **ONE_SETTING)
    assert "F1 of 0" not in page.text["main"]


def test_chance_the_held_out_interval_and_the_confidence_stand_beside_the_score(out):
    result, page = report_of(out, *simulated(images=30), **POINTS)
    assert (
        "(95% interval {:.3f} to {:.3f})".format(*result.validation["held_out_interval"]) in page.text["recommendation"]
    )
    assert page.text["chance"] == f"{result.validation['chance']:.3f}"
    found = best_forecasts(finished_sweep(result)).calibration()
    assert f"is {found.brier:#.3g}, where a constant's is {found.constant_brier:#.3g}" in page.text["brier"]
    assert page.drawn("reliability", "objects", "markers")[:, 1] == pytest.approx(found.observed, abs=1e-5)


def test_a_steady_offset_is_shown_with_the_shift_that_mends_it(out):
    volunteers, experts = simulated()
    experts[["x", "y"]] += [5, -3]
    _, page = report_of(out, volunteers, experts, **POINTS)
    assert [float(part.split()[1]) for part in page.text["offset"].split(",")] == pytest.approx([-5, 3], abs=1)
    shift = re.search(r"--shift=(\S+)", page.text["header"])[1]
    assert "--shift" not in report_of(out / "again", volunteers, experts, shift=shift, **POINTS)[1].text["main"]


def test_doubts_take_the_place_of_the_recommendation_and_of_the_results_to_publish(out):
    volunteers, experts = simulated()
    result, page = report_of(out, volunteers, experts.assign(y=experts.y.max() - experts.y), **POINTS)
    assert page.text["doubt"].startswith("Do not rely on these scores")
    assert {"recommendation", "own-score", "reliability"}.isdisjoint(page.text)
    assert [doubt in page.text["header"] for doubt in result.validation["doubts"]] == [True, True]
    assert page.text["methods"].startswith("The scores of this sweep are in doubt")
    assert "The best combination" not in page.text["methods"]


def test_a_consensus_sweep_names_the_careless(out):
    volunteers, experts = simulated(images=40, volunteers=30, spammers=5)
    volunteers["user"] = "<i>" + volunteers.user.astype(str)
    _, page = report_of(out, volunteers, experts, algorithm="consensus", min_share="0.2,0.3")
    assert page.text["recommendation"].startswith("Use consensus with radius")
    spammers = {f"<i>{user}" for user in range(1, 6)}
    assert {row[0] for row in page.rows["careless"][1:]} == spammers
    marks = volunteers.groupby("user").x.count()
    assert {row[0]: int(row[1]) for row in page.rows["left-out-volunteers"][1:]} == marks[list(spammers)].to_dict()
    assert spammers.isdisjoint(row[0] for row in page.rows["finders"] + page.rows["precise"])
    assert sorted(page.figures["volunteers"]["data"][0]["text"]) == sorted(f"&lt;i&gt;{user}" for user in range(1, 31))


def test_without_skill_nobody_is_said_to_be_weighed_or_left_out(out):
    study = simulated(images=40, volunteers=30, spammers=5)
    _, page = report_of(out, *study, algorithm="consensus", min_share=0.3, skill=0)
    assert "left-out-volunteers" not in page.rows
    assert [word for word in ("weight max", "are left out", "Dawid") if word in page.text["methods"]] == []


def test_typical_images_of_counts_have_a_usual_number_of_objects(out):
    """Most images have a stray object and nothing to find, so the middle score is theirs."""
    counts = {f"empty_{n}": 0 for n in range(30)} | {f"full_{n}": n for n in range(1, 16)}
    marks = table(**{name: [100 * n for n in range(count or 1)] * 2 for name, count in counts.items()})
    experts = pd.DataFrame({"file_rad": list(counts), "n": list(counts.values())})
    _, page = report_of(out, marks, experts, count_column="n", min_samples=2, epsilon=5, shape_weight=1)
    shown = [int(re.search(r"counted (\d+)", page.text[f"typical-{n}"])[1]) for n in range(4)]
    assert all(4 <= count <= 12 for count in shown)


def test_a_setting_that_fails_the_filter_is_not_recommended(out):
    _, page = report_of(out, *simulated(), min_f1=0.999, **POINTS)
    assert page.text["recommendation"].startswith("No combination passes the filter of F1 > 0.999")


@pytest.mark.parametrize("objective", ["F1", "pair_F"])
def test_when_nothing_passes_or_even_matches(out, objective):
    experts = table(**{name: [0] for name in "abcde"})
    result, page = report_of(out, table(a=[0]), experts, objective=objective, min_f1=1, **POINTS)
    assert "Use " not in page.text["header"]
    assert "The frontier is empty" in page.text["main"]
    assert result.plot().layout.yaxis.title.text == objective


@pytest.mark.parametrize(("unit", "origin"), [(1e-6, 0), (1e-7, 151.2), (1e4, 0)])
def test_marks_are_drawn_at_any_scale(out, unit, origin):
    xy = origin + unit * np.array([(0, 0), (1, 0.37), (40.11, 7), (41, 9)])
    volunteers, experts = table(a=list(map(tuple, xy))), table(a=[tuple(xy[0])])
    _, page = report_of(out, volunteers, experts, **ONE_SETTING | {"epsilon": 5 * unit, "max_distance": 5 * unit})
    assert (page.drawn("worst-0", "clustered", "markers") - xy) / unit == pytest.approx(0, abs=1e-3)
    assert np.ptp(page.figures["worst-0"]["layout"]["xaxis"]["range"]) / unit == pytest.approx(44, abs=2)
    assert float(page.text["delta"]) / unit == pytest.approx(np.hypot(0.5, 0.185), rel=2e-3)


def test_every_cell_of_a_heat_map_holds_the_best_of_what_its_label_says(out):
    result, page = report_of(out, *simulated(images=3), min_samples="3,4", epsilon="3:30:0.1", shape_weight=1)
    cells = page.figures["heat-map-0"]["data"][0]
    covered = 0
    for score, (epsilons, min_samples) in zip(cells["marker"]["color"], cells["customdata"], strict=True):
        own = result.all[result.all.epsilon.between(*map(float, epsilons.split(" to ")))]
        assert score == round(own[own.min_samples == int(min_samples)].F1.max(), 5)
        covered += len(own) / 2
    assert covered == len(result.all)


def test_a_large_grid_stays_a_small_page(out):
    result, page = report_of(out, *simulated(images=5), min_samples="2:6", epsilon="1:30:0.1", shape_weight="1:1.4:0.1")
    assert len(result.all) > 7000
    assert 100 < len(page.drawn("trade-off", "combinations", "markers")) < 6000


@pytest.mark.parametrize("findings_kept", [True, False])
def test_outdated_rows_are_shown_without_todays_objects(out, monkeypatch, findings_kept):
    _, before = report_of(out, *simulated(), **POINTS)
    monkeypatch.setitem(ALGORITHMS, "dbscan", replace(ALGORITHMS["dbscan"], version=99))
    if not findings_kept:
        SweepFolder(out).statistics.unlink()
    page = Page(crowdsweep.write_report(out))
    assert "another release's DBSCAN" in page.text["outdated"]
    assert page.text["bias"] == before.text["bias"]
    assert set(page.figures) == {"trade-off", "heat-map-0"}


def test_hdbscan_from_the_sweep_to_the_catalogue(study, out):
    axes = {"min_cluster_size": "4,6", "min_samples": 3, "shape_weight": "1,1.4"}
    result, page = report_of(out, *study, algorithm="hdbscan", jobs=1, **axes)
    assert list(result.results) == ["F1", "delta", *axes]
    assert "Use HDBSCAN with min_cluster_size" in page.text["recommendation"]
    rows = crowdsweep.evaluate(*study, algorithm="hdbscan", engine="sklearn", **result.results.iloc[0, 2:].to_dict())
    assert rows.F1.mean() == pytest.approx(result.all.F1.max(), abs=1e-12)
    assert len(crowdsweep.apply(study[0], from_sweep=out)) == rows.clusters.sum()
