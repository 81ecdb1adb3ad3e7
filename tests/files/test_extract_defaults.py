"""What a bare `extract` chooses, the table of images, and the commands that it suggests."""

import json
import shlex

import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading.extract_record import overlapping_tiles
from crowdsweep.reading.zooniverse import classifications
from tests.support.exports import extracted, point, row, second, write_export
from tests.support.studies import SHARED, needs_shared

BOX = {"width": 20, "height": 30}
CRACK = {"tool": 0, "points": [{"x": 100 + 40 * step, "y": 200 + step % 2} for step in range(11)]}


def crowd(*marks, **more):
    return [row(*marks, user=user, **more) for user in ("ann", "bo", "cy")]


def tile(subject, size=(400, 300), user="ann", **fields):
    sizes = [{"naturalWidth": size[0], "naturalHeight": size[1]}]
    data = json.dumps({subject: {"retired": {"id": 1}} | fields})
    return row(
        point(1), subject=subject, user=user, subject_data=data, metadata=json.dumps({"subject_dimensions": sizes})
    )


@pytest.mark.parametrize(
    ("marks", "shape"),
    [
        ([point(1, **BOX)], "box"),
        ([point(1, **BOX), point(1, tool=1, angle=30, **BOX)], "rotated-box"),
        ([point(1, r=2, angle=0)], "circle"),
        ([second(1, 1, "ellipse", rx=2, ry=1, angle=0)], "ellipse"),
        ([point(1), point(1, r=2)], "point"),
        ([point(1, r=2), {"tool": 1, "x": 9}], "circle"),
    ],
)
def test_the_shape_is_that_of_the_drawings(caplog, marks, shape):
    caplog.set_level("INFO", "crowdsweep")
    export = pd.DataFrame([row(*marks)])
    result = crowdsweep.extract(export)
    assert result.chosen["shape"] == shape
    assert f"Chosen for this study: --shape {shape}" in caplog.text
    pd.testing.assert_frame_equal(result.volunteers, crowdsweep.extract(export, shape=shape).volunteers)


def test_also_if_the_first_rows_do_not_show_it(extract):
    rows = [*(row(user=f"u{number}") for number in range(400)), row(point(0, **BOX))]
    assert extract(*rows, header="file_rad,x,y,width,height,user")[1][-1] == "1,10.0,15.0,20.0,30.0,401"


def test_several_shapes_are_listed_unless_most_are_points(extract):
    boxes = [point(x, **BOX) for x in range(12)]
    for other in (row(point(1, r=2)), row(point(1)), row(point(1), task="T1")):
        with pytest.raises(InputError, match=r"Choose one:\n  --workflow 7 --task T0 --shape box  \(12 marks\)\n"):
            extract(row(*boxes, user="bo"), other)
    assert len(extract(row(*boxes, user="bo"), other, task="T0", header="file_rad,x,y,width,height,user")[1]) == 13


def test_tools_without_labels_are_classes_if_they_draw_alike():
    corners = {"points": [{"x": 0, "y": 0}, {"x": 9, "y": 0}, {"x": 0, "y": 9}]}
    two_ways = second(0, kind="polygon", **corners), second(0, kind="freehandLine", toolIndex=1, **corners)
    two_ways[1]["points"] = [*corners["points"], {"x": 0, "y": 1}]
    assert "class" not in crowdsweep.extract(pd.DataFrame([row(*two_ways)])).volunteers
    two_things = crowdsweep.extract(pd.DataFrame([row(second(1), second(2, toolIndex=1))]))
    assert two_things.volunteers["class"].tolist() == ["tool 0", "tool 1"]


def test_open_lines_are_no_outlines(extract):
    with pytest.raises(InputError, match="lines are open, and are no outlines"):
        extract(*crowd(CRACK), shape="polygon")
    result, lines = extract(row(CRACK), row(CRACK | {"closed": True}, user="bo"), header="file_rad,polygon,user")
    assert (lines[0], result.dropped_marks) == ("1,,1", {"open line": 1})


def test_without_names_each_classification_is_a_volunteer(extract, caplog):
    rows = [row(point(1), classification_id=number) for number in (1, 2, 3)]
    assert extract(*({name: cell for name, cell in each.items() if name != "user_name"} for each in rows))[1] == [
        f"1,1.0,0.0,{user}" for user in (1, 2, 3)
    ]
    assert "No user is named in 3 rows" in caplog.text


@pytest.mark.parametrize("remembered", [1, 100])
def test_the_images_have_their_size_and_fields(extract, out, monkeypatch, remembered):
    monkeypatch.setattr(classifications, "_SUBJECTS_REMEMBERED", remembered)
    north = {"site": "=North", "bounds": [0, -5.5, 10, 5], "width": "2 km"}
    not_loaded = tile("1", size=(0, 0), **north)
    other_workflow = tile("3") | {"workflow_id": 8}
    rows = not_loaded, tile("2", (0, 0), Site="South", dec=-12.5), tile("1", user="bo", **north), other_workflow
    result, _ = extract(*rows, workflow=7)
    assert (out / "images.csv").read_text().splitlines() == [
        "file_rad,width,height,site,bounds,subject_width,dec",
        """1,400.0,300.0,'=North,"[0, -5.5, 10, 5]",2 km,""",
        "2,,,South,,,-12.5",
    ]
    pd.testing.assert_frame_equal(result.images, crowdsweep.extract(pd.DataFrame(rows), workflow=7).images)


