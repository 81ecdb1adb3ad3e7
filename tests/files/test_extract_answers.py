"""The answers that come with marks, and the key to the volunteers' numbers."""

import json

import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading.extract_record import exclusions_in_words
from tests.support.exports import extracted, point, row, second, write_export
from tests.support.studies import SHARED, needs_shared

WITH_ANSWER = "file_rad,x,y,user,answer_0"
DETAILED = [row(point(40 + i, details=[{"value": value}]), user=f"u{i}") for i, value in enumerate([1, 1, 0])]


def asked(answer, *marks, **more):
    question = {"task": "T1", "task_label": "All marked?", "value": answer}
    return row(annotations=[{"task": "T0", "value": marks}, question], **more)


TOO_MANY = [
    asked("Yes", point(40), user="a"),
    asked("Yes", point(42), user="b"),
    *(asked("Too many to count", user=user) for user in "cd"),
]


def listed(rows, tmp_path):
    return str(crowdsweep.extract(write_export(tmp_path / "export.csv", rows), list=True))


def test_the_answers_to_sub_tasks_are_shown_or_kept(extract, caplog, tmp_path):
    result, lines = extract(*DETAILED, row(user="idle"), answers=True, header=WITH_ANSWER)
    assert lines == ["1,40.0,0.0,1,1", "1,41.0,0.0,2,1", "1,42.0,0.0,3,0", "1,,,4,"]
    assert "--answers" not in caplog.text
    found = crowdsweep.apply(result.volunteers, min_samples=1, epsilon=5, class_column="answer_0")
    assert found[["x", "class", "class_share"]].to_numpy().tolist() == [[41, "1", 2 / 3]]
    extract(*DETAILED)
    assert "only --answers keeps. The file has:\n  Sub-task 0: '1' (2), '0' (1)" in caplog.text
    assert "point, 3 marks\n      Sub-task 0: '1' (2), '0' (1)\n" in listed(DETAILED, tmp_path)


def test_classifier_2_keeps_them_apart_and_counts_every_mark(extract, tmp_path):
    def with_sub_task(*marks, answers, **more):
        apart = [{"task": "T0.0.0", "markIndex": index, "value": value} for index, value in answers.items()]
        return row(annotations=[{"task": "T0", "value": marks}, *apart], **more)

    asks = {"details": [{"task": "T0.0.0"}]}
    marks = second(None, **asks), second(150, toolIndex=1), second(40, **asks), second(100, **asks)
    rows = with_sub_task(*marks, answers={3: 0, 2: 1}), with_sub_task(second(42, **asks), answers={0: None}, user="bo")
    lines = extract(*rows, answers=True, ignore_classes=True, header=WITH_ANSWER)[1]
    assert lines == ["1,150.0,0.0,1,", "1,40.0,0.0,1,1", "1,100.0,0.0,1,0", "1,42.0,0.0,2,"]
    assert "Sub-task 0: '1' (1), '0' (1)" in (words := listed(rows, tmp_path))
    assert "another kind" not in words


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ([0, 6], "0;6"),
        ([], ""),
        ("=1+1, or so", '"\'=1+1, or so"'),
        ("-0.5", "-0.5"),
        ("\ud83d", "?"),
        ([{"value": "3f2a", "option": True}], "3f2a"),
        ({"selection": 2, "option": True}, "2"),
        ({"selection": 0, "option": True}, "0"),
        ([{"choice": "FOX", "answers": {}}, {"choice": "OWL"}], "FOX;OWL"),
    ],
)
def test_each_kind_of_answer_as_a_cell(extract, value, cell):
    given = asked(value, point(1, details=[{"value": value}])), asked("No", user="bo")
    lines = extract(*given, answers=True, question="T1", header="file_rad,x,y,user,T1,answer_0")[1]
    assert lines == [f"1,1.0,0.0,1,{cell},{cell}", "1,,,2,No,"]


def test_tools_share_the_columns_with_a_notice(extract, caplog):
    marks = point(1, details=[{"value": 1}]), point(2, tool=1, tool_label="Nest", details=[{}, {"value": 2}])
    assert extract(row(*marks), answers=True, ignore_classes=True, header=f"{WITH_ANSWER},answer_1")[1] == [
        "1,1.0,0.0,1,1,",
        "1,2.0,0.0,1,,2",
    ]
    assert "sub-tasks of 'Circle', 'Nest' share the columns" in caplog.text


