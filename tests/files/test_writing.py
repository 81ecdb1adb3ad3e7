"""A command's files appear together and whole, and names in them stay in their cells."""

import csv
import io
import json
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.writing.files import together, write_text
from crowdsweep.writing.tables import columns_of, csv_lines, csv_rows
from tests.support.exports import point, row, write_export
from tests.support.processes import wait_until
from tests.support.studies import table

SETTING = "--min-samples", 3, "--epsilon"


def everything_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_apply_that_fails_on_a_later_file_leaves_the_earlier_run(cli, study, out):
    command = "apply", study[0], "--out", out / "s.csv", "--labels", out / "l.csv", *SETTING
    cli(*command, 9)
    before = everything_in(out)
    assert sorted(before) == ["l.csv", "s.csv", "s.csv.json"]
    with files_of_at_most(len(before["l.csv"]) - 1000):
        failure = cli(*command, 12, status=1)
    assert f"Cannot write {out / 'l.csv'}" in failure.err
    assert everything_in(out) == before


def test_extract_that_fails_on_its_record_leaves_the_earlier_run(cli, tmp_path, out):
    export = write_export(tmp_path / "export.csv", [row(point(1)), row(point(2), user="bo")])
    cli("extract", export, "--out", out)
    before = everything_in(out)
    with files_of_at_most(200):
        assert "extract.json" in cli("extract", export, "--out", out, "--expert", "bo", status=1).err
    assert everything_in(out) == before


def test_a_sweep_whose_report_does_not_fit_writes_no_table_until_it_does(cli, small_sweep, out):
    with_report = [word for word in small_sweep if word != "--no-report"]
    with files_of_at_most(10**6):
        assert "report.html" in cli(*with_report, status=1).err
    assert sorted(everything_in(out)) == [".lock", "journal.jsonl", "study.npz", "sweep.json"]
    assert "already finished" in cli(*small_sweep).err
    assert (out / "all.csv").exists()


def test_a_file_that_cannot_be_replaced_brings_the_others_back(tmp_path, monkeypatch):
    """As on Windows, while a spreadsheet has it open."""
    paths, replace = [tmp_path / name for name in "abc"], Path.replace
    for path in paths[1:]:
        path.write_text("old")

    def refusing(source, target):
        if source.name == ".c.partial":
            raise PermissionError("in use")
        return replace(source, target)

    def write_all():
        with together(paths):
            for path in paths:
                write_text(path, "new")

    monkeypatch.setattr(Path, "replace", refusing)
    with pytest.raises(crowdsweep.InputError, match="in use"):
        write_all()
    assert everything_in(tmp_path) == {"b": b"old", "c": b"old"}


def test_a_folder_in_a_file_s_place_is_left_alone(cli, study, out):
    (out / "l.csv").mkdir(parents=True)
    assert (
        "is a folder"
        in cli("apply", study[0], "--out", out / "s.csv", "--labels", out / "l.csv", *SETTING, 9, status=2).err
    )
    assert list(out.iterdir()) == [out / "l.csv"]


@pytest.mark.slow
def test_a_second_writer_waits_its_turn(study, out, caplog):
    paths = [out / "s.csv", out / "s.csv.json"]
    with caplog.at_level("INFO", "crowdsweep"), ThreadPoolExecutor() as pool, together(paths):
        write_text(paths[0], "first")
        second = pool.submit(crowdsweep.apply, study[0], out=paths[0], min_samples=3, epsilon=9)
        wait_until(lambda: "Waiting for another command" in caplog.text)
        write_text(paths[1], "first")
    assert len(paths[0].read_text().splitlines()) == len(second.result()) + 1
    assert json.loads(paths[1].read_text())["settings"]["epsilon"] == 9
    assert sorted(out.iterdir()) == paths


def test_a_lone_carriage_return_stays_in_its_cell(cli, tmp_path):
    name = "a\r=2+2"
    marks = table(**{name: [1, 2, 3]}).assign(user=list("uvw"))
    volunteers, experts = tmp_path / "v.parquet", tmp_path / "e.parquet"
    marks.to_parquet(volunteers)
    marks[:1].to_parquet(experts)
    files = {option: tmp_path / f"{option}.csv" for option in ("out", "labels", "counts", "matches", "sweep")}
    crowdsweep.apply(volunteers, min_samples=3, epsilon=9, **dict(list(files.items())[:3]))
    printed = cli("evaluate", volunteers, experts, *SETTING, 9, "--matches", files["matches"]).out
    files["sweep"].write_bytes(b"".join(csv_lines({"class": [name], "F1": [1.0]})))
    for text in (printed, *(path.read_bytes().decode() for path in files.values())):
        assert "\r\n" not in text
        assert {cells[0] for cells in list(csv.reader(io.StringIO(text, newline="")))[1:]} == {name}
    assert crowdsweep.apply(files["labels"], min_samples=3, epsilon=9).file_rad.tolist() == [name]


def test_cells_are_those_that_pandas_writes():
    random = np.random.default_rng(0)
    rows = 25_000  # More than are spelled at a time.
    floats = random.normal(size=rows) * 10.0 ** random.integers(-9, 20, rows)
    floats[:7] = [np.nan, np.inf, -0.0, 1e16, 1e-4, 40, 5e-324]
    names = random.choice(["a", 'b "c"', "d,e", "f\ng", "é", ""], rows)
    frame = pd.DataFrame({"x": floats, "narrow": np.float32(0.1), "n": random.integers(-9, 9, rows), "name": names})
    frame["class"] = pd.Categorical(names, ["a", "d,e", "é", "", 'b "c"', "f\ng"]).remove_categories("a")
    frame["count"] = frame.n.astype("Int64").where(frame.n > 0)
    frame["day"] = pd.to_datetime(frame["count"], unit="D")
    frame["checked"] = frame.n > 0
    frame["mixed"] = ([1, True, 1.0, None, "one"] * rows)[:rows]
    for table_ in (frame, frame[["name"]], frame[:0]):
        assert b"".join(csv_lines(columns_of(table_))).decode() == table_.to_csv(index=False, lineterminator="\n")


def test_names_are_protected_but_numbers_that_were_kept_as_text_are_not():
    columns = {"=name": ["-1.5", "@a"], "latitude": ["-1.5", "=a"]}
    assert b"".join(csv_lines(columns, kept=["latitude"])) == b"'=name,latitude\n'-1.5,-1.5\n'@a,'=a\n"
    assert csv_rows([("=a", 1, None), ("b", 2, 0.5)]) == b"'=a,1,\nb,2,0.5\n"