def test_each_frame_that_is_an_image_has_its_own_size(extract):
    sizes = [{"naturalWidth": width, "naturalHeight": 9} for width in (10, 20)]
    both = row(point(1), point(1, frame=1), metadata=json.dumps({"subject_dimensions": sizes}))
    images = extract(both, separate_frames=True)[0].images
    assert images[["file_rad", "width"]].to_numpy().tolist() == [["1_frame0", 10], ["1_frame1", 20]]
    assert extract(extracted(x=[1], y=[1]))[0].images.file_rad.tolist() == ["1"]


@pytest.mark.parametrize(
    ("second_tile", "overlap"),
    [
        ({"bounds": [7.5, 0, 17.5, 10]}, True),
        ({"bounds": "(7.5, 0, 17.5, 10)"}, True),
        ({"left": "5", "top": 5, "right": 15, "bottom": 15}, True),
        ({"bounds": [10 - 1e-9, 0, 20, 10]}, False),
        ({"bounds": [7.5, 0, 17.5, 10], "crs": 32617}, False),
        ({"bounds": "unknown"}, False),
    ],
)
def test_the_record_says_whether_bounds_overlap(extract, out, second_tile, overlap):
    extract(tile("1", bounds=[0, 0, 10, 10]), tile("2", **second_tile))
    assert overlapping_tiles(out / "volunteers.csv") == (out / "images.csv" if overlap else None)


def test_a_table_of_images_that_was_edited_is_not_written_over(extract, out, caplog):
    extract(tile("1"))
    extract(tile("2"))
    edited = (out / "images.csv").read_text().replace("height", "height,scene")
    assert "\n2," in edited
    (out / "images.csv").write_text(edited)
    assert extract(tile("3"))[0].images.file_rad.tolist() == ["3"]
    assert (out / "images.csv").read_text() == edited
    assert "extracted_images.csv" in caplog.text


def suggested(outcome):
    last = outcome.err.splitlines()[-1].strip()
    return shlex.split(last)[1:] if last.startswith("crowdsweep ") else None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "options", "last"),
    [
        (crowd(point(100, **BOX)), [], "apply"),
        (crowd(point(100, r=9)), ["--shape", "circle", "--centres"], "apply"),
        (crowd(point(9, r=9), point(50, r=9), point(100, **BOX)), [], "apply"),
        ([*crowd(point(9), point(50)), *crowd(point(9), task="T1"), *crowd(point(9), workflow_id=8)], [], "apply"),
        ([*crowd(point(9)), row(point(9), user="lab", subject="2")], ["--expert", "lab"], "apply"),
        ([*crowd(point(9)), row(point(9), user="lab", gold_standard="true")], [], "sweep"),
    ],
)
def test_every_suggested_command_works(cli, tmp_path, monkeypatch, rows, options, last):
    monkeypatch.chdir(tmp_path)
    write_export(tmp_path / "-my export.csv", rows)
    extracting = suggested(cli("extract", "./-my export.csv", "--list", *options))
    following = suggested(cli(*extracting))
    assert following[0] == last
    cli(*following)


def test_nothing_is_suggested_if_nothing_could_be_taken(cli, tmp_path):
    assert suggested(cli("extract", write_export(tmp_path / "export.csv", crowd(CRACK)), "--list")) is None


@needs_shared
@pytest.mark.parametrize(
    ("folder", "marks", "columns"),
    [
        ("andromeda", 46, "x y r user class frame"),
        ("cat_points", 198, "x y user class"),
        ("cat_polygons", 179, "polygon user"),
        ("everglades", 2722, "x y user class"),
        ("fossil_finder", 30, "x y user class"),
        ("mixed_tools", 63, "x y width height user class"),
        ("penguins", 6004, "x y user class"),
        ("r_resaved", 93, "x y user class"),
    ],
)
def test_the_largest_choice_of_each_real_export(folder, marks, columns):
    export = SHARED / "zooniverse" / folder / "classifications.csv"
    result = crowdsweep.extract(export, **crowdsweep.extract(export, list=True).suggested_options)
    assert (result.volunteer_marks, " ".join(result.volunteers.columns[1:])) == (marks, columns)


@needs_shared
def test_the_images_of_a_real_survey_are_a_table_of_tiles():
    result = crowdsweep.extract(SHARED / "zooniverse" / "everglades" / "classifications.csv", task="T0")
    assert set(result.images.file_rad) == set(result.volunteers.file_rad)
    assert result.images[["width", "height", "bounds", "crs", "site"]].notna().all(axis=None)
