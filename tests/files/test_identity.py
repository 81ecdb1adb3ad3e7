"""Who is one person, what is one image, and what is one object, in the files of labelling tools."""

import json

import pandas as pd
import pytest
from pycocotools.coco import COCO

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from tests.files.test_tools import as_csv, cvat, feature, label_studio, labelme, rectangle, region, voc, zipped
from tests.support.studies import table

CLICK = region("keypoint", x=50, y=50)
BOX = region("rectangle", x=10, y=20, width=20, height=30)
HALVES = [[[left, 10], [left + 30, 10], [left + 30, 50], [left, 50]] for left in (10, 60)]


def read(path, shape="point"):
    return read_marks(path, ReadOptions(shape=shape, class_column="class"))


def marks_of(path, shape="point"):
    """Each image's geometry."""
    marks = read(path, shape).by_image()
    return {name: marks.geometry[marks.rows(image)].tolist() for image, name in enumerate(marks.names)}


def done_by(user, *results, **more):
    return {"completed_by": user, "result": list(results), **more}


# One person


def test_each_export_of_an_own_install_is_a_person(saved):
    clicks = {"aa": (1, 10.0, 60.0), "bb": (1, 10.1, 60.1), "cc": (2, 10.2, 90.0)}
    files = {
        f"{name}.json": label_studio(
            done_by(user, *(region("keypoint", x=x, y=20) for x in xs)), image=f"/data/upload/1/{name:0>8}-a.png"
        )
        for name, (user, *xs) in clicks.items()
    }
    found = read(saved(files))
    assert (found.user_names, found.image_names, found.viewers.counts.tolist()) == (("aa", "bb", "cc"), ("a.png",), [3])
    assert crowdsweep.apply("marks", min_samples=2, epsilon=1).x.tolist() == pytest.approx([20.2, 120.1])


def test_ids_stand_in_the_exports_of_one_install_unless_they_meet_on_an_image(saved):
    def export(image):
        return label_studio(done_by(1, CLICK), done_by(2, CLICK), image=image)

    assert read(saved({"may.json": export("a.png"), "june.json": export("b.png")})).user_names == ("1", "2")
    assert read(saved({"x/lab.json": export("a.png")})).viewers.counts.tolist() == [4, 2]


def test_people_who_share_a_login_are_each_a_viewer(saved, caplog):
    assert read(saved({"a.json": label_studio(done_by(1, CLICK), done_by(1, CLICK))})).user_names == ("1", "1 (2)")
    assert "share a login" in caplog.text


def test_work_that_was_exported_twice_counts_once(saved):
    work = done_by(1, CLICK, created_at="2026-01-01T10:00:00.123Z", updated_at="1")
    assert marks_of(saved({"week1.json": label_studio(work), "week2.json": label_studio(work)})) == {
        "a.png": [[100, 50]]
    }
    with pytest.raises(InputError, match=r"another version of work in marks/week1\.json"):
        read(saved({"week1.json": label_studio(work), "week2.json": label_studio(work | {"updated_at": "2"})}))


def test_ids_that_pandas_saved_with_a_point_are_the_same_ids(saved):
    files = {"a.csv": biigle((1, 7, 9, "sponge", 1)), "b.csv": biigle((2.0, 7.0, 9.0, "sponge", 50))}
    found = read(saved(files))
    assert (found.image_names, found.user_names) == (("1.JPG",), ("9",))


def test_a_reason_in_the_column_reject_rejects(saved, caplog):
    caplog.set_level("INFO", "crowdsweep")
    header = ["WorkerId", "AssignmentStatus", "Input.image_url", "Answer.a.keypoints", "Approve", "Reject"]
    ends = [[], ["x", ""], ["", "Clicked at random"]]
    rows = ([f"w{at}", "Submitted", "a.png", '[{"x": 1, "y": 1}]', *end] for at, end in enumerate(ends))
    path = saved({"a.csv": as_csv(header, *rows)})
    assert read(path).user_names == read(pd.read_csv(path)).user_names == ("w0", "w1")
    assert "rejected assignments (1)" in caplog.text


# One image


