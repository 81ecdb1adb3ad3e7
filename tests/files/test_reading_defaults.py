"""What is chosen for --shape and --class-column where they are left out."""

import io

import pandas as pd
import pytest

from crowdsweep import InputError
from crowdsweep.reading import defaults
from crowdsweep.reading.defaults import choose_reading
from crowdsweep.reading.formats import typed
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep.sweeps.options import SweepOptions

POINTS = "file_rad,x,y\na,50,60\n"
BOXES = "file_rad,x,y,width,height\na,50,60,10,10\na,51,60,12,10\n"
OUTLINES = 'file_rad,polygon\na,"POLYGON ((0 0, 4 0, 4 2, 0 2, 0 0))"\n'
ENDS = "file_rad,x1,y1,x2,y2\na,1,2,3,4\n"
CLASSES = "file_rad,x,y,class\na,1,5,gull\na,2,5,tern\n"
POINT = {"shape": "point"}
CLASSED = {"shape": "point", "class_column": "class"}


def labelme(*drawings):
    corners = {"point": [[5, 5]], "rectangle": [[0, 0], [4, 2]], "polygon": [[0, 0], [4, 0], [4, 2]]}
    shapes = [{"label": label, "shape_type": kind, "points": corners[kind]} for kind, label in drawings]
    return {"imagePath": "a", "shapes": shapes}


@pytest.fixture
def choose(saved):
    def chosen(volunteers, experts=None, earlier=None, **given):
        suffix = "csv" if isinstance(volunteers, str) else "json"
        volunteers = saved({f"crowd.{suffix}": volunteers})
        experts = experts and saved({"lab.csv": experts})
        options = SweepOptions.of(volunteers=volunteers, experts="", **given)
        reading, chosen = choose_reading(options, volunteers, experts, earlier)
        assert all(getattr(reading, name) == value for name, value in chosen.items())
        return chosen

    return chosen


@pytest.mark.parametrize(
    ("volunteers", "shape"),
    [
        (POINTS, "point"),
        (BOXES + "b,,,,\n", "box"),
        ("file_rad,x,y,width,height\na,,,,\n", "point"),
        ("file_rad;X;Y;R\na;1,5;2;3\n", "circle"),
        ("file_rad,x,y,rx,ry,angle\na,1,2,3,4,5\n", "ellipse"),
        ("file_rad,x,y,width,height,angle\na,50,60,3,4,5\n", "rotated-box"),
        ("filename,width,height,xmin,ymin,xmax,ymax\na,99,99,0,0,4,4\n", "box"),
        ("file_rad,left,top,w,h\na,1,2,30,40\n", "box"),
        (ENDS + "a,5,5,9,1\n", "line"),
        ("file_rad,x1,y1,x2,y2,x,y,length\na,0,0,3,4,1.5,2,5\n", "line"),
        (OUTLINES, "polygon"),
        (OUTLINES.replace("polygon\n", "polygon,x,y\n").replace('"\n', '",2,1\n'), "polygon"),
        # Columns that no row fills, or that hold no numbers, are no extents.
        ("file_rad,x,y,width,height,r\na,1,2,,,north\n", "point"),
        # Points among boxes; and a damaged box, which reading will name.
        (BOXES + "a,1,2,,\n", "point"),
        (BOXES + "a,50,60,10,10\n" * 30 + "a,1,2,,\n", "box"),
        # The image's size, beside points and circles; and boxes that all have one size.
        ("file_rad,x,y,width,height\na,50,60,640,480\na,600,9,640,480\nb,5,5,99,99\n", "point"),
        ("file_rad,x,y,r,width,height\na,50,60,3,640,480\n", "circle"),
        ("file_rad,x,y,width,height\na,5,6,32,32\na,600,90,32,32\n", "box"),
        (labelme(("rectangle", "gull")), "box"),
        (labelme(("polygon", "gull")), "polygon"),
        (labelme(("rectangle", "gull"), ("point", "tern")), "point"),
    ],
)
def test_the_shape_is_the_one_that_the_source_holds(choose, volunteers, shape):
    assert choose(volunteers) == {"shape": shape}


