import hashlib
import io
import json

import pandas as pd
import pytest

import crowdsweep
from crowdsweep.reading.marks import read_marks
from tests.support.studies import table, write_study

SETTING = ["--min-samples", 2, "--epsilon", 5]


def test_the_catalogue_its_labels_and_its_record(cli, tmp_path):
    marks = tmp_path / "marks.csv"
    marks.write_text("file_rad,x,y,user\nb,0,0,u\na,9,9,u\nb,2,4,u\nb,50,0,v\nb,,,w\nb,1,2,x\n")
    cli("apply", marks, *SETTING, "--out", tmp_path / "c.parquet", "--labels", tmp_path / "labels.csv")
    assert pd.read_parquet(tmp_path / "c.parquet").to_dict("split", index=False) == {
        "columns": ["file_rad", "cluster", "x", "y", "marks", "std_x", "std_y", "volunteers", "fraction"],
        "data": [["b", 0, 1, 2, 3, (2 / 3) ** 0.5, (8 / 3) ** 0.5, 2, 0.5]],
    }
    labels = pd.read_csv(tmp_path / "labels.csv")
    assert (labels.x.tolist(), labels.cluster.tolist()) == ([0, 9, 2, 50, 1], [0, -1, 0, -1, 0])
    record = json.loads((tmp_path / "c.parquet.json").read_text())
    assert record["settings"] == {"min_samples": 2, "epsilon": 5, "shape_weight": 1}
    assert record["input"]["sha256"] == hashlib.sha256(marks.read_bytes()).hexdigest()


def test_without_users_there_is_no_fraction():
    assert list(crowdsweep.apply(table(a=[0, 1]), min_samples=2, epsilon=2))[-1] == "std_y"


def test_a_sweep_s_rows_are_applied_to_images_without_expert_marks_too(cli, study, small_sweep, out, tmp_path):
    cli(*small_sweep)
    frontier = pd.read_csv(out / "pareto.csv")
    volunteers = pd.read_csv(study[0]).replace({"file_rad": {"simulated_00000": "unseen"}})
    for row, position in ((None, 0), (len(frontier), -1)):
        setting = frontier.iloc[position].drop(["F1", "delta"]).to_dict()
        catalogue = crowdsweep.apply(volunteers, from_sweep=out, row=row)
        pd.testing.assert_frame_equal(catalogue, crowdsweep.apply(volunteers, **setting))
        assert "unseen" in set(catalogue.file_rad)
    assert "--row" in cli("apply", study[0], "--from", out, "--row", 99, "--out", tmp_path / "c.csv", status=2).err


def test_formulas_stay_text_and_read_back_as_the_same_names(cli, tmp_path):
    names = sorted(["=1+1", "+a", "-1", "@b", "'plain", "<script>alert(1)</script>", 'a,"b"', "007"])
    files = write_study(
        tmp_path, table(**{name: [(0, 0, "=u"), (1, 0, "v")] for name in names}), table(**{"=1+1": [0]})
    )
    cli("apply", files[0], *SETTING, "--out", tmp_path / "c.csv", "--labels", tmp_path / "labels.csv")
    for written in (tmp_path / "c.csv", tmp_path / "labels.csv"):
        assert read_marks(written).image_names == tuple(names)
        assert not pd.read_csv(written, dtype=str).stack().str.match("[=+@]|-1").any()
    assert pd.read_csv(io.StringIO(cli("evaluate", *files, *SETTING).out)).file_rad.tolist() == ["'=1+1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--row", 1], "--from"),
        (["--epsilon", 5], "--min-samples"),
        (["--min-samples", "3:5", "--epsilon", 5], "one value"),
        (["--from", "nowhere"], "not a sweep folder"),
        (["--from", "nowhere", *SETTING], "not both"),
        ([*SETTING, "--labels", "c.csv"], "overwrite"),
        ([*SETTING, "--labels", "volunteers.csv"], "overwrite"),
        ([*SETTING, "--labels", "l.xlsx"], ".csv or .parquet"),
        ([*SETTING, "--min-volunteers", 2], "`user` column"),
    ],
)
def test_bad_options(cli, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    write_study(tmp_path, table(a=[0]), table(a=[0]))
    assert cause in cli("apply", "volunteers.csv", "--out", "c.csv", *options, status=2).err


@pytest.mark.parametrize(("second_look", "noted"), [("c", True), ("a", False)])
def test_it_is_noted_when_too_few_looked_to_confirm_an_object(caplog, second_look, noted):
    rows = [("a", 1, 1, "ann"), *((second_look, None, None, user) for user in ("bo", "cy"))]
    with caplog.at_level("INFO", "crowdsweep"):
        crowdsweep.apply(pd.DataFrame(rows, columns=["file_rad", "x", "y", "user"]), min_samples=1, epsilon=5)
    assert ("Nobody confirms 1 of the 1 object" in caplog.text) == noted