def biigle(*rows):
    """Each row is an annotation's id, its image's id, its user, its label and its x."""
    header = ["annotation_id", "image_id", "user_id", "label_name", "points", "filename", "shape_name", "attributes"]
    return as_csv(header, *([*ids, [x, 100], "1.JPG", "Point", '{"width":400,"height":300}'] for *ids, x in rows))


DIVES = {"dive-a.csv": biigle((1, 11, 1, "sponge", 101)), "dive-b.csv": biigle((2, 52, 1, "sponge", 103))}
ZIPPED_DIVES = {f"{number}.zip": zipped({name: DIVES[name]}) for number, name in enumerate(DIVES)}


@pytest.mark.parametrize(
    "files", [{"project.zip": zipped(ZIPPED_DIVES)}, {"a.zip": zipped(DIVES)}, ZIPPED_DIVES, DIVES]
)
def test_two_volumes_may_share_a_file_name(saved, files):
    path = saved(files)
    assert marks_of(path) == {"dive-a/1.JPG": [[101, 100]], "dive-b/1.JPG": [[103, 100]]}
    facts = read(path).facts
    assert (facts.ignores_exif, facts.sizes) == (True, {"dive-a/1.JPG": (400, 300), "dive-b/1.JPG": (400, 300)})


def test_but_in_peoples_subfolders_they_are_copies(saved):
    files = {f"{user}/report.csv": DIVES[name] for user, name in zip(("ann", "bo"), DIVES, strict=True)}
    assert list(marks_of(saved(files))) == ["1.JPG"]


def test_a_name_without_its_suffix(saved):
    assert read(
        saved({"ann/a.xml": voc((1, 1)), "bo/a.xml": voc((2, 1)).replace("a.png", "a")}), "box"
    ).image_names == ("a.png",)


def test_a_plane_is_an_image_that_everyone_with_the_stack_saw(saved, tmp_path):
    first = feature("Point", [100, 100])
    deep = feature("Point", [100, 100], plane={"c": -1, "z": 20, "t": 0})
    path = saved({"ann/s.geojson": [first, deep], "bo/s.geojson": [first, deep], "cy/s.geojson": [first]})
    found = crowdsweep.apply(path, min_samples=2, epsilon=1, out="found.geojson")
    assert found[["file_rad", "fraction"]].to_numpy().tolist() == [["s", 1], ["s_z20", 2 / 3]]
    written = json.loads((tmp_path / "found.geojson").read_text())["features"]
    assert [each["geometry"].get("plane") for each in written] == [None, {"c": -1, "z": 20, "t": 0}]


def test_also_in_imagejs_list(saved):
    header = ["Index", "Name", "Type", "X", "Y", "Width", "Height", "Points", "Pos", "Z", "T"]
    rois = as_csv(header, *([0, "a", "Point", 5, 5, 0, 0, 1, position, 0, 0] for position in (1, 28)))
    assert list(marks_of(saved({"ann/s.csv": rois}))) == ["s", "s_z27"]


def test_a_mark_is_on_the_picture_of_its_tag(saved):
    pair = {"before": "b.jpg", "after": "a.jpg"}
    after = CLICK | {"to_name": "img_after"}
    path = saved({"a.json": label_studio(done_by(1, after), **pair)})
    assert marks_of(path) == {"a.jpg": [[100, 50]]}
    assert read_marks(path, ReadOptions(image_column="before")).image_names == ("a.jpg",)
    both = label_studio(done_by(1, after), done_by(2, CLICK | {"to_name": "imgBefore"}), **pair)
    assert read(saved({"a.json": both})).viewers.counts.tolist() == [2, 2]
    both[0]["data"] = {"before": "https://example.org/7", "after": "https://example.org/8"}
    assert len(read_marks(saved({"a.json": both}), ReadOptions(image_column="after")).image_names) == 2
    with pytest.raises(InputError, match="does not show which of the inputs"):
        read(saved({"a.json": label_studio(done_by(1, after, CLICK), **pair)}))


