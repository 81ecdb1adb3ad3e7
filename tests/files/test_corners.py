"""Tables whose x and y are no centre, and rows that are no marks."""

import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading import sheets
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions

BOX = {"shape": "box", "min_samples": 1, "epsilon": 0.5}
BOXES = [[40, 40, 40, 20], [42, 42, 40, 20]]
TWO_CORNERS = "a.png,u1,spot,20,30,60,50,200,100\na.png,u2,spot,22,32,62,52,200,100\n"
CORNERS = "file_rad,user,class,x_min,y_min,x_max,y_max,width,height\n" + TWO_CORNERS
SIZED = "file_rad,user,left,top,width,height\na.png,u1,20,30,40,20\na.png,u2,22,32,40,20\n"
PLACEHOLDERS = CORNERS + "".join(f"{who},No finding,0,0,1,1,200,100\n" for who in ("a.png,u3", "b.png,u1", "b.png,u2"))


@pytest.mark.parametrize(
    "content",
    [
        CORNERS + "a.png,u3,No finding,,,,,200,100\n",
        *(
            CORNERS.replace("x_min,y_min,x_max,y_max", names)
            for names in ("XMin,YMin,XMax,YMax", "left,top,right,bottom")
        ),
        CORNERS.replace("x_min,y_min,x_max,y_max", "x2,y1,x1,y2"),
        CORNERS.replace("file_rad", "filename"),
        SIZED,
        SIZED.replace("left,top,width,height", "xmin,ymin,w,h"),
    ],
)
def test_corners_are_read_as_boxes_or_as_centres(saved, content):
    path = saved({"a.csv": content})
    assert read_marks(path, ReadOptions(shape="box")).by_image().geometry.tolist() == BOXES
    assert read_marks(path).by_image().geometry.tolist() == [box[:2] for box in BOXES]


