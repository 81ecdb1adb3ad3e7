"""Whole columns, through Arrow, must give what the rows give: the same bits, or the same message."""

import gc
import gzip
import random
import re
import weakref

import numpy as np
import pandas as pd
import pytest

from crowdsweep import InputError
from crowdsweep.reading import sheets
from crowdsweep.reading.formats import arrow, text, typed
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions

ODD_NUMBERS = [
    "",
    "NA",
    "null",
    "-nan",
    "inf",
    "1_0",
    "1.234",
    '"1,234"',
    '"1,5"',
    "2,5",
    "2.5",
    " 7 ",
    "+3",
    "4 px",
    "0x1",
]
ODD_NAMES = ["", " ", " a ", "'=a", '"a,b;c"', '"a\nb"', ' "a"', '"a', 'a"b', '"a"b', '"a""b"', "é", "NA", "file_rad"]
ODD_LINES = ["", " ", ",,,", "total", "file_rad,x,y,user", "a,1,1,ann,", "a,1,1"]


def without_spelling(message):
    """A message shows a number that Arrow has read by its value."""
    return re.sub("'NA' is blank", "'' is blank", message)


def outcome(source, **options):
    try:
        table = read_marks(source, ReadOptions(**options))
    except InputError as error:
        return without_spelling(str(error))
    arrays = table.images, table.users, table.geometry
    return table.image_names, table.user_names, table.first_without_user, [array.tobytes() for array in arrays]


def row_by_row(source, **options):
    with pytest.MonkeyPatch.context() as patch:
        for sheet in (text.DelimitedText, typed.Typed):
            patch.setattr(sheet, "parts", sheets.Sheet.parts)
        return outcome(source, **options)


def text_with_one_oddity(draw):
    separator, sign = draw.choice([",.", ";,", ";.", "\t."])
    digits = draw.choice([0, 2, 3])
    rows = [
        [draw.choice(["a", '"b"']), *(f"{draw.uniform(1, 99):.{digits}f}".replace(".", sign) for _ in "xy"), "ann"]
        for _ in range(20)
    ]
    row, column = draw.choice(rows), draw.randrange(5)
    if column < 4:
        row[column] = draw.choice(ODD_NUMBERS if column in (1, 2) else ODD_NAMES)
    else:
        row[:] = draw.choice(ODD_LINES).split(",")
    rows[-1][-1] = ""  # Its line is then named.
    ending = draw.choice(["\n", "\r\n", "\r"])
    return ending.join(map(separator.join, [["file_rad", "x", "y", "user"], *rows])) + ending * draw.randrange(3)


@pytest.fixture
def parsed_by_arrow(monkeypatch):
    """Makes a few rows a block. Gives what Arrow made of each."""
    results, parse = [], arrow.parse_lines
    monkeypatch.setattr(sheets, "HEADER_SEARCH_ROWS", 3)
    monkeypatch.setattr(text, "BLOCK_BYTES", 90)
    monkeypatch.setattr(text, "SMALL_BLOCK_BYTES", 40)
    monkeypatch.setattr(arrow, "parse_lines", lambda *given: results.append(parse(*given)) or results[-1])
    return results


@pytest.mark.slow
def test_blocks_of_text_give_what_the_rows_give(tmp_path, parsed_by_arrow, caplog):
    draw, path = random.Random(0), tmp_path / "marks.csv"
    for _ in range(200):
        content, encoding = text_with_one_oddity(draw), draw.choice(["utf-8", "utf-8-sig", "utf-16"])
        path.write_bytes(draw.choice([bytes, gzip.compress])(content.encode(encoding)))
        options = {"skip_bad_rows": draw.random() < 0.3, "decimal": draw.choice([None, None, None, ".", ","])}
        options["encoding"] = encoding if encoding == "utf-16" else None
        caplog.clear()
        assert outcome(path, **options) == row_by_row(path, **options), (content, options)
        assert len(set(map(without_spelling, caplog.messages))) <= 1, (content, options)
    assert sum(map(bool, parsed_by_arrow)) > 200


def test_arrow_reads_the_bits_that_float_reads(tmp_path, parsed_by_arrow, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 2**20)
    monkeypatch.setattr(text, "SMALL_BLOCK_BYTES", 2**20)
    cells = [
        f"{value:.{digits}g}" for digits in (3, 16, 17, 25) for value in np.random.default_rng(0).lognormal(0, 5, 500)
    ]
    cells += ["1.00000000000000011102230246251565404236316680908203125", "2.2250738585072011e-308", "4.9e-324"]
    (tmp_path / "marks.csv").write_text("file_rad,x,y\n" + "".join(f"a,{cell},0.5\n" for cell in cells))
    assert read_marks(tmp_path / "marks.csv").geometry[:, 0].tolist() == list(map(float, cells))
    assert [bool(result) for result in parsed_by_arrow] == [True]