def test_or_of_its_item(saved):
    def export(index):
        return saved({"a.json": label_studio(done_by(1, CLICK | {"item_index": index}), images=["a.jpg", "b.jpg"])})

    assert marks_of(export(1)) == {"a.jpg": [], "b.jpg": [[100, 50]]}
    with pytest.raises(InputError, match="an item that its task does not list"):
        read(export(2))


# One object


def test_a_shape_with_two_labels_is_one_mark(saved):
    labels = [(number, 7, 9, label, 100 * number) for number in (1, 2) for label in ("sponge", "dead")]
    study = read_study(table(**{"1.JPG": [100]}), saved({"a.csv": biigle(*labels)}), ReadOptions())
    assert study.experts.geometry.tolist() == [[100, 100], [200, 100]]
    assert read("a.csv").class_names == ("dead; sponge",)


def grouped_in_labelme(*shapes):
    parts = [{"label": label, "shape_type": kind, "points": points, "group_id": 1} for label, kind, points in shapes]
    return {"ann/a.json": labelme() | {"shapes": parts, "imageWidth": 100, "imageHeight": 80}}


def grouped_in_cvat(group):
    points = (";".join(f"{x},{y}" for x, y in half) for half in HALVES)
    return {"a.xml": cvat("".join(f'<polygon label="seal" group_id="{group}" points="{each}"/>' for each in points))}


SEAL = [("seal", "polygon", half) for half in HALVES]


@pytest.mark.parametrize(
    ("files", "areas"),
    [
        (grouped_in_labelme(*SEAL), [2400]),
        (grouped_in_labelme(*SEAL, ("seal", "rectangle", [[10, 10], [90, 50]])), [2400]),
        (grouped_in_labelme(SEAL[0], ("seal", "rectangle", [[30, 10], [50, 50]])), [1600]),
        (grouped_in_labelme(SEAL[0], ("pup", "polygon", HALVES[1])), [1200, 1200]),
        (grouped_in_labelme(SEAL[0], (" seal", "polygon", HALVES[1])), [2400]),
        (grouped_in_cvat(1), [2400]),
        (grouped_in_cvat(0), [1200, 1200]),
    ],
)
def test_parts_with_one_label_and_group_are_one_object(saved, files, areas):
    assert [each.area for (each,) in marks_of(saved(files), "polygon")["a.png"]] == areas


def test_grouped_boxes_are_one_but_grouped_points_are_landmarks(saved):
    path = saved(
        grouped_in_labelme(*(("seal", kind, half[::2]) for half in HALVES for kind in ("rectangle", "points")))
    )
    assert (marks_of(path, "box")["a.png"], len(marks_of(path)["a.png"])) == ([[50, 30, 80, 40]], 4)


def test_an_outline_takes_every_shape_with_an_area(saved):
    ring = [[170, 70], [150, 80], [130, 70], [150, 60], [170, 70]]
    files = {
        "ann/a.geojson": [feature("Polygon", [ring], isEllipse=True)],
        "bo/a.geojson": [rectangle(130, 60)],
        "cy/a.json": labelme("a", circle=[[150, 70], [160, 70]]),
    }
    areas = [each.area for (each,) in marks_of(saved(files), "polygon")["a"]]
    assert areas == pytest.approx([400, 800, 314], abs=1)


@pytest.mark.parametrize("key", ["childObjects", "children"])
def test_qupaths_children_are_read(saved, key):
    def with_children(parent, *children):
        return parent | {"properties": {key: list(children)}}

    family = with_children(rectangle(0, 0), with_children(rectangle(1, 1), rectangle(2, 2)), rectangle(3, 3))
    assert [x for x, *_ in marks_of(saved({"a.geojson": [family]}), "box")["a"]] == [20, 21, 22, 23]


# What is dropped, and what tools really write


def test_work_that_would_mostly_be_dropped_is_refused(saved):
    box = '<box label="gull" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    path = saved({"ann.xml": cvat(box * 9), "bo.xml": cvat(box + "<mask/>" * 2)})
    with pytest.raises(InputError, match=r"Of 3 drawings in marks/bo.xml, 2 cannot be read.*mask \(2\)"):
        read(path, "box")
    assert len(read_marks(path, ReadOptions(shape="box", skip_bad_rows=True)).by_image()) == 10


