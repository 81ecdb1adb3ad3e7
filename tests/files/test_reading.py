import gzip
import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading import sheets
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from tests.support.processes import CROWDSWEEP
from tests.support.studies import table, write_study

CLEAN = "file_rad,x,y,user\nb,1.5,-2,ann\né,1234.25,0.125,bo\nb,3,4,bo\nc,,,ann\n"


@pytest.fixture
def read(tmp_path):
    def marks_of(content, name="marks.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        marks = read_marks(path, ReadOptions(**options)).by_image()
        return marks.names, marks.sizes.tolist(), marks.xy.tolist(), marks.users.tolist()

    return marks_of


RIGHT = ("b", "c", "é"), [2, 0, 1], [[1.5, -2], [3, 4], [1234.25, 0.125]], [0, 1, 1]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace("1234.25", '"1,234.25"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("file_rad,x,y", "File Rad,X, Y "),
        'Clouds, by "us\nExported today,,,\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "".join(f"{i or ''},{line},extra\n" for i, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("c,,,", "c,NA,NA,"),
        CLEAN.replace("-2", "\u22122"),
        CLEAN + "file_rad,x,y,user",
        CLEAN.replace("1.5,-2", "1.5 px,-2px").replace("0.125", "0.125 Pixels"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(read, content):
    assert read(content) == RIGHT


def test_other_formats_give_the_clean_result(read, tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN))
    frame.to_parquet(tmp_path / "marks.parquet")
    with pd.ExcelWriter(tmp_path / "marks.xlsx") as workbook:
        pd.DataFrame({"notes": ["see next sheet"]}).to_excel(workbook, sheet_name="About")
        frame.to_excel(workbook, sheet_name="Marks", startrow=2)
    assert read(None, "marks.parquet") == read(None, "marks.xlsx") == RIGHT
    assert read(gzip.compress(CLEAN.replace(",", "\t").encode()), "marks.tsv.gz") == RIGHT
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == read(CLEAN.encode("cp1252"), encoding="cp1252") == RIGHT
    assert read_marks(frame).by_image().xy.tolist() == RIGHT[2]


def test_image_names_are_text(read):
    assert read("file_rad,x,y\n007,1,1\n7,1,1\nNA,1,1\n1e3,1,1\n")[0] == ("007", "1e3", "7", "NA")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "d,abc,1,bo\n", r"marks.csv, line 6, column 'x': 'abc' is not a number"),
        (CLEAN + "d,inf,1,bo\n", r"line 6, column 'x': 'inf'"),
        (CLEAN + "d,1,1_0,bo\n", r"line 6, column 'y': '1_0'"),
        (CLEAN + "d,1e200,1,bo\n", r"'1e200' is past the limit"),
        ("title\n\n" + CLEAN + '"two\nlines",1,1,bo\nd,,1,bo\n', r"line 10, column 'x': '' is blank"),
        (CLEAN + ",1,1,bo\n", r"line 6, column 'file_rad'"),
        (CLEAN + "d,1,5,2,5,bo\n", r"line 6.*6 cells.*decimal commas"),
        (CLEAN + "Exported today\n", r"line 6.*1 cells"),
        (CLEAN + '"d,1,1,bo\ne,1,1,bo\n', r"line 6: a quote"),
        (CLEAN + 'd,"1,5",1,bo\n', r"mixed.*'1.5'.*'1,5'"),
        ('file_rad,x,y\na,"1,234",5\n', r"line 2.*'1,234', which is ambiguous"),
        ("file_rad;x;y\na;1.234;5\n", r"'1.234', which is ambiguous"),
        ("file_rad,x,X,y\na,1,2,3\n", r"2 columns that could be 'x'"),
        ("A title\nimage;x;y\na;1;1\n", r"no column 'file_rad'. Its columns are 'image', 'x', 'y'.*--image-column"),
        ("file_rad,x,y\n", "empty"),
        ("", "empty"),
        ('<?xml version="1.0" encoding="UTF-8"?>\n<Marker><MarkerX>14</MarkerX></Marker>\n', "not a table.*CSV.*COCO"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:10] + b"\xff" * 40, "Cannot read .*marks.csv"),
        (b"\xfd7zXZ\0" + b"\xff" * 40, "Cannot read .*marks.csv"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("name", ["marks.xlsx", "marks.parquet", "marks.xls"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(InputError, match=name):
        read(CLEAN, name)


def test_two_sheets_of_marks_are_ambiguous(read, tmp_path):
    workbook = openpyxl.Workbook()
    for title in ("Crowd", "Lab"):
        workbook.create_sheet(title).append(["file_rad", "x", "y"])
    workbook.save(tmp_path / "marks.xlsx")
    with pytest.raises(InputError, match="'Crowd', 'Lab'"):
        read(None, "marks.xlsx")


def test_a_decimal_sign_concerns_text_alone(read, tmp_path):
    frame = table(a=[(1.125, 2.5)])
    frame.to_parquet(tmp_path / "marks.parquet")
    frame.to_excel(tmp_path / "marks.xlsx")
    assert read(None, "marks.parquet", decimal=",")[2] == read(None, "marks.xlsx", decimal=",")[2] == [[1.125, 2.5]]
    for source in (frame, frame.assign(y="2,5")):
        assert read_marks(source, ReadOptions(decimal=",")).geometry.tolist() == [[1.125, 2.5]]


@pytest.mark.parametrize(
    ("stored", "right"),
    [
        (b"><f>2*D2</f><v>24</v>", [[24, 24]]),
        (b' t="str"><f>""</f><v></v>', []),
        (b"><f>2*D2</f><v />", None),
        (b"><f>2*D2</f><v>0</v>", None),
    ],
)
def test_a_formula_counts_only_if_it_has_been_calculated(read, tmp_path, stored, right):
    workbook, written = openpyxl.Workbook(), io.BytesIO()
    for row in (["file_rad", "x", "y", "half", "unread"], ["a", "=2*D2", "=2*D2", 12, "=1"]):
        workbook.active.append(row)
    workbook.save(written)
    with zipfile.ZipFile(written) as parts, zipfile.ZipFile(tmp_path / "marks.xlsx", "w") as saved:
        for name in parts.namelist():
            saved.writestr(name, re.sub(rb"><f>2\*D2</f><v ?(/|></v)>", stored, parts.read(name)))
    if right is not None:
        assert read(None, "marks.xlsx")[2] == right
        return
    with pytest.raises(InputError, match="line 2, column 'x' is a formula without a stored value"):
        read(None, "marks.xlsx", skip_bad_rows=True)


def test_options_settle_what_is_ambiguous(read):
    assert read('file_rad,x,y\na,"1,234",5\n', decimal=",")[2] == [[1.234, 5]]
    assert read('file_rad,x,y\na,"1,234",5.5\n', decimal=".")[2] == [[1234, 5.5]]
    assert read("file_rad,X,x,y\na,1,2,3\n", x_column="x")[2] == [[2, 3]]


def test_bad_rows_can_be_skipped_and_are_counted(read, caplog):
    assert read(CLEAN + "d,abc,1,zed\nd,1,,zed\nfooter\n", skip_bad_rows=True) == RIGHT
    assert "Skipped 3 bad rows" in caplog.text


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 3), ("MAX_TEXT_BYTES", 60)])
def test_a_table_past_a_limit_is_refused_before_it_is_parsed(read, monkeypatch, limit, value):
    monkeypatch.setattr(sheets, limit, value)
    with pytest.raises(InputError, match=f"past the limit of {value} "):
        read(gzip.compress((CLEAN + "bad\n").encode()), "marks.csv.gz")


