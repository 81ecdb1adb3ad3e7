"""The files of labelling tools. All draw one scene on a.png, which is 200 by 100."""

import csv
import gzip
import io
import json
import zipfile

import pandas as pd
import pytest
import shapely

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading import sheets
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from tests.support.studies import table

TRIANGLE = [[100, 60], [130, 60], [100, 90]]
BOXES, TURNED, AROUND_TURNED = [[40, 40, 40, 20], [42, 42, 40, 20]], [100, 30, 40, 20, 30], [100, 30, 44.641, 37.321]
WITH_TURNED = {
    "box": [BOXES[0], AROUND_TURNED, BOXES[1]],
    "rotated-box": [[*BOXES[0], 0], TURNED, [*BOXES[1], 0]],
    "ellipse": [[150, 70, 20, 10, 30]],
}
# A polygon is given by its centroid and area.
POLYGON, LINE, CIRCLE = {"polygon": [[110, 70, 450]]}, {"line": [[10, 80, 50, 90]]}, {"circle": [[170, 40, 5]]}


def as_csv(*rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def region(kind, **value):
    sizes = {"original_width": 200, "original_height": 100, "to_name": "image", "from_name": kind}
    return {"type": f"{kind}labels", "value": value | {f"{kind}labels": ["gull"]}, **sizes}


def label_studio(*annotations, **data):
    return [{"id": 1, "data": data or {"photo": "a.png", "site": "north"}, "annotations": annotations}]


FIRST_RECTANGLE = region("rectangle", x=10, y=30, width=20, height=20, rotation=0)
LABEL_STUDIO = [
    *label_studio(
        {
            "completed_by": 1,
            "result": [
                FIRST_RECTANGLE,
                region("rectangle", x=43.83975, y=11.33975, width=20, height=20, rotation=30),
                region("keypoint", x=75, y=20, width=0.5),
                region("ellipse", x=75, y=70, radiusX=10, radiusY=10, rotation=30),
                region("polygon", points=[[x / 2, y] for x, y in TRIANGLE]),
                region("brush", rle=[0]),
            ],
        },
        {
            "completed_by": {"id": 2, "email": "b@c.org"},
            "result": [region("rectangle", x=11, y=32, width=20, height=20)],
        },
        {"completed_by": 3, "result": []},
        {"completed_by": 4, "result": [], "was_cancelled": True},
    ),
    {"data": {"photo": "b.png"}, "annotations": [], "predictions": [{"result": [FIRST_RECTANGLE]}]},
]


def turk(column, *answers):
    header = ["WorkerId", "AssignmentStatus", "Input.image_url", "Input.site", f"Answer.{column}", "Approve", "Reject"]
    states = ["Approved", "Submitted", "Approved", "Rejected"]
    rows = ([f"u{at + 1}", states[at], "a.png", "north", json.dumps(each)] for at, each in enumerate(answers))
    return as_csv(header, *rows)


TURK_BOXES = [[{"label": "gull", "left": left, "top": left + 10, "width": 40, "height": 20}] for left in (20, 22, 99)]
TURK_BOXES.insert(2, [])


def turk_marks(column, **mark):
    return turk(column, [{"label": "gull"} | mark], [], [], [mark])


def vertices(places):
    return [{"x": x, "y": y} for x, y in places]


def cvat(body):
    owner = "<meta><job><owner><username>boss</username></owner></job></meta>"
    return f'<annotations>{owner}<image name="a.png">{body}</image><image name="b.png"/></annotations>'


CVAT = {
    "u1.xml": cvat("""
        <box label="gull" xtl="20" ytl="30" xbr="60" ybr="50"><attribute name="age">chick</attribute></box>
        <box label="gull" xtl="80" ytl="20" xbr="120" ybr="40" rotation="30.00"/>
        <points label="gull" points="150,20;180,10"/>
        <ellipse label="gull" cx="150" cy="70" rx="20" ry="10" rotation="30"/>
        <polygon label="gull" points="100,60;130,60;100,90"/>
        <polyline label="gull" points="10,80;50,90"/><polyline label="gull" points="1,1;2,2;3,1"/>
        <skeleton label="bird"><points label="gull" outside="1" points="5,5"/></skeleton><tag label="day"/>"""),
    "u2.zip": zipped({"annotations.xml": cvat('<box label="gull" xtl="22" ytl="32" xbr="62" ybr="52"/>'), "a.png": ""}),
}
BIIGLE = as_csv(
    ["label_name", "user_id", "lastname", "filename", "shape_name", "points"],
    ["gull", 1, "One", "a.png", "Rectangle", [20, 30, 60, 30, 60, 50, 20, 50]],
    ["gull", 1, "One", "a.png", "Rectangle", [87.68, 11.34, 122.32, 31.34, 112.32, 48.66, 77.68, 28.66]],
    ["gull", 2, "Two", "a.png", "Rectangle", [22, 32, 22, 52, 62, 52, 62, 32]],
    *(["gull", user, "", "a.png", "Point", [150, 20]] for user in (1, 2)),
    ["gull", 1, "One", "a.png", "Circle", [170, 40, 5]],
    ["gull", 1, "One", "a.png", "Ellipse", [132.68, 60.0, 155.0, 61.34, 167.32, 80.0, 145.0, 78.66]],
    ["gull", 1, "One", "a.png", "Polygon", [100, 60, 130, 60, 100, 90, 100, 60]],
    ["gull", 1, "One", "a.png", "LineString", [10, 80, 50, 90]],
)


def labelme(path="a.png", **shapes):
    return {"imagePath": path, "shapes": [{"label": "gull", "shape_type": k, "points": v} for k, v in shapes.items()]}


LABELME = {
    "u1/a.json": labelme(
        rectangle=[[20, 30], [60, 50]],
        point=[[150, 20]],
        circle=[[170, 40], [173, 44]],
        polygon=TRIANGLE,
        line=[[10, 80], [50, 90]],
    ),
    "u2/a.json": labelme("..\\images\\a.png", rectangle=[[62, 52], [22, 32]]),
    "u3/a.json": labelme(),
}


def voc(*corners):
    def bounds(left, top):
        return f"<bndbox><xmin>{left}</xmin><ymin>{top}</ymin><xmax>{left + 40}</xmax><ymax>{top + 20}</ymax></bndbox>"

    found = (
        f"<object><part><name>head</name>{bounds(1, 1)}</part><name>gull</name>{bounds(*each)}</object>"
        for each in corners
    )
    return f"<annotation><filename>a.png</filename>{''.join(found)}</annotation>"


def feature(kind, coordinates, **more):
    properties = {"objectType": "annotation", "classification": {"name": "gull"}}
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates, **more}, "properties": properties}


