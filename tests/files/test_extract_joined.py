"""Exports that hold more than one of something: exports, classifiers, frames or tasks."""

import pytest

from crowdsweep import InputError
from tests.support.exports import extracted, point, row, second, write_export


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


def test_each_mark_keeps_its_frame(extract, caplog):
    rows = [row(point(40), point(44, frame=1), user=user) for user in "ab"]
    extract(*rows, separate_frames=True)
    assert "frames" not in caplog.text
    result, lines = extract(*rows, row(user="c"), header="file_rad,x,y,user,frame")
    assert lines == ["1,40.0,0.0,1,0", "1,44.0,0.0,1,1", "1,40.0,0.0,2,0", "1,44.0,0.0,2,1", "1,,,3,"]
    assert result.volunteers.frame[:2].tolist() == [0, 1]
    assert "one image: frame 0 (2), frame 1 (2). If the frames show different scenes or times, use --sep" in caplog.text


def two_classifiers(version="49.26"):
    labelled = row(point(40, tool_label="Gull"), point(150, tool=1, tool_label="Tern"))
    return labelled, row(second(42), second(152, toolIndex=1), user="bo", workflow_version=version)


def test_a_tool_takes_its_label_from_other_rows_of_its_version(extract, caplog):
    assert extract(*two_classifiers(), tool="Gull")[1] == ["1,40.0,0.0,1", "1,42.0,0.0,2"]
    result, _ = extract(*two_classifiers(), classes=True, header="file_rad,x,y,user,class")
    assert result.volunteers["class"].tolist() == ["Gull", "Tern", "Gull", "Tern"]
    assert "no label" not in caplog.text


def test_but_not_from_another_version_where_its_number_may_differ(extract, caplog):
    assert extract(*two_classifiers("50.1"), tool=0)[1] == ["1,40.0,0.0,1", "1,42.0,0.0,2"]
    assert "no label" not in caplog.text
    assert extract(*two_classifiers("50.1"), tool="Gull")[1] == ["1,40.0,0.0,1", "1,,,2"]
    assert "dropped 2 marks whose tools have no label" in caplog.text
    assert "--tool N" in caplog.text


def two_tasks(first, second, **more):
    return row(annotations=[{"task": "T0", "value": first}, {"task": "T1", "value": second}], **more)


def test_a_repeated_task_takes_the_marks_of_each(cli, tmp_path, out):
    rows = two_tasks([point(40)], [point(150)]), two_tasks([point(42)], [], user="bo"), row(user="cy", task="T1")
    export = write_export(tmp_path / "export.csv", rows)
    assert "task T0, T1" in cli("extract", export, "--out", out, "--task", "T0", "--task", "T1", "--drop-unreached").out
    assert (out / "volunteers.csv").read_text().split()[1:] == [
        "1,40.0,0.0,1",
        "1,150.0,0.0,1",
        "1,42.0,0.0,2",
        "1,,,3",
    ]


def test_each_task_must_have_marks(extract):
    with pytest.raises(InputError, match=r"(?s)No point marks.*--task T0  \(1 point"):
        extract(two_tasks([point(40)], []), task=["T0", "T1"])


def test_an_extracts_rows_for_two_tasks_are_no_repeats_nor_one_class(extract, out):
    def both(user):
        cells = {f"data.frame0.{task}_tool0_{name}": "[1]" for task in ("T0", "T1") for name in "xy"}
        return [extracted(user, task=task, more=cells | {"classification_id": len(user)}) for task in ("T0", "T1")]

    options = {"task": ["T0", "T1"], "expert": "lab", "classes": True, "header": "file_rad,x,y,user,class"}
    assert extract(*both("a"), *both("lab"), **options)[1] == ["1,1.0,1.0,1,T0 tool 0", "1,1.0,1.0,1,T1 tool 0"]
    assert (out / "experts.csv").read_text() == "file_rad,x,y,class\n1,1.0,1.0,T0 tool 0\n1,1.0,1.0,T1 tool 0\n"