def test_a_few_points_do_not_displace_many_boxes(saved):
    with pytest.raises(InputError, match="several kinds of mark: points, boxes"):
        crowdsweep.apply(saved({"a.json": label_studio(done_by(1, CLICK, BOX), done_by(2, BOX))}))


def test_a_label_studio_box_may_be_flipped_or_lack_its_size(saved):
    flipped = region("rectangle", x=10, y=50, width=20, height=-30)
    imported = {key: value for key, value in BOX.items() if not key.startswith("original")}
    path = saved({"a.json": label_studio(done_by(1, imported), done_by(2, flipped))})
    assert marks_of(path, "box") == {"a.png": [[40, 35, 40, 30]] * 2}
    with pytest.raises(InputError, match="nowhere gives original_width"):
        read(saved({"a.json": label_studio(done_by(1, imported))}), "box")


def test_a_region_far_off_its_image_is_a_bad_row(saved):
    in_pixels = region("rectangle", x=2000, y=2000, width=1000, height=2000)
    with pytest.raises(InputError, match=r"lies at 5000,3000, far outside its image of 200 by 100.*--skip-bad-rows"):
        read(saved({"a.json": label_studio(done_by(1, BOX), done_by(2, in_pixels))}), "box")


def test_a_closed_vector_is_a_polygon_in_the_order_of_its_links(saved, caplog):
    corners = [(10, 10), (30, 10), (30, 50), (10, 50)]
    linked = [
        {"id": f"p{at}", "x": x, "y": y, "prevPointId": f"p{at - 1}" if at else None}
        for at, (x, y) in enumerate(corners)
    ]
    square = region("vector", vertices=[linked[at] for at in (0, 2, 1, 3)], closed=True)
    crack = region("vector", vertices=linked, closed=False)
    path = saved({"a.json": label_studio(done_by(1, square, crack))})
    assert [each.area for (each,) in marks_of(path, "polygon")["a.png"]] == [1600]
    assert "polyline (1)" in caplog.text


def test_a_taxonomy_gives_the_class(saved):
    taxon = BOX | {"type": "taxonomy", "from_name": "species", "value": {"x": 10, "taxonomy": [["Seals", "Grey seal"]]}}
    path = saved({"a.json": label_studio(done_by(1, BOX | {"id": "r"}, taxon | {"id": "r"}))})
    assert read(path, "box").class_names == ("Grey seal",)


def test_a_rotated_box_in_voc(saved):
    sides = "<cx>100</cx><cy>50</cy><w>40</w><h>20</h><angle>0.523599</angle>"
    path = saved({"a.xml": f"<annotation><object><name>boat</name><robndbox>{sides}</robndbox></object></annotation>"})
    assert marks_of(path, "rotated-box") == {"a": [[100, 50, 40, 20, 30]]}


def test_the_labelme_web_tool_is_refused_by_name(saved):
    with pytest.raises(InputError, match="LabelMe web tool"):
        read(saved({"ann/a.xml": "<annotation><object><polygon><pt/></polygon></object></annotation>"}))


# What other programs open


def test_coco_has_the_sizes_that_were_read(saved):
    crowdsweep.apply(saved(grouped_in_labelme(*SEAL)), min_samples=1, epsilon=0.5, out="found.json")
    found = COCO("found.json")
    assert found.annToMask(found.anns[1]).shape == (80, 100)
    assert found.annToMask(found.anns[1]).sum() == 2400


def test_qupath_gets_classes_with_colours_and_a_file_for_each_image(tmp_path):
    marks = table(**{"a.png": [50], "x/A.png": [150], "x\\a.png": []}).assign(kind="Tumor", color="red")
    options = {"class_column": "kind", "field": "color", "min_samples": 1, "epsilon": 1}
    crowdsweep.apply(marks, out=tmp_path / "cells.geojson", **options)
    files = {file.name: json.loads(file.read_text())["features"] for file in (tmp_path / "cells_by_image").iterdir()}
    xs = {name: [each["properties"]["x"] for each in features] for name, features in files.items()}
    assert xs == {"a.png.geojson": [50], "x_A.png.geojson": [150], "x_a.png (2).geojson": []}
    properties = files["a.png.geojson"][0]["properties"]
    assert (properties["classification"]["name"], len(properties["classification"]["color"])) == ("Tumor", 3)
    assert "color" not in properties
    with pytest.raises(InputError, match="cells_by_image would overwrite an input"):
        crowdsweep.apply(tmp_path / "cells_by_image", out=tmp_path / "cells.geojson")


