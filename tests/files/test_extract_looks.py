"""Who counts as having looked at an image, and which of their marks count."""

import json
import random

import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading.zooniverse.annotations import UsualAnnotations
from tests.support.exports import extracted, point, row, second, unreached, write_export

both_classifiers = pytest.mark.parametrize("mark", [point, second])


def behind_a_question(mark):
    """Two of ten volunteers mark image 1, which the expert finds empty. All agree on image 2."""
    clicks = [("y0", "1", 40), ("y1", "1", 41), ("y0", "2", 70), ("y1", "2", 71), ("boss", "2", 70)]
    noes = [*(f"n{i}" for i in range(8)), "boss"]
    if mark is extracted:
        return [extracted(user, x=[], y=[]) for user in noes] + [extracted(u, s, x=[x], y=[0]) for u, s, x in clicks]
    return [unreached(user=user) for user in noes] + [row(mark(x), user=u, subject=s) for u, s, x in clicks]


@pytest.mark.parametrize("mark", [point, second, extracted])
def test_whoever_says_no_looked_and_marked_nothing(extract, out, mark):
    _, lines = extract(*behind_a_question(mark), expert="boss")
    assert lines == [
        *(f"1,,,{user}" for user in range(1, 9)),
        "1,40.0,0.0,9",
        "1,41.0,0.0,10",
        "2,70.0,0.0,9",
        "2,71.0,0.0,10",
    ]
    assert (out / "experts.csv").read_text() == "file_rad,x,y\n1,,\n2,70.0,0.0\n"


@pytest.mark.slow
def test_those_who_say_no_lower_the_fraction_and_the_precision(extract):
    result, _ = extract(*behind_a_question(point), expert="boss")
    setting = {"min_samples": 2, "epsilon": 5}
    assert crowdsweep.apply(result.volunteers, **setting).fraction.tolist() == [0.2, 1]
    scores = crowdsweep.evaluate(result.volunteers, result.experts, **setting)
    assert scores.matches.sum() / scores.clusters.sum() == 0.5


def test_unreached_rows_can_be_dropped(extract, caplog):
    assert extract(*behind_a_question(point))[0].unreached_rows == 9
    assert "Kept 9 rows that never reached task T0" in caplog.text
    result, lines = extract(*behind_a_question(point), drop_unreached=True)
    assert (len(lines), result.dropped_rows) == (5, {"no answer to this task": 9})


def test_nobody_could_reach_the_task_before_it_existed(extract, caplog):
    rows = [unreached(user=version, workflow_version=version) for version in ("49.3", "49.26", "50.1")]
    result, lines = extract(*rows, row(point(1)), row(point(1), workflow_id=8, workflow_version="1.1"), workflow=7)
    assert lines == ["1,,,1", "1,,,2", "1,1.0,0.0,3"]
    assert result.dropped_rows == {"version before the task was first answered": 1, "another workflow": 1}
    assert "nobody answered it in the versions of 1 of them" in caplog.text


@pytest.mark.parametrize("gold", ["", "true"])
def test_an_unreached_row_never_displaces_an_answer(extract, gold):
    assert extract(unreached(minute=1, gold_standard=gold), row(point(1), minute=2))[1] == ["1,1.0,0.0,1"]


def test_nor_does_it_when_an_expert_meets_one_image_as_two_subjects(extract, out):
    def same_picture(subject):
        return {"subject": subject, "subject_data": json.dumps({subject: {"name": "a"}})}

    extract(unreached(**same_picture("1")), row(point(1), **same_picture("2")), expert="ann", image_field="name")
    assert (out / "experts.csv").read_text() == "file_rad,x,y\na,1.0,0.0\n"