def test_a_renamed_column_may_be_in_one_table_only_but_a_typo_is_refused():
    volunteers = table(a=[(3, 4, 1)]).rename(columns={"file_rad": "subject", "user": "who"})
    options = {"min_samples": 1, "epsilon": 1, "image_column": "subject", "user_column": "who", "min_volunteers": 1}
    assert crowdsweep.evaluate(volunteers, table(a=[0]), **options).delta.tolist() == [5]
    with pytest.raises(InputError, match="no column 'xx'"):
        crowdsweep.evaluate(volunteers, table(a=[0]), x_column="xx", **options)


def test_tables_that_share_no_image(cli, tmp_path, out):
    files = write_study(tmp_path, table(**{"a.png": [0]}), table(b=[0]))
    message = cli("sweep", *files, "--out", out, status=2).err
    assert "'a.png'" in message
    assert "'b'" in message


def test_files_in_the_wrong_order_get_a_warning(cli, study):
    assert "wrong order" in cli("evaluate", *study[::-1], "--min-samples", 3, "--epsilon", 9).err
    assert "wrong order" not in cli("evaluate", *study, "--min-samples", 3, "--epsilon", 9).err


def test_one_file_twice_and_a_group_column_in_the_wrong_table(cli, study, out):
    assert "given twice" in cli("evaluate", study[0], study[0], "--min-samples", 3, "--epsilon", 9).err
    assert "of the expert table" in cli("sweep", *study, "--out", out, "--group-by", "user", status=2).err


def test_names_are_printed_as_utf_8_in_any_locale(lab, tmp_path):
    files = write_study(tmp_path, table(Zoë=[0]), table(Zoë=[0]))
    setting = "--min-samples", 1, "--epsilon", 1
    evaluate = lab.start(*CROWDSWEEP, "evaluate", *files, *setting, env={"PYTHONIOENCODING": "ascii"})
    assert "Zoë,1.0," in evaluate.ends_with(0)


def test_a_sweep_opens_with_the_study(cli, tmp_path, out):
    volunteers = table(a=[(0, 0, "u"), (1, 0, "v")], c=[(0, 0, "u")], extra=[(0, 0, "w")])
    files = write_study(tmp_path, volunteers, table(a=[0], b=[0], c=[], d=[]))
    lines = cli("sweep", *files, "--out", out, "--no-report").err.splitlines()
    assert lines[0] == "Study: 4 images, 3 marks by 2 volunteers, 2 expert marks"
    assert [line.split(": ")[1][0] for line in lines[1:4]] == ["2", "1", "2"]
