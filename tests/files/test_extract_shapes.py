"""Ellipses, rotated boxes, lines and outlines, from both classifiers and from extracts."""

import json

import pandas as pd
import pytest

import crowdsweep
from crowdsweep.reading.extract_record import exclusions_in_words, find_extract_record
from crowdsweep_common.shapes.polygon import MAX_VERTICES
from tests.support.exports import extracted, point, row, second
from tests.support.studies import SHARED, needs_shared

SECOND = "data.frame0.T0_toolIndex0"
ENDS = {"x1": 10, "y1": 80, "x2": 50, "y2": 90}
XS, YS = [100, 130, 100], [60, 60, 90]
TRIANGLE = "POLYGON ((100.0 60.0, 130.0 60.0, 100.0 90.0, 100.0 60.0))"


def drawn(kind=None, **geometry):
    """By classifier 2.0 if its kind is named."""
    return ({"toolIndex": 0, "toolType": kind} if kind else {"tool": 0}) | {"frame": 0} | geometry


def points(xs, ys):
    return [{"x": x, "y": y} for x, y in zip(xs, ys, strict=True)]


def in_lists(**geometry):
    return {name: [value] for name, value in geometry.items()}


# For each shape: its cells, its centre, and ways to write that one mark. The turned ones point to the lower right.
SCENE = {
    "ellipse": (
        {"x": 150, "y": 70, "rx": 20, "ry": 10, "angle": 30},
        [150, 70],
        row(point(150, 70, rx=20, ry=10, angle=-30)),
        row(second(150, 70, "ellipse", rx=20, ry=10, angle=30)),
        extracted(**in_lists(x=150, y=70, rx=20, ry=10, angle=-30)),
        extracted(tool=SECOND, **in_lists(x_center=150, y_center=70, rx=20, ry=10, angle=30)),
    ),
    "rotated-box": (
        {"x": 100, "y": 30, "width": 40, "height": 20, "angle": 30},
        [100, 30],
        row(point(80, 20, width=40, height=20, angle=30)),
        row(second(100, 30, "rotateRectangle", width=40, height=20, angle=30)),
        extracted(**in_lists(x=80, y=20, width=40, height=20, angle=30)),
    ),
    "line": (ENDS, [30, 85], row(drawn(**ENDS)), row(drawn("line", **ENDS)), extracted(**in_lists(**ENDS))),
    "polygon": (
        {"polygon": TRIANGLE},
        [110, 70],
        row(drawn(points=points(XS, YS), closed=True, auto_closed=True)),
        row(drawn(points=points([*XS, 100], [*YS, 60]), _inProgress=False)),
        row(drawn("polygon", points=points(XS, YS))),
        row(drawn("freehandLine", pathX=XS, pathY=YS)),
        extracted(tool=SECOND, **in_lists(pathX=XS, pathY=YS)),
    ),
}


@pytest.mark.parametrize(("shape", "given"), [(shape, way) for shape, (_, _, *ways) in SCENE.items() for way in ways])
def test_a_mark_and_its_centre_are_the_same_however_they_were_written(extract, shape, given):
    cells, centre, *_ = SCENE[shape]
    result, _ = extract(given, shape=shape, header=f"file_rad,{','.join(cells)},user")
    assert result.volunteers.to_dict("records") == [{"file_rad": "1", **cells, "user": 1}]
    result, _ = extract(given, shape=shape, centres=True)
    assert result.volunteers[["x", "y"]].to_numpy().tolist() == [centre]


def test_an_upright_rectangle_is_a_rotated_box_too(extract):
    header = "file_rad,x,y,width,height,angle,user"
    assert extract(row(point(0, width=4, height=2)), shape="rotated-box", header=header)[1] == [
        "1,2.0,1.0,4.0,2.0,0.0,1"
    ]


def test_an_extract_with_one_tool_from_both_classifiers_loses_neither(extract):
    first, other = ({f"{tool}_{name}": "[1]" for name in "xy"} for tool in ("data.frame0.T0_tool0", SECOND))
    rows = extracted(more=dict.fromkeys(other, "") | first), extracted("bo", more=other)
    assert extract(*rows)[1] == ["1,1.0,1.0,1", "1,1.0,1.0,2"]


def test_an_ellipse_that_was_never_opened_has_only_a_centre(extract):
    marks = [
        second(x, 5, "ellipse", rx=rx, ry=ry, angle=0) for x, rx, ry in [(1, 50, 0.005), (2, 20, 0.005), (3, 50, 1)]
    ]
    result, lines = extract(row(*marks), skip_bad_rows=True, header="file_rad,x,y,rx,ry,angle,user")
    assert (lines, result.dropped_marks) == (["1,3.0,5.0,50.0,1.0,0.0,1"], {"ellipse left flat": 2})
    assert len(extract(row(*marks), centres=True)[1]) == 3


def test_outlines_that_a_table_could_not_hold_are_dropped(extract, out):
    many = [*range(MAX_VERTICES + 1)]
    paths = [
        ([], []),
        ([1], [1]),
        ([1, 2], [1, 2]),
        ([1, 2, 3], [1, 2, 3]),
        (XS, YS[:2]),
        (XS, [1, None, 2]),
        (many, many),
    ]
    crossing = drawn("freehandLine", pathX=[0, 4, 4, 0], pathY=[0, 4, 0, 4])
    rows = row(*(drawn("freehandLine", pathX=xs, pathY=ys) for xs, ys in paths)), row(crossing, crossing, user="bo")
    with pytest.raises(crowdsweep.InputError, match=r"Of 9 drawings, 7 would be dropped: no area \(4\)"):
        extract(*rows)
    result, lines = extract(*rows, skip_bad_rows=True, header="file_rad,polygon,user")
    assert lines == ["1,,1", '1,"POLYGON ((0.0 0.0, 4.0 4.0, 4.0 0.0, 0.0 4.0, 0.0 0.0))",2']
    reasons = {"no area": 4, "missing coordinate": 2, "too many vertices": 1, "copy of another mark": 1}
    assert result.dropped_marks == reasons
    assert "closed by a straight line" in exclusions_in_words(find_extract_record(out / "volunteers.csv"))


def test_a_line_is_outside_if_its_middle_is(extract, out):
    ends = [(-10, 50), (90, 150), (5, 5)]
    size = json.dumps({"subject_dimensions": [{"naturalWidth": 100, "naturalHeight": 100}]})
    given = row(*(drawn(x1=x1, y1=1, x2=x2, y2=1) for x1, x2 in ends), metadata=size)
    result, lines = extract(given, shape="line", drop_outside=True, header="file_rad,x1,y1,x2,y2,user")
    assert (lines, result.dropped_marks) == (["1,-10.0,1.0,50.0,1.0,1"], {"outside the image": 1, "no extent": 1})
    extract(given, shape="line", centres=True)
    assert "Lines were taken by their centres" in exclusions_in_words(find_extract_record(out / "volunteers.csv"))


@needs_shared
@pytest.mark.slow
def test_a_real_export_of_outlines_becomes_a_catalogue(cli, out):
    export = SHARED / "zooniverse" / "cat_polygons" / "classifications.csv"
    result = crowdsweep.extract(export, out=out, shape="polygon", keep_repeats=True)
    assert result.volunteer_marks + result.dropped_marks.total() == 184
    setting = "--shape", "polygon", "--min-samples", 1, "--epsilon", 0.5
    cli("apply", out / "volunteers.csv", *setting, "--out", out / "catalogue.csv")
    assert pd.read_csv(out / "catalogue.csv").marks.sum() == result.volunteer_marks
