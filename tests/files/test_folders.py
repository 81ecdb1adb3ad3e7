"""A folder of tables, as ImageJ and napari save them."""

import gzip
from pathlib import Path

import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading import sheets
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import identify

IMAGEJ = " ,X,Y\n1,12,40\n2,80,33\n3,51,7\n"
NAPARI = "index,axis-0,axis-1\n0,39.5,11.5\n1,32.5,79.5\n2,6.5,50.5\n"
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


@pytest.mark.parametrize("of_experts", [False, True])
def test_the_marks_of_a_table_without_classes_have_none(folder, of_experts):
    files = {"a.csv": "x,y\n1,1\n", "b.csv": "x,y,class\n1,1,gull\n", "c.csv": "x,y\n1,1\n"}
    marks = read_marks(folder(files), ReadOptions(class_column="class"), of_experts=of_experts)
    assert marks.classes.tolist() == [-1, 0, -1]


def test_a_class_column_that_no_table_has_is_refused(folder):
    with pytest.raises(InputError, match="marks has no column 'species'"):
        read_marks(folder({"a.csv": IMAGEJ}), ReadOptions(class_column="species"))


def test_naparis_whole_numbers_are_the_centres_of_pixels(folder):
    assert read_marks(folder({"ann/a.csv": "index,axis-0,axis-1\n0.0,10.0,20.0\n"})).geometry.tolist() == [[20.5, 10.5]]


def test_imagejs_box_is_not_centred_on_its_centroid(folder):
    marks = folder({"ann/cell.csv": " ,Area,X,Y,BX,BY,Width,Height,Angle\n1,2700,129.994,120.006,100,100,90,60,30\n"})
    assert crowdsweep.apply(marks, min_samples=1, epsilon=0.5).iloc[0, 2:6].tolist() == [145, 130, 90, 60]
    assert read_marks(marks).geometry.tolist() == [[129.994, 120.006]]


def test_each_of_imagejs_slices_is_an_image_that_all_the_stacks_viewers_saw(folder):
    header = " ,Area,X,Y,Slice\n"
    files = {
        "ann/stack.csv": header + "1,0,100,100,2\n2,0,100,100,28\n",
        "bo/stack.csv": header + "1,0,101,100,2\n",
        "cy/stack.csv": "",
        "cy/flat.csv": header + "1,0,5,5,1\n",
    }
    marks = read_marks(folder(files)).by_image()
    assert marks.names == ("flat", "stack", "stack_z1", "stack_z27")
    assert (marks.sizes.tolist(), marks.viewers.counts.tolist()) == ([1, 0, 2, 1], [1, 3, 3, 3])


def test_one_image_is_found_under_the_spellings_of_several_files(folder):
    files = {
        "ann.csv": "file_rad,x,y\n/upload/1/0a1b2c3d-reef.png,1,1\n1.jpg,2,2\n1.png,3,3\nx/kelp.png,,\nkelp.png,,\n",
        "bo.csv": "file_rad,x,y\nreef,4,4\n1,5,5\n",
    }
    marks = read_marks(folder(files)).by_image()
    assert marks.names == ("1", "1.jpg", "1.png", "kelp.png", "reef.png", "x/kelp.png")
    assert marks.of_image(4).tolist() == [[1, 1], [4, 4]]
    assert marks.viewers.counts.tolist() == [1, 1, 1, 1, 2, 1]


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