def rectangle(x, y):
    return feature("Polygon", [[[x, y], [x + 40, y], [x + 40, y + 20], [x, y + 20], [x, y]]])


QUPATH = {
    "u1/a.png.geojson": {
        "type": "FeatureCollection",
        "features": [
            rectangle(20, 30),
            feature("MultiPoint", [[150, 20], [180, 10]]),
            feature("Polygon", [[[170, 70], [150, 80], [130, 70], [150, 60], [170, 70]]], isEllipse=True),
            feature("Polygon", [[*TRIANGLE, TRIANGLE[0]]]),
            feature("LineString", [[10, 80], [50, 90]]),
        ],
    },
    "u2/a.png.geojson.gz": gzip.compress(json.dumps([rectangle(22, 32)]).encode()),
    "u3/a.png.json": [],
}
TWO_POINTS, THREE = {"point": [[150, 20], [180, 10]]}, ("u1", "u2", "u3")
ALL_OF_BIIGLE = WITH_TURNED | POLYGON | LINE | CIRCLE | {"point": [[150, 20]] * 2}
# The files, the viewers of a.png, and its marks under each shape.
SCENES = {
    "label_studio": ({"a.json": LABEL_STUDIO}, ("1", "2", "3"), WITH_TURNED | POLYGON | {"point": [[150, 20]]}),
    "turk": ({"a.csv": turk("birds.boundingBoxes", *TURK_BOXES)}, THREE, {"box": BOXES}),
    "older_turk": ({"a.csv": turk("annotation_data", *TURK_BOXES)}, THREE, {"box": BOXES}),
    "turk_in_one": (
        {"a.csv": turk("taskAnswers", *([{"birds": {"boundingBoxes": each}}] for each in TURK_BOXES))},
        THREE,
        {"box": BOXES},
    ),
    "turk_points": ({"a.csv": turk_marks("birds.keypoints", x=150, y=20)}, THREE, {"point": [[150, 20]]}),
    "turk_polygons": ({"a.csv": turk_marks("birds.polygons", vertices=vertices(TRIANGLE))}, THREE, POLYGON),
    "turk_lines": ({"a.csv": turk_marks("birds.lines", vertices=vertices([(10, 80), (50, 90)]))}, THREE, LINE),
    "cvat": (CVAT, ("u1", "u2"), WITH_TURNED | POLYGON | LINE | TWO_POINTS),
    "biigle": ({"a.csv": BIIGLE}, ("1", "2"), ALL_OF_BIIGLE),
    "biigle_zip": ({"a.zip": zipped({"7-reef.csv": BIIGLE})}, ("1", "2"), {"box": WITH_TURNED["box"]}),
    "labelme": (LABELME, THREE, POLYGON | LINE | CIRCLE | {"box": BOXES, "point": [[150, 20]]}),
    "voc": ({"u1/a.xml": voc((20, 30)), "u2/a.xml": voc((22, 32)), "u3/a.xml": voc()}, THREE, {"box": BOXES}),
    "qupath": (QUPATH, THREE, POLYGON | LINE | TWO_POINTS | {"box": BOXES, "ellipse": [[150, 70, 20, 10, 0]]}),
}