def test_a_questions_answers_are_shown_or_drop_their_rows(extract, caplog, out):
    result, lines = extract(*TOO_MANY, drop_answer="T1 = too many to count")
    assert (lines, result.dropped_rows.total()) == (["1,40.0,0.0,1", "1,42.0,0.0,2"], 2)
    assert "--drop-answer" not in caplog.text
    record = json.loads((out / "extract.json").read_text())
    assert "we excluded 2 (answer 'too many to count' to task T1: 2)" in exclusions_in_words(record)
    assert len(extract(*TOO_MANY)[1]) == 4
    assert "Task T1. Answers to 'All marked?': 'Yes' (2), 'Too many to count' (2)" in caplog.text


def test_an_answer_that_drops_nothing_or_whole_images_is_noticed(extract, caplog):
    rows = *TOO_MANY, asked(["Dark", "Blurred"], subject="2"), asked("Blurred", user="a", minute=1)
    assert len(extract(*rows, drop_answer=["T1=Blurred", "T1=Too many"])[1]) == 4
    assert "no row was dropped for the answer 'Too many' to task T1. Answers to 'All marked?': 'Yes'" in caplog.text
    assert "leaves out 1 image altogether, such as '2'" in caplog.text


def test_a_key_that_has_asked_several_things_says_so(tmp_path):
    earlier = row(annotations=[{"task": "T1", "task_label": "Snow?", "value": "Yes"}], workflow_version="1.1")
    assert "Answers to 'All marked?' and 1 other wording: 'Yes' (3)" in listed([earlier, *TOO_MANY], tmp_path)


def test_typed_answers_are_not_all_remembered(tmp_path):
    rows = [asked("x" * 99 if i % 2 else f"note {i}", point(1)) for i in range(600)]
    assert f"'{'x' * 60}...' (300), 'note 0' (1)," in (words := listed(rows, tmp_path))
    assert "'note 12' (1), others (293)" in words


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"question": "T0"}, "T0 is not a question.*These are: 'T1'"),
        ({"drop_answer": "T2=No"}, "T2 is not a question"),
        ({"drop_answer": "Too many"}, "takes a task and an answer"),
        ({"question": "T1", "field": "t1"}, "two columns"),
    ],
)
def test_a_question_that_cannot_be_used(extract, out, options, cause):
    with pytest.raises(InputError, match=cause):
        extract(*TOO_MANY, **options)
    assert not out.exists()


def test_an_extract_holds_no_answers(extract):
    with pytest.raises(InputError, match="--answers needs a column 'annotations'"):
        extract(extracted(x=[1], y=[1]), answers=True)


@needs_shared
def test_a_real_export_where_there_were_too_many_to_count(caplog):
    export = SHARED / "zooniverse" / "penguins" / "classifications.csv"
    crowdsweep.extract(export)
    assert "'There were too many to count' (168), 'Yes' (78)" in caplog.text
    result = crowdsweep.extract(export, drop_answer="T1=There were too many to count", question="T1")
    assert result.dropped_rows["answer 'There were too many to count' to task T1"] == 168
    assert set(result.volunteers.T1.dropna()) == {"Yes"}


def test_the_user_key_is_the_only_file_with_names(cli, tmp_path, out):
    rows = row(point(1), point(1, frame=1), user="=ann"), row(user="bo"), row(user="=ann", subject="2"), row(user="bo")
    export, key = write_export(tmp_path / "export.csv", [*rows, row(user="lab")]), tmp_path / "key.csv"
    cli("extract", export, "--out", out, "--user-key", key, "--separate-frames", "--expert", "lab")
    assert key.read_text() == "user,name,classifications\n1,'=ann,2\n2,bo,1\n"
    assert key.stat().st_mode & 0o777 == 0o600
    assert not any("ann" in file.read_text() for file in out.iterdir())
    assert "would overwrite" in cli("extract", export, "--out", out, "--user-key", export, status=2).err
    key.chmod(0o644)
    crowdsweep.extract(export, user_key=key)
    assert key.stat().st_mode & 0o777 == 0o600
    assert key.read_text().endswith("3,lab,1\n")
