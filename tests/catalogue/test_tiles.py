"""`--tiles`: each object of a survey once, in its real place."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from PIL import Image

import crowdsweep
from crowdsweep import InputError
from crowdsweep_common.shapes.registry import SHAPES
from tests.support.accuracy import TRIALS
from tests.support.studies import SHARED, needs_shared
from tests.support.tiling import ONE_OWNER, with_and_without_tiles

MARS = "IAU_2015:49910"


def tiles(*lefts, **more):
    """Tiles of 100 pixels in a row, named a, b, c."""
    names = list("abcdef"[: len(lefts)])
    return pd.DataFrame({"file_rad": names, "scene": "s", "width": 100, "height": 100, "left": lefts, "top": 0} | more)


def clicks(**places):
    """Three people see each tile, and mark each of its objects a pixel apart."""
    rows = [(name, x + user - 1, y, f"u{user}") for name, own in places.items() for x, y in own for user in range(3)]
    rows += [(name, None, None, f"u{user}") for name in places for user in range(3)]
    return pd.DataFrame(rows, columns=["file_rad", "x", "y", "user"])


def boxes(**corners):
    rows = [
        (name, (left + right) / 2, (top + bottom) / 2, right - left, bottom - top, user)
        for name, own in corners.items()
        for left, top, right, bottom in own
        for user in ("ann", "bo")
    ]
    return pd.DataFrame(rows, columns=["file_rad", "x", "y", "width", "height", "user"])


def places(marks, table, **options):
    found = crowdsweep.apply(marks, tiles=table, **options)
    return list(zip(found.file_rad, found.scene_x.round(1), found.scene_y.round(1), strict=True))


@pytest.mark.parametrize(
    ("seen", "counted"),
    [
        pytest.param({"a": [(70, 50)], "b": [(10, 50)]}, [("a", 70, 50)], id="on both"),
        pytest.param({"a": [(90, 2)], "b": [(30, 2)]}, [("b", 90, 2)], id="along the top"),
        pytest.param({"a": [(79.5, 50)], "b": [(20.4, 50)]}, [("a", 79.5, 50)], id="each on its own side"),
        pytest.param({"a": [(80.4, 50)], "b": [(19.5, 50)]}, [("a", 80.4, 50)], id="each on the other side"),
        pytest.param({"a": [(10, 10), (95, 50)], "b": []}, [("a", 10, 10)], id="which its owner did not see"),
        pytest.param({"a": [(95, 50)]}, [("a", 95, 50)], id="where nobody viewed the other"),
    ],
)
def test_an_object_in_an_overlap_counts_once(seen, counted):
    assert places(clicks(**seen), tiles(0, 60)) == counted


def test_an_object_that_is_marked_on_both_sides_of_a_border_counts_once():
    found = places(clicks(a=[(99.5, 50), (101, 10)], b=[(0.25, 50), (0.25, 80)]), tiles(0, 100))
    assert [place[1:] for place in found] == [(99.5, 50), (101, 10), (100.2, 80)]


def test_two_scenes_of_one_place_stay_apart():
    marks = clicks(a=[(70, 50)], b=[(70, 50)])
    assert len(places(marks, tiles(0, 0))) == 1
    assert len(places(marks, tiles(0, 0, day=["May", "June"]), scene_column="day")) == 2


def test_scenes_that_are_spelled_nearly_alike_are_a_warning(caplog):
    places(clicks(a=[(70, 50)], b=[(10, 50)]), tiles(0, 60, scene=["marsh", "Marsh"]))
    assert "These scenes differ only in case" in caplog.text


def test_a_tile_may_be_enlarged_and_its_axes_may_be_hours_and_kilometres():
    table = tiles(6, 7, right=[8, 8], top=80, bottom=0, width=[100, 400])
    assert places(clicks(a=[(25, 25), (75, 50)], b=[(200, 50)]), table) == [("a", 6.5, 60), ("b", 7.5, 40)]


@pytest.mark.parametrize("left", [100, 90])
def test_a_box_that_a_border_cuts_is_put_together(left):
    marks = boxes(a=[(20, 40, 100, 60), (80, 70, 88, 80)], b=[(0, 40, 150 - left, 60)])
    found = crowdsweep.apply(marks, tiles=tiles(0, left), out="c.geojson")
    assert found[["scene_x", "scene_y", "scene_area"]].to_numpy().tolist() == [[85, 50, 2600], [84, 75, 80]]
    assert shapely.from_wkb(pyogrio.raw.read("c.geojson")[2][0]).bounds == (20, 40, 150, 60)


def test_neighbours_that_reach_over_a_border_stay_two():
    marks = boxes(a=[(70, 40, 110, 80)], b=[(-10, 40, 30, 80)])
    assert [place[1] for place in places(marks, tiles(0, 100))] == [90, 110]


def test_a_box_across_three_tiles_counts_once():
    marks = boxes(a=[(50, 40, 100, 60)], b=[(0, 40, 100, 60)], c=[(0, 40, 30, 60)])
    assert crowdsweep.apply(marks, tiles=tiles(0, 90, 180)).scene_area.tolist() == [160 * 20]


def outlines(whole, table):
    """Two people draw each part of `whole` that a tile shows."""
    rows = []
    for tile in table.itertuples():
        shown = shapely.transform(whole, lambda points, tile=tile: points - [tile.left, tile.top])
        parts = shapely.get_parts(shown & shapely.box(0, 0, tile.width, tile.height))
        rows += [(tile.file_rad, user, part.wkt) for part in parts for user in ("ann", "bo")]
    return pd.DataFrame(rows, columns=["file_rad", "user", "polygon"])


@pytest.mark.parametrize("left", [100, 90])
@pytest.mark.parametrize(
    "spine",
    [[(30, 10), (170, 90)], [(150, 15), (60, 15), (60, 85), (170, 85)]],
    ids=["slanting", "with two arms"],
)
def test_an_outline_that_a_border_cuts_is_put_together(spine, left):
    cell = shapely.LineString(spine).buffer(6)
    found = crowdsweep.apply(outlines(cell, tiles(0, left)), tiles=tiles(0, left))
    assert found.scene_area.tolist() == pytest.approx([cell.area], rel=0.05)


def test_outlines_that_cross_a_border_side_by_side_stay_two():
    cells = shapely.MultiPolygon([shapely.LineString([(30, y), (170, y + 50)]).buffer(6) for y in (10, 25)])
    assert len(crowdsweep.apply(outlines(cells, tiles(0, 100)), tiles=tiles(0, 100))) == 2


def test_an_object_keeps_its_tile_and_number_when_it_drifts_to_another_owner():
    crowdsweep.apply(clicks(a=[(79.5, 50)], b=[(19.5, 50)]), tiles=tiles(0, 60), out="c.csv")
    later = clicks(a=[(80.1, 50)], b=[(20.1, 50)])
    assert places(later, tiles(0, 60)) == [("b", 80.1, 50)]
    assert places(later, tiles(0, 60), previous="c.csv", changes="new.csv") == [("a", 80.1, 50)]
    assert pd.read_csv("new.csv").empty


def test_a_previous_catalogue_may_spell_its_images_and_numbers_otherwise():
    marks = clicks(**{"Präp.png": [(10, 10)], "b": [(10, 10)]})
    crowdsweep.apply(marks, out="c.csv").assign(file_rad=["Pra\u0308p", "b"], cluster=5.0).to_csv("c.csv", index=False)
    assert crowdsweep.apply(marks, previous="c.csv").cluster.tolist() == [5, 5]


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_verdict_on_either_part_of_a_cut_object_holds(name):
    marks = boxes(a=[(20, 40, 100, 60)], b=[(0, 40, 50, 60)]).assign(**{"class": "gull"})
    verdict = marks[marks.file_rad == name][:1].drop(columns="user").assign(**{"class": "tern", "verdict": "yes"})
    found = crowdsweep.apply(marks, tiles=tiles(0, 100), class_column="class", corrections=verdict)
    assert found[["class", "scene_area"]].to_numpy().tolist() == [["tern", 2600]]


def test_tiles_that_disagree_on_their_overlap_are_a_warning(caplog):
    column = [(90, y) for y in range(5, 100, 8)]
    places(clicks(a=column, b=[(x - 60, y) for x, y in column]), tiles(0, 60))
    assert "different objects" not in caplog.text
    places(clicks(a=column, b=column), tiles(0, 60))
    assert "different objects: only 0%" in caplog.text


DRAWINGS = {
    "point": lambda x: (x, 50),
    "line": lambda x: (x - 5, 45, x + 5, 55),
    "box": lambda x: (x, 50, 10, 6),
    "rotated-box": lambda x: (x, 50, 10, 6, 30),
    "circle": lambda x: (x, 50, 5),
    "ellipse": lambda x: (x, 50, 6, 4, 30),
    "polygon": lambda x: (shapely.box(x - 5, 47, x + 5, 53).wkt,),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_is_counted_once_and_goes_onto_a_map(shape):
    rows = [(name, user, *DRAWINGS[shape](x + user / 4)) for name, x in (("a", 79.6), ("b", 19.9)) for user in range(3)]
    marks = pd.DataFrame(rows, columns=["file_rad", "user", *SHAPES[shape].columns])
    table = tiles(1000, 1120, right=[1200, 1320], top=500, bottom=300, crs="EPSG:32617")
    found = crowdsweep.apply(marks, tiles=table, shape=shape, out="c.gpkg")
    about, _, (drawn,), _ = pyogrio.raw.read("c.gpkg")
    drawn = shapely.from_wkb(drawn)
    assert about["crs"] == "EPSG:32617"
    assert (drawn.centroid.x, drawn.centroid.y) == pytest.approx((found.scene_x[0], 400), abs=0.01)
    assert drawn.area == pytest.approx(found.get("scene_area", [0])[0], rel=0.01)


@pytest.mark.parametrize("out", ["c.gpkg", "c.geojson"])
@pytest.mark.parametrize("shape", ["point", "box", "polygon"])
def test_a_map_can_be_the_previous_catalogue(shape, out):
    def numbers(xs, **more):
        rows = [("a", user, *DRAWINGS[shape](x + user / 4)) for x in xs for user in range(3)]
        marks = pd.DataFrame(rows, columns=["file_rad", "user", *SHAPES[shape].columns])
        found = crowdsweep.apply(marks, tiles=tiles(5e5, crs=32617), out=out, **more)
        return found.sort_values("scene_x").cluster.tolist()

    assert numbers([70]) == [0]
    assert numbers([20, 70], previous=out) == [1, 0]


def test_counts_labels_and_fields_follow_the_owners():
    marks, table = clicks(a=[(10, 10), (90, 50)], b=[(30, 50)]), tiles(0, 60, site=["north", "south"])
    found = crowdsweep.apply(marks, tiles=table, field="site", counts="n.csv", labels="l.csv", doubtful="d.csv")
    assert found.site.tolist() == ["north", "south"]
    assert Path("n.csv").read_text() == "file_rad,viewers,count,scene,site\na,3,1,s,north\nb,3,1,s,south\n"
    assert pd.read_csv("l.csv").cluster.tolist() == [0] * 3 + [-1] * 3 + [0] * 3
    assert pd.read_csv("d.csv").x.round().tolist() == [10, 30]


def test_a_no_on_the_owner_leaves_no_object():
    verdict = pd.DataFrame({"file_rad": ["b"], "x": 30, "y": 50, "verdict": "no"})
    assert places(clicks(a=[(10, 10), (90, 50)], b=[(30, 50)]), tiles(0, 60), corrections=verdict) == [("a", 10, 10)]


@pytest.mark.parametrize(
    ("crs", "bounds", "expected"),
    [
        (32617, "[499950, 0, 500050, 100]", (-81, 0.000452)),
        ("EPSG:4326", "[-81, 25, -80, 26]", (-80.5, 25.5)),
        (MARS, "[0, 0, 118549.395, 118549.395]", (1, 1)),
    ],
)
def test_geojson_is_in_longitude_and_latitude(crs, bounds, expected):
    table = tiles(0, crs=crs, bounds=bounds).drop(columns=["left", "top"])
    crowdsweep.apply(clicks(a=[(50, 50)]), tiles=table, out="c.geojson")
    (feature,) = json.loads(Path("c.geojson").read_text())["features"]
    assert feature["geometry"]["coordinates"] == pytest.approx(expected, abs=1e-6)
    assert pyogrio.read_info("c.geojson")["features"] == 1


def test_scenes_in_two_zones_share_one_map():
    table = tiles(499950, 499950, scene=["x", "y"], crs=[32617, 32618])
    crowdsweep.apply(clicks(a=[(50, 50)], b=[(50, 50)]), tiles=table, out="c.gpkg")
    about, _, drawn, _ = pyogrio.raw.read("c.gpkg")
    assert (about["crs"], shapely.get_x(shapely.from_wkb(drawn)).round(6).tolist()) == ("EPSG:4326", [-81, -75])


def test_a_geopackage_without_tiles_or_without_objects_opens(caplog):
    crowdsweep.apply(clicks(a=[(50, 20)]), out="c.gpkg")
    assert "in its own image's pixels" in caplog.text
    assert shapely.from_wkb(pyogrio.raw.read("c.gpkg")[2][0]).coords[0] == (50, 20)
    crowdsweep.apply(clicks(a=[]), tiles=tiles(0, crs=32617), out="c.gpkg")
    assert pyogrio.read_info("c.gpkg")["features"] == 0


def test_a_folder_of_geotiffs_and_turned_world_files_is_read_as_gdal_reads_it():
    for scene in ("May", "June"):
        Path("pictures", scene).mkdir(parents=True)
    turned = rasterio.Affine.translation(5e5, 3e6) @ rasterio.Affine.rotation(30) @ rasterio.Affine.scale(2, -2)
    about = {"width": 100, "height": 100, "count": 1, "dtype": "uint8", "crs": "EPSG:32617", "transform": turned}
    with rasterio.open("pictures/May/a.tif", "w", driver="GTiff", **about):
        pass
    Image.new("L", (100, 100)).save("pictures/June/b.png")
    Path("pictures/June/b.pgw").write_text("1.5\n0.5\n0.5\n-1.5\n1000\n2000\n")
    found = crowdsweep.apply(clicks(a=[(10, 20)], b=[(30, 40)]), tiles="pictures")
    with rasterio.open("pictures/June/b.png") as picture:
        expected = [turned @ (10, 20), picture.transform @ (30, 40)]
    assert found.scene.tolist() == ["May", "June"]
    assert found[["scene_x", "scene_y"]].to_numpy() == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (tiles(0), "no tile for 1 image .*'b'"),
        (tiles(0, 60, width=[100, 0]), "line 3, column 'width': '0' leaves the tile no size"),
        (tiles(0, 60, width=[100, None]), r"line 3 \('b'\): its width or its height is blank"),
        (tiles(0, 60, right=[100, 60]), r"line 3 \('b'\): its corners leave it no size"),
        (tiles(0, None), r"line 3 \('b'\): its place is blank"),
        (tiles(0, 60, height=[100, 30]), r"line 3 \('b'\): the tile is 100 by 30 pixels, but its marks"),
        (tiles(0, 60, crs=[32617, 32618]), r"line 3 \('b'\): its crs is '32618'.* A scene has one system"),
        (tiles(0, 60, crs="moon"), "line 2 .*'moon' is no crs"),
        (tiles(0, 60).drop(columns="scene"), "no column 'scene'.*--scene-column"),
        (tiles(0, 60).drop(columns="left"), "`left` and `top`, or `bounds`"),
        (tiles(0, 60, bounds="[1, 2]").drop(columns="left"), "line 2: the bounds"),
        (tiles(0, 60, 5, file_rad=["a", "b", "a"]), "line 4 .*line 2 puts this image in another place"),
    ],
)
def test_a_tile_that_makes_no_sense_is_named(table, cause):
    table.to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=cause):
        crowdsweep.apply(clicks(a=[(10, 10)], b=[(30, 50)]), tiles="t.csv")


def test_only_a_crs_or_a_geopackage_needs_another_library(monkeypatch):
    for name in ("pyproj", "pyogrio", "pyogrio.raw", "rasterio"):
        monkeypatch.setitem(sys.modules, name, None)
    marks = clicks(a=[(10, 10)])
    assert places(marks, tiles(5), out="c.geojson") == [("a", 15, 10)]
    with pytest.raises(InputError, match="pip install pyproj"):
        places(marks, tiles(5, crs=32617))
    with pytest.raises(InputError, match="pip install pyogrio"):
        places(marks, tiles(5), out="c.gpkg")


def test_overlaps_that_extract_saw_stop_a_catalogue_that_ignores_them(cli):
    rows = []
    for user in range(3):
        for subject, (left, x) in enumerate([(0, 70), (60, 10)]):
            answer = [{"task": "T0", "value": [{"x": x + user, "y": 50, "tool": 0}]}]
            fields = {str(subject): {"site": "s", "bounds": [left, 0, left + 100, 100]}}
            sizes = {"subject_dimensions": [{"naturalWidth": 100, "naturalHeight": 100}]}
            rows.append(
                (
                    len(rows),
                    f"u{user}",
                    1,
                    1.1,
                    "2022-07-01 00:00:00 UTC",
                    *map(json.dumps, (sizes, answer, fields)),
                    subject,
                )
            )
    columns = """classification_id user_name workflow_id workflow_version created_at metadata annotations subject_data
        subject_ids"""
    pd.DataFrame(rows, columns=columns.split()).to_csv("export.csv", index=False)
    cli("extract", "export.csv", "--out", "m")
    said = cli("apply", "m/volunteers.csv", "--out", "c.csv", status=2).err
    assert "1 of the 2 objects could be counted on another image too" in said
    assert (
        "Wrote 1 object"
        in cli(
            "apply",
            "m/volunteers.csv",
            "--out",
            "c.csv",
            *said.split("give ")[1].split(",")[0].split(),
            "--scene-column",
            "site",
        ).out
    )


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("name", ["mitoses", "cell_boxes"])
def test_real_studies_in_tiles_are_as_good_as_with_one_owner(name):
    (trial,) = (each for each in TRIALS if each.name == name)
    (_, score), (_, ignoring) = with_and_without_tiles(trial)
    assert score >= ONE_OWNER[name] - 0.015 > ignoring


@needs_shared
def test_the_everglades_birds_are_in_florida(cli):
    (export,) = (SHARED / "zooniverse" / "everglades").glob("*.csv")
    cli("extract", export, "--task", "T0", "--out", "m")
    cli("apply", "m/volunteers.csv", "--tiles", "m/images.csv", "--scene-column", "site", "--out", "birds.geojson")
    about, _, drawn, fields = pyogrio.raw.read("birds.geojson")
    assert shapely.get_coordinates(shapely.from_wkb(drawn)) == pytest.approx(
        np.tile([-80.54, 26.12], (len(drawn), 1)), abs=0.01
    )
    assert len(drawn) > 2600
    assert len(set(fields[list(about["fields"]).index("class")])) == 10