def test_nor_does_an_extracts_blank_row_which_may_be_unreached(extract, caplog):
    rows = [
        extracted(x=xs, y=xs, more={"created_at": f"2020-01-0{day}"}) for day, xs in enumerate([[], [1], [2], []], 1)
    ]
    assert extract(*rows)[1] == ["1,1.0,1.0,1"]
    assert "Dropped 1 blank row for the same user's later marks" in caplog.text
    assert extract(*rows, drop_unreached=True)[1] == ["1,,,1"]
    assert "All are taken as answers" in caplog.text


def test_an_empty_answer_in_an_export_is_an_answer(extract):
    assert extract(row(), row(point(1), minute=1))[1] == ["1,,,1"]


@pytest.mark.parametrize("answer", [["red", "blue"], [{"choice": "FOX", "answers": {}}], "Yes", 3, None])
def test_another_kind_of_answer_is_no_look(extract, answer):
    result, lines = extract(row(annotations=[{"task": "T0", "value": answer}]), row(point(1), minute=1))
    assert (lines, result.dropped_rows) == (["1,1.0,0.0,1"], {"another kind of answer": 1})


def test_nor_is_an_empty_list_in_a_version_where_the_task_is_a_question(extract):
    old = {"workflow_version": "1.1"}
    rows = row("red", user="a", **old), row(user="b", **old), unreached(user="c", **old), row(user="d"), row(point(1))
    assert extract(*rows)[1] == ["1,,,1", "1,1.0,0.0,2"]


@both_classifiers
def test_copies_of_a_mark_are_dropped(extract, mark):
    twice = [{"task": "T0", "value": [mark(56)]}] * 2
    rows = row(mark(50), mark(50), mark(300), mark(300)), row(annotations=twice, user="bo"), row(mark(56), user="cy")
    result, lines = extract(*rows)
    assert lines == ["1,50.0,0.0,1", "1,300.0,0.0,1", "1,56.0,0.0,2", "1,56.0,0.0,3"]
    assert result.dropped_marks == {"copy of another mark": 3}
    assert len(extract(*rows, keep_repeats=True)[1]) == 7


def test_copies_in_an_extract(extract):
    assert extract(extracted(x=[5, 5, 5], y=[1, 1, 2]))[1] == ["1,5.0,1.0,1", "1,5.0,2.0,1"]


def test_a_mark_of_another_tool_frame_size_or_time_is_no_copy(extract):
    in_time = [second(1, kind="temporalPoint", displayTime=time) for time in (0.25, 0.5)]
    marks = point(1), point(1, tool=1), point(1, frame=1), point(1, r=2), point(1, r=3), *in_time
    assert extract(row(*marks), centres=True, header="file_rad,x,y,user,frame")[0].volunteer_marks == 7


def test_points_on_a_video(extract):
    time = {"displayTime": 0.25, "displayTimeStamp": "0:01"}
    assert extract(row(second(1, 2, "temporalPoint", **time), point(3, **time)))[1] == ["1,1.0,2.0,1", "1,3.0,0.0,1"]
    row_of_extract = extracted(tool="data.frame0.T0_toolIndex0", x=[1], y=[2], displayTime=[0.25])
    assert extract(row_of_extract)[1] == ["1,1.0,2.0,1"]


def test_experts_who_are_named_are_told_apart(cli, tmp_path, out):
    rows = row(point(10)), row(point(11), user="bob", subject="2"), row(point(12), user="vol")
    cli("extract", write_export(tmp_path / "export.csv", rows), "--out", out, "--expert", "ann", "--expert", "bob")
    assert (out / "experts.csv").read_text() == "file_rad,x,y,user\n1,10.0,0.0,ann\n2,11.0,0.0,bob\n"
    assert (out / "volunteers.csv").read_text() == "file_rad,x,y,user\n1,12.0,0.0,1\n"


def test_gold_standard_rows_on_different_images_need_no_user(extract, out):
    extract(row(point(1), gold_standard="true"), row(point(2), user="bo", subject="2", gold_standard="true"))
    assert (out / "experts.csv").read_text() == "file_rad,x,y\n1,1.0,0.0\n2,2.0,0.0\n"