@pytest.mark.parametrize(
    ("volunteers", "experts", "given", "shape"),
    [
        (BOXES, BOXES, {}, "box"),
        (BOXES, POINTS, {}, "point"),
        (POINTS, BOXES, {}, "point"),
        (BOXES, "file_rad,x,y,width,height\na,,,,\n", {}, "box"),
        (BOXES, "file_rad,n\na,2\n", {"count_column": "n"}, "box"),
        (ENDS, BOXES, {}, "box"),
        (BOXES, None, {"epsilon": "0.2:0.8:0.1"}, "box"),
        (BOXES, None, {"epsilon": "4:24:2"}, "point"),
        (BOXES, None, {"radius": 20}, "point"),
        (BOXES, None, {"max_distance": 50}, "point"),
        (BOXES, None, {"shape_weight": 1}, "point"),
        (ENDS + "a,5,5,9,1\n", None, {"max_distance": 50}, "line"),
        (BOXES + "a,1,2,,\n", None, {"min_iou": 0.3}, "box"),
        (BOXES, None, {"r_column": "width"}, "circle"),
        (BOXES.replace("x,y", "cx,cy"), BOXES, {"x_column": "cx", "y_column": "cy"}, "box"),
    ],
)
def test_the_expert_and_the_options_have_a_say(choose, volunteers, experts, given, shape):
    assert choose(volunteers, experts, **given) == {"shape": shape}


@pytest.mark.parametrize(
    ("volunteers", "cause"),
    [
        (ENDS, "corners of boxes or the ends of lines. Give --shape box or --shape line"),
        ("file_rad,x,y,r,width,height\na,50,60,3,6,6\n", "boxes, circles. Choose one with --shape box or"),
        (labelme(("rectangle", "gull"), ("polygon", "gull")), "boxes, polygons"),
    ],
)
def test_several_shapes_are_listed(choose, volunteers, cause):
    with pytest.raises(InputError, match=cause):
        choose(volunteers)


@pytest.mark.parametrize("files", [{"crowd.csv": OUTLINES}, {"crowd.json": labelme(("rectangle", "gull"))}])
def test_against_an_experts_points_any_shape_is_read_by_its_centres(saved, files):
    sources = saved(files), saved({"lab.csv": POINTS})
    reading, _ = choose_reading(SweepOptions.of(volunteers="", experts=""), *sources)
    assert read_study(*sources, reading).volunteers.geometry.tolist() == [[2, 1]]
    assert read_study(*reversed(sources), reading).experts.geometry.tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("volunteers", "given", "chosen"),
    [
        (CLASSES, {}, CLASSED),
        (CLASSES, {"ignore_classes": True}, POINT),
        (CLASSES, {"shape": "point"}, {"class_column": "class"}),
        (CLASSES.replace("class", "species"), {"class_column": "species"}, POINT),
        (CLASSES.replace("tern", "gull") + "a,3,3,\na,4,4,NA\na,,,nothing\n", {}, POINT),
        (CLASSES.replace("tern", "gull"), {"only_class": "gull"}, CLASSED),
        (labelme(("point", "gull"), ("point", "tern")), {}, CLASSED),
        (CLASSES + "a,9,9,gull\n" + "b,0,0,none\n" * 3, {}, CLASSED | {"blank_class": ("none",)}),
        (CLASSES + "a,9,9,gull\n" + "b,0,0,gull\n" * 3, {}, CLASSED),
    ],
)
def test_classes_are_read_where_the_marks_have_several(choose, volunteers, given, chosen):
    assert choose(volunteers, **given) == chosen


def test_only_the_volunteers_classes_count(choose):
    assert choose(CLASSES, POINTS) == CLASSED
    assert choose(POINTS, CLASSES) == POINT


def test_a_second_class_is_found_however_late_and_in_any_form(saved, monkeypatch):
    monkeypatch.setattr(defaults, "_MARKS_SAMPLED", 2)
    monkeypatch.setattr(typed, "FIRST_BATCH_ROWS", 2)
    text = "file_rad,x,y,class\n" + "a,1,5,gull\n" * 99 + "a,1,5,tern\n"
    frame = pd.read_csv(io.StringIO(text))
    frame.to_parquet("marks.parquet")
    frame.to_excel("marks.xlsx")
    folder = saved({"ann/a.csv": "x,y\n1,1\n2,2\n", "bo/a.csv": "", "cy/a.csv": text})
    for source in (saved({"marks.csv": text}), frame, "marks.parquet", "marks.xlsx", folder):
        assert choose_reading(SweepOptions.of(volunteers="", experts=""), source)[1] == CLASSED


def test_a_stored_folder_keeps_its_choices(choose):
    classed_boxes = "file_rad,x,y,width,height,class\na,50,60,1,1,gull\na,50,60,2,2,tern\n"
    assert choose(classed_boxes, earlier=ReadOptions()) == POINT
    earlier = ReadOptions(shape="box", class_column="class")
    assert choose(classed_boxes, earlier=earlier) == {"shape": "box", "class_column": "class"}


def test_classes_cannot_be_both_named_and_ignored(choose):
    with pytest.raises(InputError, match="either --ignore-classes or --only-class"):
        choose(CLASSES, ignore_classes=True, only_class="gull")