@pytest.mark.parametrize("suffix", [".json", ".geojson"])
@pytest.mark.parametrize(
    "cells",
    [
        {"x": 9, "y": 9},
        {"x": 9, "y": 9, "r": 3},
        {"x": 9, "y": 9, "rx": 3, "ry": 2, "angle": 30},
        {"x": 9, "y": 9, "width": [4, 5], "height": 2},
        {"x": 9, "y": 9, "width": [4, 5], "height": 2, "angle": 30},
        {"x1": 9, "y1": 1, "x2": 1, "y2": 9},
        {"polygon": "POLYGON ((0 0, 4 0, 4 3, 0 0))"},
    ],
)
def test_a_catalogue_is_read_back_in_its_own_shape(tmp_path, cells, suffix):
    setting = {"min_samples": 1, "epsilon": 0.5}
    first = crowdsweep.apply(
        pd.DataFrame({"file_rad": "a", "user": [1, 2], **cells}), out=tmp_path / f"a{suffix}", **setting
    )
    again = crowdsweep.apply(tmp_path / f"a{suffix}", **setting)
    columns = [column for column in cells if column != "polygon"] or ["area"]
    pd.testing.assert_frame_equal(again[columns], first[columns])


# What the tools say besides, and what goes back to them


def test_an_answer_about_one_item_is_not_given_to_the_others(saved):
    def weather(index, *choices):
        return {"from_name": "weather", "item_index": index, "value": {"choices": list(choices)}}

    results = [CLICK | {"item_index": 0}, CLICK | {"item_index": 1}, weather(0, "dry"), weather(1, ["wet", "snow"])]
    export = saved({"a.json": label_studio(done_by(1, *results), images=["a.jpg", "b.jpg"])})
    assert crowdsweep.apply(export, field="weather")["weather"].tolist() == ["dry", "snow"]


@pytest.mark.parametrize(
    ("typed", "is_of_qupath"),
    [({"id": "PathAnnotationObject"}, True), ({"properties": {"object_type": "cell"}}, True), ({"id": "7"}, False)],
)
def test_an_older_qupath_is_known_too(saved, typed, is_of_qupath):
    drawn = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 2]}} | typed
    assert read(saved({"a.geojson": drawn})).facts.ignores_exif == is_of_qupath


@pytest.mark.parametrize(
    ("other", "options", "name"),
    [("Tumor", {}, "Tumor"), ("", {}, None), ("Tumor", {"ignore_classes": True}, None)],
)
@pytest.mark.parametrize("in_a_tool", [False, True])
def test_a_class_that_every_mark_has_goes_back_to_the_tools(saved, tmp_path, other, options, name, in_a_tool):
    if in_a_tool:
        marks = saved({"a.xml": cvat(f'<points label="Tumor" points="5,5"/><points label="{other}" points="90,9"/>')})
    else:
        marks = saved({"a.csv": f"file_rad,user,x,y,class\na,ann,5,5,Tumor\na,ann,90,9,{other}\n"})
    for out in ("c.json", "c.geojson"):
        crowdsweep.apply(marks, out=out, **options)
    assert [category["name"] for category in COCO("c.json").cats.values()] == [name or "object"]
    features = json.loads((tmp_path / "c.geojson").read_text())["features"]
    assert [each["properties"].get("classification", {}).get("name") for each in features] == [name, name]


def test_a_picture_beside_its_marks_is_no_cause_for_a_warning(saved, caplog):
    read(saved({"ann/a.jpg": b"", "ann/a.xml": voc((5, 5)), "ann/b.jpg": b""}), "box")
    assert caplog.messages == ["These files in marks are not read, as they are no tables: 'b.jpg'."]
