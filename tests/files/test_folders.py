"""A folder of tables, as ImageJ and napari save them."""

import gzip
from pathlib import Path

import pytest

from crowdsweep import InputError
from crowdsweep.reading import sheets
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import identify

IMAGEJ = " ,X,Y\n1,12,40\n2,80,33\n3,51,7\n"
NAPARI = "index,axis-0,axis-1\n0,40.0,12.0\n1,33.0,80.0\n2,7.0,51.0\n"
POINTS = [[12, 40], [80, 33], [51, 7]]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files, name="marks"):
        for file, content in files.items():
            path = Path(name, file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.mark.parametrize("content", [IMAGEJ, IMAGEJ.replace(",", "\t"), NAPARI])
def test_a_file_is_an_image_in_a_folder_and_alone_says_so(folder, content):
    marks = read_marks(folder({"reef.tif.csv": content})).by_image()
    assert (marks.names, marks.xy.tolist(), marks.user_names) == (("reef.tif",), POINTS, ())
    with pytest.raises(InputError, match="put it in a folder, and give that folder"):
        read_marks("marks/reef.tif.csv")


@pytest.mark.parametrize("empty", ["", " \n", " \t\r\n", '""\n', " ,X,Y\n", "index,axis-0,axis-1\n"])
def test_a_subfolder_is_a_user_and_an_empty_table_a_view(folder, caplog, empty):
    files = {"bo/a.csv.gz": gzip.compress(IMAGEJ.encode()), "ann/a.txt": "x;y\n1,5;2\n", "cy/a.csv": empty}
    marks = read_marks(folder(files | {"ann/b.CSV": empty, "ann/._a.txt": b"\0\xff", "a.png": b"\x89"})).by_image()
    assert (marks.names, marks.user_names) == (("a", "b"), ("ann", "bo", "cy"))
    assert (marks.xy.tolist(), marks.users.tolist()) == ([[1.5, 2], *POINTS], [0, 1, 1, 1])
    assert marks.viewers.counts.tolist() == [3, 1]
    assert caplog.messages == ["These files in marks are not read, as they are no tables: 'a.png'."]


def test_a_table_that_names_its_images_is_one_users_unless_it_names_them_too(folder):
    files = {
        "ann.csv": "file_rad,x,y\na,1,1\nb,,\n",
        "rest.csv": "file_rad,x,y,user\na,2,2,bo\n",
        "z.csv": "file_rad,x,y\n",
    }
    marks = read_marks(folder(files)).by_image()
    assert (marks.names, marks.user_names, marks.users.tolist()) == (("a", "b"), ("ann", "bo"), [0, 1])
    assert read_marks("marks", ReadOptions(pool_experts=True), of_experts=True).user_names == ()


def test_the_bad_rows_of_all_the_files_are_counted_once(folder, caplog):
    files = {"a.csv": IMAGEJ + "Mean,?,?\n", "b.csv": " ,X,Y\n1,?,?\n"}
    assert read_marks(folder(files), ReadOptions(skip_bad_rows=True)).image_names == ("a",)
    assert caplog.messages == ["Skipped 2 bad rows. The first: marks/a.csv, line 5, column 'X': '?' is not a number."]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.png": ""}, "holds no tables"),
        ({"a.csv": IMAGEJ, "a.tsv": IMAGEJ}, "both named 'a'"),
        ({"ann/day1/a.csv": IMAGEJ}, "day1 is a folder in a subfolder"),
        ({"a.csv": IMAGEJ, "notes.txt": "Counted in May"}, r"notes.txt has no column 'x' or 'y'"),
        ({"a.csv": NAPARI, "b.csv": 'x,y\n"1,234",5\n'}, r"mixed.*a.csv, line 2.*b.csv, line 2"),
        ({"a.csv": "index,axis-0,axis-1,axis-2\n0,1,2,3\n"}, "more than two axes.*--x-column"),
        ({"a.csv": "index,shape-type,vertex-index,axis-0,axis-1\n0,line,0,1,2\n"}, "corners of napari shapes"),
        ({"caf\udce9.csv": IMAGEJ}, "cannot name an image"),
    ],
)
def test_what_is_wrong_in_a_folder_is_named(folder, files, cause):
    with pytest.raises(InputError, match=cause):
        read_marks(folder(files))


def test_experts_tables_must_all_have_classes_or_none(folder):
    with pytest.raises(InputError, match="Only some of the tables in marks have the column 'class'"):
        read_marks(
            folder({"a.csv": "x,y,class\n1,1,gull\n", "b.csv": IMAGEJ}),
            ReadOptions(class_column="class"),
            of_experts=True,
        )


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 1), ("MAX_TEXT_BYTES", 50), ("MAX_ROWS", 5)])
def test_the_limits_concern_the_whole_folder(folder, monkeypatch, limit, value):
    monkeypatch.setattr(sheets, limit, value)
    with pytest.raises(InputError, match=f"^marks is past the limit of {value} "):
        read_marks(folder({"a.csv": IMAGEJ, "b.csv": IMAGEJ}))


def test_a_folders_hash_covers_its_tables_and_their_names(folder):
    first = identify(folder({"ann/a.csv": IMAGEJ}))
    assert identify(folder({"ann/a.csv": IMAGEJ, "a.png": ""}, "copy")) == first | {"name": "copy"}
    for name, files in {"user": {"bo/a.csv": IMAGEJ}, "marks": {"ann/a.csv": NAPARI}}.items():
        assert identify(folder(files, name))["sha256"] != first["sha256"]
