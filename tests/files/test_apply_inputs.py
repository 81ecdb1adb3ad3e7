"""What `apply` does with its input: kept columns, a sweep's column names, folders and unknown viewers."""

import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading import sheets
from crowdsweep.reading.formats import text
from tests.support.studies import flags, table

SETTING = {"min_samples": 1, "epsilon": 5}
KEPT = {"returns": "labels", "keep_columns": True, **SETTING}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("head", [1, 50])
def test_kept_text_is_copied_and_displaces_nothing(cli, tmp_path, monkeypatch, head):
    monkeypatch.setattr(sheets, "HEADER_SEARCH_ROWS", head)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1)
    rows = [
        ",file_rad,x,y,cluster,note,note",
        "007,b,1,1,-33.90,=A1,NA",
        "2,b,,,,,",
        "3,a,?,1,,,",
        "4,a,2,2,x",
        "5,b,9,9,,é,",
    ]
    (tmp_path / "marks.csv").write_text("\n".join(rows))
    cli(
        "apply",
        "marks.csv",
        *flags(SETTING),
        "--skip-bad-rows",
        "--out",
        "c.csv",
        "--labels",
        "l.csv",
        "--keep-columns",
    )
    assert (tmp_path / "l.csv").read_text().splitlines() == [
        "file_rad,x,y,cluster,column_1,cluster_,note,note_",
        "b,1.0,1.0,0,007,-33.90,'=A1,NA",
        "a,2.0,2.0,0,4,x,,",
        "b,9.0,9.0,1,5,,é,",
    ]


def test_kept_types_stay(tmp_path):
    others = {"id": [2**40, 2, 3], "depth": [-0.5, 1, None], "code": ["007", "", "1"], "sure": True}
    frame = table(b=[1], c=[], a=[2]).assign(**others).set_axis([9, 9, 1])
    frame.to_parquet("marks.parquet", index=False)
    frame.to_excel("marks.xlsx", index=False)
    for source in (frame, "marks.parquet", "marks.xlsx"):
        labels = crowdsweep.apply(source, labels="l.csv", **KEPT)
        assert [labels[name].dtype.kind for name in ("id", "depth")] == ["i", "f"]
        assert (tmp_path / "l.csv").read_text().splitlines()[1:] == [
            f"b,1.0,0.0,0,{2**40},-0.5,007,True",
            "a,2.0,0.0,0,3,,1,True",
        ]
    dated = frame.assign(day=pd.Timestamp("2020-01-02"), kind=pd.Categorical(["=a", "b", None]))
    assert crowdsweep.apply(dated, labels="l.csv", **KEPT).dtypes[-2:].equals(dated.dtypes[-2:])
    assert (tmp_path / "l.csv").read_text().splitlines()[1].endswith(",2020-01-02,'=a")
    crowdsweep.apply(frame.assign(code=["a", None, 1]), labels="l.parquet", **KEPT)
    assert pd.read_parquet("l.parquet").code.tolist() == ["a", "1"]


def test_a_folder_keeps_each_files_columns_and_is_never_written_to(cli, tmp_path):
    (tmp_path / "marks").mkdir()
    for name, content in {"a.csv": "x,y,area\n1,1,7\n", "b.csv": "", "c.csv": "slice,x,y\n3,1,1\n"}.items():
        (tmp_path / "marks" / name).write_text(content)
    labels = crowdsweep.apply("marks", out="c.csv", **KEPT)
    assert labels[["file_rad", "area", "slice"]].fillna("").to_numpy().tolist() == [["a", "7", ""], ["c", "", "3"]]
    assert "in the folder of tables" in cli("apply", "marks", *flags(SETTING), "--out", "marks/a.csv", status=2).err
    assert "in the folder of tables" in cli("sweep", "marks", "c.csv", "--out", "marks/run", status=2).err


def test_a_column_that_only_the_sweep_named_may_be_missing():
    plain = table(a=[(1, 1, "ann"), (2, 2, "bo")])
    renamed = plain.rename(columns={"x": "x_mm", "user": "who"}).assign(seen=4)
    names = {"x_column": "x_mm", "user_column": "who", "viewers_column": "seen"}
    result = crowdsweep.sweep(renamed, table(a=[1]), shape_weight=1, **SETTING, **names)
    assert crowdsweep.apply(renamed, from_sweep=result).fraction.tolist() == [0.5]
    assert crowdsweep.apply(plain, from_sweep=result).fraction.tolist() == [1]
    for field, name in names.items():
        with pytest.raises(InputError, match=f"no column '{name}'"):
            crowdsweep.apply(plain, from_sweep=result, **{field: name})


@pytest.mark.parametrize(
    ("last_row", "said", "unsaid"),
    [
        ("", "--viewers-column", "no user"),
        ("a,,,bo", "Clustered", "--viewers-column"),
        ("Total,1,1,", "so many marks. The first is in marks.csv, line 3", "left out"),
    ],
)
def test_what_is_not_known_of_the_viewers_is_said(cli, tmp_path, last_row, said, unsaid):
    (tmp_path / "marks.csv").write_text(f"file_rad,x,y,user\na,1,1,ann\n{last_row}")
    messages = cli("apply", "marks.csv", *flags(SETTING), "--out", "c.csv").err
    assert said in messages
    assert unsaid not in messages


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keep_columns": True}, "needs --labels"),
        ({"format": "coco", "out": "c.csv"}, "ends in .json"),
        ({"format": "table", "out": "c.json"}, "ends in .csv"),
        ({"format": "voc"}, "--format must be one of"),
    ],
)
def test_outputs_that_do_not_fit_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        crowdsweep.apply(table(a=[0]), **SETTING, **options)
