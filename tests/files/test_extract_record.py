"""extract.json, and the way from an export to the end."""

import json

import pandas as pd
import pytest

import crowdsweep
from crowdsweep.reading.extract_record import exclusions_in_words, find_extract_record
from tests.support.exports import point, row, rows_of, unreached, write_export
from tests.support.studies import SHARED, SMALL_GRID, needs_shared, simulated

ROWS = (
    row(point(1), point(1), point(2, r=3), user="secret"),
    row(point(4), user="secret", minute=1),
    row(point(5), user="old", workflow_version="1.1"),
    unreached(user="quiet"),
    row(point(1), user="lab"),
)


def test_the_record_has_the_options_and_counts_but_no_volunteer(extract, out):
    extract(*ROWS, expert="lab", min_version="2.0")
    record = find_extract_record(out / "volunteers.csv")
    assert record == find_extract_record(str(out / "experts.csv")) == json.loads((out / "extract.json").read_text())
    assert record["options"]["expert"] == ["lab"]
    assert "secret" not in str(record)
    assert exclusions_in_words(record) == (
        "The marks come from task T0 of Zooniverse workflow 7. "
        "Of 5 classifications, we excluded 2 (repeat classification: 1; version before 2.0: 1). "
        "Of 6 marks, we excluded 4 (circle, ellipse or rectangle: 1; copy of another mark: 1; "
        "repeat classification: 1; version before 2.0: 1). "
        "We counted 1 classification that never reached the task as marking nothing."
    )


def test_a_record_is_not_cited_for_a_table_that_it_does_not_describe(extract, out):
    extract(*ROWS, expert="lab")
    result, _ = extract(*ROWS)
    assert find_extract_record(out / "experts.csv") is None
    assert find_extract_record(result.volunteers) is None
    with (out / "volunteers.csv").open("a") as table:
        table.write("1,9,9,9\n")
    assert find_extract_record(out / "volunteers.csv") is None


@pytest.mark.parametrize("damage", [lambda text: text[:-9], lambda text: "[]", lambda text: text.replace("rows", "r")])
def test_a_damaged_record_is_not_cited(extract, out, damage):
    extract(*ROWS)
    (out / "extract.json").write_text(damage((out / "extract.json").read_text()))
    assert find_extract_record(out / "volunteers.csv") is None


@pytest.mark.slow
def test_a_sweep_stores_the_record_and_its_methods_state_the_exclusions(extract, cli, out, tmp_path):
    rows = rows_of(*simulated())
    result, _ = extract(*rows, rows[0])
    run, grid = tmp_path / "sweep", SMALL_GRID
    crowdsweep.sweep(out / "volunteers.csv", out / "experts.csv", out=run, report=False, **grid)
    crowdsweep.sweep(result.volunteers, result.experts, out=run, report=False, **grid)
    assert json.loads((run / "sweep.json").read_text())["extract"] == find_extract_record(out / "volunteers.csv")
    (out / "extract.json").unlink()
    cli("report", run)
    exclusions = f"Of {len(rows) + 1:,} classifications, we excluded 1 (repeat classification: 1)."
    assert exclusions in (run / "report.html").read_text()


@needs_shared
@pytest.mark.slow
def test_a_real_export_becomes_a_catalogue_with_classes(cli, out):
    export = SHARED / "zooniverse" / "everglades" / "classifications.csv"
    cli("extract", export, "--out", out, "--task", "T0", "--classes", "--field", "site")
    marks = pd.read_csv(out / "volunteers.csv")
    assert (marks.x.count(), marks["class"].nunique()) == (2722, 10)
    subjects = (each for cell in pd.read_csv(export).subject_data for each in json.loads(cell).items())
    assert dict(zip(marks.file_rad, marks.site, strict=True)) == {int(key): data["site"] for key, data in subjects}

    setting = "--min-samples", 1, "--epsilon", 10, "--class-column", "class", "--classes", "separate"
    cli("apply", out / "volunteers.csv", "--out", out / "catalogue.csv", *setting)
    catalogue = pd.read_csv(out / "catalogue.csv")
    assert catalogue.groupby("class").marks.sum().to_dict() == marks["class"].value_counts().to_dict()


@needs_shared
@pytest.mark.slow
def test_a_real_export_of_circles_becomes_a_report(cli, out, tmp_path):
    export, run = SHARED / "zooniverse" / "andromeda" / "classifications.csv", tmp_path / "sweep"
    cli("extract", export, "--out", out, "--shape", "circle", "--classes")
    tables = out / "volunteers.csv", out / "experts.csv"
    assert [pd.read_csv(table).r.count() for table in tables] == [46, 14]
    cli("sweep", *tables, "--out", run, "--shape", "circle", "--class-column", "class", "--min-samples", "1,2")
    assert pd.read_csv(run / "all.csv").F1.max() > 0
    assert "Of 63 classifications, we excluded 24 (repeat classification: 24)." in (run / "report.html").read_text()


def test_a_review_s_expert_table_is_not_written_over(tmp_path):
    nest = '[{"task": "T0", "value": [{"x": 10, "y": 20, "tool": 0}]}]'
    export = pd.DataFrame({"user_name": ["ann"], "subject_ids": 501, "annotations": nest})
    for name in ("review.json", "experts.csv"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(crowdsweep.InputError, match="holds a review"):
        crowdsweep.extract(export, out=tmp_path)
    assert (tmp_path / "experts.csv").read_text() == "{}"


def test_coco_has_the_sizes_that_extract_found(tmp_path, out):
    sized = json.dumps({"subject_dimensions": [{"naturalWidth": 640, "naturalHeight": 480}]})
    rows = [row(point(5), subject="007", metadata=sized), row(point(5), subject="8")]
    crowdsweep.extract(write_export(tmp_path / "export.csv", rows), out=out)
    crowdsweep.apply(out / "volunteers.csv", out=tmp_path / "c.json")
    assert json.loads((tmp_path / "c.json").read_text())["images"] == [
        {"id": 1, "file_name": "007", "width": 640, "height": 480},
        {"id": 2, "file_name": "8"},
    ]


def test_the_whole_folder_of_an_extract_is_refused_with_the_table_to_give(tmp_path, out):
    crowdsweep.extract(write_export(tmp_path / "export.csv", [row(point(5))]), out=out)
    with pytest.raises(crowdsweep.InputError, match=r"all that `extract` wrote.*volunteers\.csv"):
        crowdsweep.apply(out)