def test_a_bad_byte_is_noticed_in_a_column_that_is_not_read(tmp_path, parsed_by_arrow):
    (tmp_path / "marks.csv").write_bytes(b"file_rad,x,y,note\n" + (b"a,1,1," + b"-" * 999 + b"\n") * 20 + b"a,1,1,\xe9")
    assert "--encoding" in outcome(tmp_path / "marks.csv")


FRAME = pd.DataFrame({"file_rad": [" b", "a", None, "a"], "x": [0.1, -0.0, None, None], "y": [1, 2, None, None]})


@pytest.mark.parametrize(
    "columns",
    [
        {"user": ["NA", "bo", None, "ann"]},
        {"user": [7, None, None, 10]},
        {"user": pd.array([2**62 + 1, None, None, 10], "Int64"), "y": pd.array([1, 2, None, None], "UInt8")},
        {"user": pd.Categorical(["bo", None, None, "ann"], ["unused", "bo", "ann"]), "x": FRAME.x.astype("float32")},
        {"file_rad": [1.5, 2, None, 2]},
    ],
)
def test_typed_columns_never_become_rows(tmp_path, monkeypatch, columns):
    frame = FRAME.assign(**columns)
    frame.to_parquet(tmp_path / "marks.parquet")
    sources = frame, frame.iloc[1:], tmp_path / "marks.parquet"
    right = [row_by_row(source) for source in sources]
    assert not any(isinstance(each, str) for each in right)
    monkeypatch.delattr(typed.Typed, "rows")
    assert [outcome(source) for source in sources] == right


@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("blank_rows", [0, 30])
def test_neither_the_batches_nor_the_format_change_the_marks(tmp_path, monkeypatch, in_order, blank_rows):
    monkeypatch.setattr(typed, "FIRST_BATCH_ROWS", 7)
    monkeypatch.setattr(typed, "BATCH_ROWS", 20)
    monkeypatch.setattr(text, "BLOCK_BYTES", 200)
    draw = np.random.default_rng(0)
    names = {name: draw.integers(15, size=300).astype(str) for name in ("file_rad", "user", "class")}
    frame = pd.DataFrame(names).assign(x=np.arange(300.0), y=0.5)
    frame.loc[draw.choice(300, blank_rows), ["x", "y"]] = None
    if in_order:
        frame = frame.sort_values("file_rad", kind="stable")
    frame.to_csv(tmp_path / "marks.csv", index=False)
    frame.to_parquet(tmp_path / "marks.parquet", row_group_size=33)
    right = frame.dropna().sort_values("file_rad", kind="stable")
    viewers = frame.groupby("file_rad").user.agg(lambda users: sorted(set(users)))
    for source in (frame, tmp_path / "marks.csv", tmp_path / "marks.parquet"):
        table = read_marks(source, ReadOptions(class_column="class"))
        marks = table.by_image()
        assert marks.xy[:, 0].tolist() == table.geometry[table.grouped_rows, 0].tolist() == right.x.tolist()
        assert np.repeat(marks.names, marks.sizes).tolist() == right.file_rad.tolist()
        assert np.take(marks.user_names, marks.users).tolist() == right.user.tolist()
        assert np.take(marks.class_names, marks.classes).tolist() == right["class"].tolist()
        assert [np.take(marks.user_names, marks.viewers.of_image(at)).tolist() for at in range(15)] == list(viewers)


def test_columns_of_mixed_types_are_read_and_a_bad_number_is_named():
    mixed = read_marks(FRAME.assign(file_rad=["b", 7, None, 7.0], x=["0.1", 0, None, None]))
    assert (mixed.image_names, mixed.by_image().xy.tolist()) == (("7", "b"), [[0, 2], [0.1, 1]])
    assert "a pandas DataFrame; got Series" in outcome(FRAME.x)
    assert "row 4, column 'y': '' is blank" in outcome(FRAME.assign(x=[1, 1, None, 1]))
    assert "row 2, column 'x': 'inf' is past the limit" in outcome(FRAME.assign(x=[1, np.inf, None, None]))


def test_a_table_s_own_copy_of_the_marks_is_let_go_without_the_garbage_collector():
    frame = pd.DataFrame({"file_rad": ["b", "a", "b"], "x": [1.0, 2.0, 3.0], "y": 0})
    gc.disable()
    try:
        table = read_marks(frame)
        geometry = weakref.ref(table.geometry)
        marks, table = table.split()
        assert geometry() is None
    finally:
        gc.enable()
    assert (marks.xy[:, 0].tolist(), table.grouped_rows.tolist()) == ([2, 1, 3], [1, 0, 2])
