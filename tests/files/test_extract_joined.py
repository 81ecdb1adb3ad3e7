"""Exports that hold more than one of something: exports, classifiers, frames or tasks."""

import pytest

from tests.support.exports import point, row


@pytest.mark.parametrize("keep_repeats", [False, True])
def test_exports_that_overlap(extract, keep_repeats):
    def export(address):
        return row(point(40), classification_id=1), row(point(42), user=f"not-logged-in-{address}", classification_id=2)

    result, lines = extract(
        *export("aa"), *export("bb"), row(user="cy", classification_id=3), keep_repeats=keep_repeats
    )
    assert lines == ["1,40.0,0.0,1", "1,42.0,0.0,2", "1,,,3"]
    assert result.dropped_rows == {"same classification_id as an earlier row": 2}


def test_blank_ids_are_not_the_same_id(extract):
    assert len(extract(*(row(point(1), user=user, classification_id="") for user in "ab"))[1]) == 2


def test_a_time_in_lower_case(extract):
    rows = row(point(1), created_at="2024-03-01 10:00:02 utc"), row(point(2), created_at="2024-03-01t10:00:01z")
    assert extract(*rows)[1] == ["1,2.0,0.0,1"]