@pytest.mark.parametrize(("scene", "shape"), [(name, shape) for name, (*_, marks) in SCENES.items() for shape in marks])
def test_each_shape_takes_its_own_marks_and_everyone_stays_a_viewer(saved, scene, shape):
    files, viewers, right = SCENES[scene]
    for of_experts in (False, True):
        options = ReadOptions(shape=shape, class_column="species")
        marks = read_marks(saved(files), options, of_experts=of_experts).by_image()
        found = marks.geometry.tolist()
        if shape == "polygon":
            # The other shapes with an area are outlines too, and have many vertices or four.
            triangles = [each for (each,) in found if len(each.exterior.coords) == 4]
            found = [[*shapely.get_coordinates(each.centroid)[0], each.area] for each in triangles]
        assert found == [pytest.approx(each, abs=0.02) for each in right[shape]]
        assert (marks.names[0], marks.user_names, marks.class_names) == ("a.png", viewers, ("gull",))
        assert marks.viewers.counts.tolist() == [len(viewers)] * (2 if scene == "cvat" else 1)


@pytest.mark.parametrize(
    ("scene", "said"),
    [
        ("label_studio", "skipped annotations (1)"),
        ("label_studio", "predictions (1)"),
        ("label_studio", "tasks that nobody did (1)"),
        ("label_studio", "point (1), ellipse (1), polygon (1), brush (1)"),
        ("turk", "rejected assignments (1)"),
        ("cvat", "point (2), ellipse (1), polygon (1), line (1), polyline (1)"),
        ("cvat", "tags of whole images (1)"),
        ("cvat", "1 rotated box. Each is read as the upright box around it; --shape rotated-box"),
        ("biigle", "Those who marked nothing on an image are unknown"),
    ],
)
def test_the_boxes_make_one_object_and_what_was_dropped_is_said(cli, saved, scene, said):
    files, viewers, _ = SCENES[scene]
    assert (
        said in cli("apply", saved(files), "--shape", "box", "--min-samples", 2, "--epsilon", 0.5, "--out", "c.csv").err
    )
    found = pd.read_csv("c.csv")[["x", "y", "width", "height", "fraction"]]
    assert found.to_numpy().tolist() == [pytest.approx([41, 41, 40, 20, 2 / len(viewers)])]


def test_a_label_studio_region_is_one_mark_with_its_answers(saved):
    outline = {"id": "r", "type": "rectangle", "value": {"x": 10, "y": 30, "width": 20, "height": 20}}
    parts = [{}, {"labels": ["gull"]}, {"choices": ["chick"]}]
    results = [FIRST_RECTANGLE | outline | {"from_name": "age", "value": outline["value"] | part} for part in parts]
    results += [{"from_name": "light", "value": {"choices": ["dim"]}}, {"type": "relation", "from_id": "r"}]
    path = saved({"a.json": label_studio({"completed_by": 1, "result": results})})
    labels = crowdsweep.apply(path, shape="box", min_samples=1, epsilon=0.5, returns="labels", keep_columns=True)
    assert labels[["class", "age", "light", "site"]].to_numpy().tolist() == [["gull", "chick", "dim", "north"]]


def test_turning_the_view_in_label_studio_moves_no_mark(saved):
    results = [FIRST_RECTANGLE | {"image_rotation": turn} for turn in (0, 90, 180, 270)]
    path = saved({"a.json": label_studio({"completed_by": 1, "result": results})})
    assert read_marks(path, ReadOptions(shape="box")).geometry.tolist() == [BOXES[0]] * 4


def test_two_pictures_in_a_task_need_a_choice(saved):
    path = saved({"a.json": label_studio({"result": [FIRST_RECTANGLE]}, guide="how.png", photo="a.png")})
    with pytest.raises(InputError, match="--image-column: 'guide', 'photo'"):
        read_marks(path, ReadOptions(shape="box"))
    assert read_marks(path, ReadOptions(shape="box", image_column="photo")).image_names == ("a.png",)


