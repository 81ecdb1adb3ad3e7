"""extract.json, and the way from an export to the end."""

import json

import pytest

from crowdsweep.reading.extract_record import exclusions_in_words, find_extract_record
from tests.support.exports import point, row, unreached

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
        "Of 5 classifications, we excluded 2 (version before 2.0: 1; repeat classification: 1). "
        "Of 6 marks, we excluded 4 (version before 2.0: 1; circle, ellipse or rectangle: 1; copy of another mark: 1; "
        "repeat classification: 1). We counted 1 classification that never reached the task as marking nothing."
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