def test_a_centre_beside_corners_is_read_as_ever(saved):
    assert read_marks(saved({"a.csv": "file_rad,x,y,xmin,ymin,xmax,ymax\na,1,2,0,0,8,8\n"})).geometry.tolist() == [
        [1, 2]
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CORNERS.replace("62", "12"), "line 3, column 'x_max': '12' is not past the other corner"),
        (CORNERS.replace("62", ""), "line 3, column 'x_max': '' is blank"),
        (CORNERS.replace("file_rad", "photo"), "no column 'file_rad'.*--image-column"),
    ],
)
def test_what_is_wrong_with_corners_is_named(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_marks(saved({"a.csv": content}))


def test_a_corner_given_as_a_centre_gets_a_warning(saved, caplog):
    assert crowdsweep.apply(saved({"a.csv": SIZED}), x_column="left", y_column="top", **BOX).x.tolist() == [21]
    assert "'left' sounds like a corner" in caplog.text


def test_that_warning_comes_before_the_bad_row_that_it_explains(saved, caplog):
    with pytest.raises(InputError, match="'' is blank"):
        crowdsweep.apply(
            saved({"a.csv": CORNERS + "a.png,u3,,,,,,200,100\n"}), x_column="x_min", y_column="y_min", **BOX
        )
    assert "'x_min' sounds like a corner" in caplog.text


def test_an_angle_that_boxes_ignore_gets_a_warning(saved, caplog):
    crowdsweep.apply(saved({"a.csv": "file_rad,x,y,width,height,Angle\na.png,100,30,40,20,30\n"}), **BOX)
    assert "only --shape rotated-box reads" in caplog.text


def test_a_blank_class_is_a_look(cli, saved):
    apply = (
        "apply",
        saved({"a.csv": PLACEHOLDERS}),
        "--shape",
        "box",
        "--min-samples",
        1,
        "--epsilon",
        0.5,
        "--out",
        "c.csv",
    )
    apply += "--class-column", "class", "--counts", "n.csv"
    assert "3 identical boxes at 0,0" in cli(*apply).err
    said = cli(*apply, "--blank-class", "No finding", "--blank-class", "Empty").err
    assert "identical" not in said
    assert "no row has the class 'Empty'." in said
    found = pd.read_csv("c.csv")[["x", "y", "width", "height", "fraction"]]
    assert found.to_numpy().tolist() == [pytest.approx([41, 41, 40, 20, 2 / 3])]
    assert pd.read_csv("n.csv").to_numpy().tolist() == [["a.png", 3, 1, 1], ["b.png", 2, 0, 0]]
    assert crowdsweep.apply("a.csv", blank_class="No finding", **BOX)["class"].tolist() == ["spot"]


def test_a_sweep_keeps_its_blank_class(saved, out):
    path = saved({"a.csv": PLACEHOLDERS.replace("0,0,1,1", "-1,-1,-1,")})
    for _ in range(2):
        crowdsweep.sweep(
            path, path, class_column="class", blank_class="No finding", out=out, report=False, min_f1=0, **BOX
        )
    assert crowdsweep.apply(path, from_sweep=out, despite_doubts=True)["class"].tolist() == ["spot"]


@pytest.mark.parametrize("head", [5, 50])
def test_imagejs_summary_is_no_marks(saved, monkeypatch, caplog, head):
    monkeypatch.setattr(sheets, "HEADER_SEARCH_ROWS", head)
    caplog.set_level("INFO", "crowdsweep")
    results = " ,Label,X,Y\n1,,10,20\n2,Max,50,40\n3,Mean,30,30\n4,SD,28.284,14.142\n5,Min,10,20\n6,Max,50,40\n"
    assert read_marks(saved({"u1/a.csv": results})).geometry.tolist() == [[10, 20], [50, 40]]
    assert "rows of ImageJ's summary (4)" in caplog.text


def test_imagejs_list_of_rois_gives_their_corners(saved):
    rois = " ,Index,Name,Type,X,Y,Width,Height,Points\n1,0,a,Rectangle,20,30,40,20,4\n2,1,b,Oval,130,60,40,20,48\n"
    path = saved({"u1/a.csv": rois + "3,2,c,Point,7,8,1,1,1\n"})
    assert read_marks(path).geometry.tolist() == [[40, 40], [150, 70], [7, 8]]
    marks = read_marks(path, ReadOptions(shape="box")).by_image()
    assert (marks.names, marks.user_names, marks.geometry.tolist()) == (("a",), ("u1",), [BOXES[0], [150, 70, 40, 20]])
    with pytest.raises(InputError, match="line 4: the list gives only the bounds of these 3 points"):
        read_marks(saved({"u1/a.csv": rois + "3,2,c,Point,7,8,9,9,3\n"}))


MARKS = pd.DataFrame({"file_rad": ["007", "a/b c.png"], "user": ["u1", "u2"], "x": [40, 42], "y": [40, 42]})


@pytest.mark.parametrize("columns", [["file_rad"], ["user"], ["user", "file_rad"]])
def test_the_folders_of_partitioned_parquet_are_columns(tmp_path, columns):
    MARKS.to_parquet(tmp_path / "marks", partition_cols=columns)
    marks = read_marks(tmp_path / "marks").by_image()
    assert (marks.names, marks.user_names, marks.xy[:, 0].tolist()) == (tuple(MARKS.file_rad), ("u1", "u2"), [40, 42])


def test_bytes_are_utf_8_or_a_bad_cell(tmp_path):
    MARKS.assign(file_rad=[b"a.png", "é".encode()], user=[b"u1", b"u2"]).to_parquet(path := tmp_path / "a.parquet")
    assert (read_marks(path).image_names, read_marks(path).user_names) == (("a.png", "é"), ("u1", "u2"))
    with pytest.raises(InputError, match=r"row 2, column 'user'.* is not UTF-8"):
        read_marks(MARKS.assign(user=[b"u1", b"\xe9"]))


def test_plain_text_may_be_named_gz(saved):
    assert read_marks(saved({"a.csv.gz": MARKS.to_csv()})).geometry.tolist() == [[40, 40], [42, 42]]


def test_a_score_and_further_columns_come_with_each_row(saved):
    files = {"a.csv": "x,y,p,site\n1,1,0.25,south\n,,,north\n", "b.csv": "", "c.csv": "x,y,p\n1,1,-3\n"}
    read = read_marks(saved(files), ReadOptions(score_column="p"), carried=["site"])
    names, places = read.carried["site"]
    assert (read.scores[read.marked].tolist(), names, places.tolist()) == (
        [0.25, -3],
        ("north", "south"),
        [1, 0, -1, -1],
    )
    with pytest.raises(InputError, match="marks has no column 'cite'"):
        read_marks("marks", carried=["cite"])
    with pytest.raises(InputError, match="line 2, column 'p': '' is blank, where the mark's score"):
        read_marks(saved({"c.csv": "file_rad,x,y,p\na,1,1,\n"}), ReadOptions(score_column="p"))