def test_a_batch_may_be_a_data_frame_and_a_table_made_from_one_is_read_as_it_is():
    batch = pd.read_csv(io.StringIO(turk("birds.boundingBoxes", *TURK_BOXES)))
    assert read_marks(batch, ReadOptions(shape="box")).by_image().geometry.tolist() == BOXES
    assert read_marks(batch.assign(file_rad="a", x=1, y=2)).geometry.tolist() == [[1, 2]] * 4


def test_the_attributes_that_cvat_adds_to_voc_turn_a_box_and_are_fields(saved):
    given = {"rotation": 30.0, "age": "adult"}
    attributes = "".join(f"<attribute><name>{key}</name><value>{given[key]}</value></attribute>" for key in given)
    path = saved({"a.xml": voc((80, 20)).replace("</object>", f"<attributes>{attributes}</attributes></object>")})
    marks = read_marks(path, ReadOptions(shape="rotated-box", class_column="age"))
    assert (marks.geometry.tolist(), marks.class_names) == ([TURNED], ("adult",))


@pytest.mark.parametrize(("name", "warned"), [("class", False), ("agee", True)])
def test_a_class_column_that_is_no_field_does_not_silently_become_the_labels(saved, caplog, name, warned):
    marks = read_marks(saved({"a.xml": voc((80, 20))}), ReadOptions(shape="box", class_column=name))
    assert (marks.class_names, f"no field {name!r}" in caplog.text) == (("gull",), warned)


@pytest.mark.parametrize(
    "files",
    [
        {"a.geojson": [rectangle(20, 30), rectangle(1, 1) | {"properties": {}}]},
        {"a.xml": voc((20, 30), (1, 1)).replace("<name>gull</name><bndbox><xmin>1<", "<bndbox><xmin>1<")},
        {"a.csv": "file_rad,x,y,width,height,classification\na,40,40,40,20,gull\na,1,1,1,1,\n"},
    ],
)
def test_a_mark_may_lack_a_class_in_every_format(saved, caplog, files):
    marks = read_marks(saved(files), ReadOptions(shape="box", class_column="classification"))
    assert marks.classes.tolist() == [0, -1]
    assert "no field" not in caplog.text


def test_files_for_single_images_name_no_user_without_a_subfolder(saved):
    files = {"a.xml": voc((20, 30)), "b.xml": voc().replace("a.png", "b.png")}
    marks = read_marks(saved(files), ReadOptions(shape="box"))
    assert (marks.image_names, marks.user_names) == (("a.png", "b.png"), ())


def test_an_address_finds_the_experts_image_by_its_last_part(caplog):
    caplog.set_level("INFO", "crowdsweep")
    volunteers = table(**{"https://x.org/z/a.png?key=1/2": [1], "/data/local-files/?d=b.png": [2]})
    counts = pd.DataFrame({"file_rad": ["a.png", "b.png"], "n": [5, 7], "site": ["north", "south"]})
    study = read_study(volunteers, counts, ReadOptions(count_column="n", group_by="site"))
    assert (study.experts.names, study.counts.tolist(), study.groups) == (
        study.volunteers.names,
        [7, 5],
        ("south", "north"),
    )
    assert "'a.png' is taken as 'https://x.org/z/a.png?key=1/2'" in caplog.text
    with pytest.raises(InputError, match="share no image name"):
        read_study(table(**{"may/a.png": [1], "june/a.png": [1]}), table(**{"a.png": [1]}), ReadOptions())


@pytest.mark.parametrize("name", ["a.1", "a.1.ome.tif", "/data/upload/3/0f3a9c1e-a.1.png"])
def test_an_image_is_found_without_its_suffix_and_label_studios_prefix(name):
    study = read_study(table(**{name: [1], "a.2": [2]}), table(**{"a.1.png": [1]}), ReadOptions())
    assert study.experts.names == (name,)