def test_a_classroom_behind_one_address(extract, caplog):
    def pupils(user):
        sessions = [*range(10), 0]
        return [row(point(i), user=user, metadata=json.dumps({"session": f"s{i}"})) for i in sessions]

    assert extract(*pupils("ann"), anonymous_by_session=True)[0].volunteer_rows == 1
    assert len(set(extract(*pupils("not-logged-in-0a"), anonymous_by_session=True)[0].volunteers.user)) == 10
    assert "--anonymous-by-session" not in caplog.text
    assert extract(*pupils("not-logged-in-0a"))[0].dropped_rows == {"repeat classification": 10}
    assert "9 rows by people who were not logged in" in caplog.text


@both_classifiers
def test_marks_outside_the_image(extract, caplog, mark):
    frames = [{"naturalWidth": 800, "naturalHeight": 600}, None, {"naturalWidth": 0, "naturalHeight": 0}]
    unknown = [mark(900, frame=frame) for frame in (1, 2, 3)]
    marks = mark(-30), mark(900, 40), mark(5, 601), mark(800, 600), *unknown
    beyond = row(*marks, metadata=json.dumps({"subject_dimensions": frames}))
    result, lines = extract(beyond, header="file_rad,x,y,user,frame")
    assert (len(lines), result.outside_marks) == (7, 3)
    assert "Kept 3 marks outside the image" in caplog.text
    result, lines = extract(beyond, drop_outside=True, header="file_rad,x,y,user,frame")
    assert (lines[0], result.dropped_marks) == ("1,800.0,600.0,1,0", {"outside the image": 3})


def test_damaged_metadata_matters_only_to_the_options_that_read_it(extract):
    damaged = row(point(1), metadata='{"sess')
    assert extract(damaged)[1] == ["1,1.0,0.0,1"]
    with pytest.raises(InputError, match="line 2, column 'metadata'"):
        extract(damaged, drop_outside=True)


def test_json_that_only_python_writes_or_reads(extract):
    result, lines = extract(row(point(float("nan")), point(1, details=[{"value": "\ud83d"}])))
    assert (lines, result.dropped_marks) == (["1,1.0,0.0,1"], {"missing coordinate": 1})


def test_repeats_are_found_across_a_long_export(extract):
    rows = [row(point(i), user=f"u{i % 300}", minute=2 - i // 300) for i in range(700)]
    kept = extract(*rows)[0].volunteers.x.tolist()
    assert kept == list(range(400, 700))


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_reading_of_usual_annotations_changes_nothing(monkeypatch, seed):
    draw = random.Random(seed)
    unusual = [{"x": -1}, {"x": None}, {"x": "5"}, {"r": 2}, {"displayTime": 1}, {"details": [{"value": 1}]}]

    def mark():
        tool = draw.choice([{}, {"tool": 1, "tool_label": "Nest"}, {"frame": 1}])
        made = draw.choice([point, second])(draw.randrange(40), draw.choice([1, 2.5]))
        return made | tool | draw.choices([{}, *unusual], [30] + [1] * len(unusual))[0]

    def annotation():
        marks = [mark() for _ in range(draw.randrange(5))]
        return draw.choice(
            [{"task": "T0", "value": marks}, {"task": "T1", "value": draw.choice(["No", ["a"], 2, None])}]
        )

    size = json.dumps({"subject_dimensions": [{"naturalWidth": 38, "naturalHeight": 9}]})
    rows = [row(annotations=[annotation(), annotation()], user=f"u{user}", metadata=size) for user in range(200)]
    quick = crowdsweep.extract(pd.DataFrame(rows), answers=True, question="T1")
    monkeypatch.setattr(UsualAnnotations, "read", lambda *arguments: None)
    plain = crowdsweep.extract(pd.DataFrame(rows), answers=True, question="T1")
    assert quick == plain
    pd.testing.assert_frame_equal(quick.volunteers, plain.volunteers)
