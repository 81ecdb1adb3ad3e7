"""Outlines, ellipses, rotated boxes and lines, and a shape that the architecture page adds, through the commands."""

import json
import re
from itertools import cycle, product

import pandas as pd
import pytest
import shapely
from pycocotools.coco import COCO

import crowdsweep
from crowdsweep_common.shapes.registry import SHAPES
from tests.report.pages import Page
from tests.support.drawings import DRAWN, drawn_study
from tests.support.studies import CHECKOUT, both_engines, needs_shared, reference_files, tables_of, write_study

ALONE = {"min_samples": 1, "epsilon": 0.5}
RING = "POLYGON ((0 0, 30 0, 30 30, 0 30, 0 0), (10 10, 10 20, 20 20, 20 10, 10 10))"
ALGORITHMS = {
    "dbscan": ["--min-samples", "2,3"],
    "hdbscan": ["--min-samples", 2, "--min-cluster-size", 3],
    "consensus": ["--min-share", "0.2,0.4"],
}


def marks_of(shape, *marks):
    return pd.DataFrame(marks, columns=SHAPES[shape].columns).assign(file_rad="a")


@pytest.fixture
def diamonds(monkeypatch):
    example = re.search(
        r"## Adding a shape.*?```python\n(.*?)```", (CHECKOUT / "docs/reference/architecture.md").read_text(), re.S
    )
    exec(example[1], names := {})
    monkeypatch.setitem(SHAPES, "diamond", names["DIAMOND"])
    return [table.assign(r=table[["rx", "ry"]].max(axis=1)) for table in drawn_study("ellipse")]


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "algorithm"), [*zip(DRAWN, cycle(ALGORITHMS)), *product(["diamond"], ALGORITHMS)])
def test_from_a_sweep_to_its_report_and_a_catalogue(cli, tmp_path, out, diamonds, shape, algorithm):
    tables = write_study(tmp_path, *(diamonds if shape == "diamond" else drawn_study(shape)))
    options = "--shape", shape, "--class-column", "class", "--algorithm", algorithm, *ALGORITHMS[algorithm]
    cli("sweep", *tables, "--out", out, "--auto", *options)
    result = crowdsweep.load(out)
    assert (result.all.pooled_F1.max() > 0.8, result.validation["chance"] < 0.2) == (True, True)
    assert len(Page(out / "report.html").drawn("typical-0", "object", "lines")) >= 2
    geojson = tmp_path / "objects.geojson"
    cli("apply", tables[0], "--from", out, "--confidence", "--format", "geojson", "--out", geojson)
    features = json.loads(geojson.read_text())["features"]
    assert 28 <= len(features) <= 36
    for feature in features:
        centre, said = shapely.geometry.shape(feature["geometry"]).centroid, feature["properties"]
        assert (centre.x, centre.y) == pytest.approx((said["x"], said["y"]))
        assert said["classification"]["name"] == said["class"]


@both_engines
def test_panoptic_quality_is_the_default_for_polygons_and_can_be_asked_of_boxes(engine):
    marks, experts = marks_of("box", (5, 5, 10, 10), (50, 5, 4, 4)), marks_of("box", (5, 4, 10, 8))
    as_polygons = [
        marks_of(
            "polygon", *(shapely.Polygon(ring).wkt for [ring] in SHAPES["box"].outlines(each.iloc[:, :4].to_numpy()))
        )
        for each in (marks, experts)
    ]
    outlined = crowdsweep.sweep(*as_polygons, shape="polygon", engine=engine, **ALONE)
    boxed = crowdsweep.sweep(marks, experts, shape="box", objective="PQ", engine=engine, **ALONE)
    assert outlined.results.columns[0] == "PQ"
    assert [*outlined.all.PQ, *boxed.all.PQ] == pytest.approx([0.8 / 1.5] * 2)
    assert "PQ" not in crowdsweep.sweep(marks, experts, shape="box", **ALONE).all


def test_lines_have_no_panoptic_quality():
    with pytest.raises(crowdsweep.InputError, match="lines have no area"):
        crowdsweep.sweep(*drawn_study("line", images=1), shape="line", objective="PQ")


def test_the_columns_of_the_catalogues():
    triangle = crowdsweep.apply(
        marks_of("polygon", "POLYGON ((100 60, 130 60, 100 90, 100 60))"), shape="polygon", **ALONE
    )
    assert triangle.iloc[0, 3:6].to_dict() == {"x": 110, "y": 70, "area": 450}
    line = crowdsweep.apply(marks_of("line", (3, 4, 0, 0)), shape="line", **ALONE)
    assert line.iloc[0, 2:9].to_dict() == {"x1": 0, "y1": 0, "x2": 3, "y2": 4, "x": 1.5, "y": 2, "length": 5}


@pytest.mark.parametrize("shape", DRAWN)
def test_a_setting_that_finds_nothing_gives_an_empty_catalogue(tmp_path, shape):
    volunteers, experts = drawn_study(shape, images=1)
    options = {"shape": shape, "min_samples": 99, "epsilon": 0.5}
    assert crowdsweep.apply(volunteers, out=tmp_path / "c.json", format="coco", **options).empty
    assert set(crowdsweep.evaluate(volunteers, experts, returns="matches", **options).outcome) == {"missed"}


def test_coco_keeps_a_hole(tmp_path):
    crowdsweep.apply(
        marks_of("polygon", RING), shape="polygon", out=(path := tmp_path / "c.json"), format="coco", **ALONE
    )
    coco = COCO(path)
    coco.imgs[1] |= {"width": 40, "height": 40}
    assert (coco.annToMask(coco.anns[1]).sum(), coco.anns[1]["area"], coco.anns[1]["bbox"]) == (
        800,
        800,
        [0, 0, 30, 30],
    )
    assert shapely.from_wkt(crowdsweep.apply(path, shape="polygon", **ALONE).polygon[0]).equals(shapely.from_wkt(RING))


def test_two_workers_give_the_same_outlines_as_the_plain_engine_here(cli, fleet, tmp_path, out):
    sweep = ["sweep", *write_study(tmp_path, *drawn_study("polygon")), "--shape", "polygon", "--no-report"]
    sweep += ["--min-samples", 3, "--epsilon", "0.3,0.5", "--outline-share", "0.3,0.5"]
    fleet.workers(2)
    cli(*sweep, "--out", out, "--broker", fleet.url)
    cli(*sweep, "--out", tmp_path / "here", "--engine", "sklearn", "--jobs", 1)
    assert tables_of(out) == tables_of(tmp_path / "here")


@needs_shared
@pytest.mark.slow
def test_the_outlines_of_real_cells():
    grid = {"min_samples": 2, "epsilon": 0.99, "outline_share": "0.5,0.6"}
    result = crowdsweep.sweep(*reference_files("cell_outlines"), shape="polygon", min_iou=0.001, **grid)
    assert (1 - result.all.delta).tolist() == pytest.approx([0.779, 0.792], abs=0.001)