ENTITY = '<!DOCTYPE annotation [<!ENTITY a "a.png">]><annotation><filename>&a;</filename></annotation>'


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.json": [{"annotator": 1, "annotation_id": 1}]}, "Label Studio's JSON-MIN.* Export as JSON"),
        ({"a.csv": "annotation_id,annotator,lead_time\n1,1,2\n"}, "Label Studio's CSV"),
        ({"a.xml": "<annotations><track/></annotations>"}, 'CVAT for video.*"CVAT for images 1.1"'),
        ({"a.zip": zipped({"a.csv": "image_label_id,label_hierarchy,filename\n"})}, "BIIGLE report of whole images"),
        ({"RoiSet.zip": zipped({"a.roi": ""})}, "ImageJ's ROIs.*List"),
        ({"a.csv": "file_rad,polygon\n"}, "those of polygons, which --shape polygon reads"),
        ({"a.csv": "file_rad,x,y,rx,ry,angle\n"}, "those of ellipses, which --shape ellipse reads"),
        ({"a.txt": "0 0.2 0.4 0.2 0.2\n"}, "YOLO"),
        ({"a.zip": zipped({"u1.xml": cvat(""), "u2.xml": cvat("")})}, "Unpack it"),
        ({"a.zip": "PK"}, "not a readable zip"),
        ({"a.xml": "<svg/>"}, "not the XML of CVAT or Pascal VOC"),
        ({"a.xml": ENTITY}, "DOCTYPE"),
        ({"a.xml": cvat("<skeleton>" * 5000 + "</skeleton>" * 5000)}, "not as CVAT writes it"),
        ({"a.json": "[" * 100_000}, "not valid JSON"),
        ({"a.xml": voc((1, 1))[:-9]}, "not valid XML"),
        ({"a.xml": voc((1, 1)).replace("xmax", "right")}, "image 'a.png': .*it lacks 'xmax'"),
        ({"a.xml": cvat('<box xtl="nan" ytl="nan" xbr="nan" ybr="nan"/>')}, "finite numbers"),
        ({"a.xml": cvat("<mask/>" * 2 + '<box xtl="1" ytl="1" xbr="1" ybr="2"/>')}, "'a.png', mark 3, column 'width'"),
        ({"a.xml": cvat("").replace("b.png", "a.png")}, "two images named 'a.png'"),
        ({"a.xml": cvat('<points points="1,1"/>')}, r"holds no boxes.*point \(1\).*--shape point"),
        ({"u1/a.xml": voc(), "u1/b.xml": voc()}, "both of the image 'a.png'"),
        ({"a.json": [{"data": {"image": "a"}, "annotations": [{}]}]}, "not as Label Studio writes it"),
        ({"a.json": labelme("\ud800", rectangle=[[1, 1], [2, 2]])}, "is not UTF-8"),
        ({"a.csv": turk("taskAnswers", [{"age": 3}])}, "no answer of the elements crowd-bounding-box"),
        ({"a.csv": turk("taskAnswers", [{"a": {"keypoints": []}, "b": {"keypoints": []}}])}, "on several images"),
        ({"a.json": label_studio({"result": [{"type": "labels", "value": {"start": 1}}]})}, r"no boxes.*span \(1\)"),
        ({"a.csv": BIIGLE.replace("[170, 40, 5]", "[170, 40")}, "line 7: this is not as BIIGLE writes it"),
    ],
)
def test_what_cannot_be_read_is_named(saved, files, cause):
    with pytest.raises(InputError, match=cause):
        read_marks(saved(files), ReadOptions(shape="box"))


def test_an_export_is_not_advised_as_corrections(saved):
    with pytest.raises(InputError, match=r"is not a table\. Verdicts are read from a table"):
        crowdsweep.apply(table(a=[1]), min_samples=1, epsilon=1, corrections=saved({"a.xml": cvat("")}))


def test_a_look_that_is_skipped_takes_its_viewer_with_it(saved, caplog):
    path = saved({"a.csv": turk("birds.boundingBoxes", TURK_BOXES[0], [*TURK_BOXES[1], {}])})
    assert read_marks(path, ReadOptions(shape="box", skip_bad_rows=True)).user_names == ("u1",)
    assert "Skipped 1 bad row. The first: a.csv, line 3" in caplog.text


@pytest.mark.parametrize(
    ("scene", "limit"),
    [
        ("voc", "MAX_XML_BYTES"),
        ("qupath", "MAX_JSON_BYTES"),
        ("biigle_zip", "MAX_ZIP_BYTES"),
        ("biigle_zip", "MAX_ROWS"),
    ],
)
def test_the_limits_hold_for_every_format(saved, monkeypatch, scene, limit):
    monkeypatch.setattr(sheets, limit, 5)
    with pytest.raises(InputError, match="past the limit of 5 "):
        read_marks(saved(SCENES[scene][0]))


def test_other_xml_and_zips_beside_tables_are_passed_over(saved, caplog):
    marks = "x,y\n1,1\n"
    files = {"a.csv": marks, "a.xml": voc((1, 1)), "notes.xml": "<notes/>", "old.zip": zipped({"a.csv": marks})}
    assert read_marks(saved(files)).geometry.tolist() == [[1, 1]]
    assert "2 could not be read as marks" in caplog.text
