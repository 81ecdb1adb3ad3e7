"""Labels, extents and subject fields, and the ways to see them."""

import json
import random

import pandas as pd
import pytest

import crowdsweep
from crowdsweep import IncompleteSweepError, InputError
from crowdsweep.reading.zooniverse import spool
from tests.support.exports import extracted, point, row, second, unreached, write_export

RENUMBERED = (
    row(point(10, tool_label="Tern"), point(90, tool=1, tool_label="Gull"), workflow_version="3.4"),
    row(point(11, tool=1, tool_label="Tern"), point(91, tool=2, tool_label="Gull"), user="bo", workflow_version="8.9"),
)


def with_fields(subject="1", **fields):
    return {"subject": subject, "subject_data": json.dumps({subject: {"retired": None} | fields})}


def test_a_tool_is_chosen_by_label_as_its_number_may_change(extract, caplog):
    assert extract(*RENUMBERED, tool="gull")[1] == ["1,90.0,0.0,1", "1,91.0,0.0,2"]
    assert "--tool" not in caplog.text
    for number in (1, "1"):
        assert extract(*RENUMBERED, tool=number, ignore_classes=True)[1] == ["1,90.0,0.0,1", "1,11.0,0.0,2"]
    assert "different workflow versions: 'Gull', 'Tern'" in caplog.text
    extract(*RENUMBERED, tool=["Gull", "Turn"])
    assert "--tool Turn: no mark" in caplog.text


def test_labels_are_classes_unless_they_are_ignored(extract):
    _, lines = extract(*RENUMBERED, row(user="cy"), header="file_rad,x,y,user,class")
    assert lines == ["1,10.0,0.0,1,Tern", "1,90.0,0.0,1,Gull", "1,11.0,0.0,2,Tern", "1,91.0,0.0,2,Gull", "1,,,3,"]
    assert len(extract(*RENUMBERED, ignore_classes=True)[1]) == 4


@pytest.mark.parametrize("unlabelled", [row(second(1)), extracted(x=[1], y=[0])])
def test_a_tool_without_a_label_is_named_by_its_number(extract, caplog, unlabelled):
    assert extract(unlabelled, classes=True, header="file_rad,x,y,user,class")[1] == ["1,1.0,0.0,1,tool 0"]
    assert "their classes are 'tool 0'" in caplog.text


@pytest.mark.parametrize(
    "box",
    [
        row(point(8, 17, width=4, height=6)),
        row(point(8, 17, width=4, height=6, angle=180)),
        row(second(10, 20, "rectangle", width=4, height=6)),
        extracted(x=[8], y=[17], width=[4], height=[6]),
    ],
)
def test_a_box_is_given_by_its_centre(extract, box):
    assert extract(box, shape="box", header="file_rad,x,y,width,height,user")[1] == ["1,10.0,20.0,4.0,6.0,1"]


@pytest.mark.parametrize(
    "circle", [row(point(1, 2, r=3, angle=40)), row(second(1, 2, "circle", r=3)), extracted(x=[1], y=[2], r=[3])]
)
def test_a_circle(extract, circle):
    assert extract(circle, shape="circle", header="file_rad,x,y,r,user")[1] == ["1,1.0,2.0,3.0,1"]


def test_what_is_no_upright_box_is_dropped(extract, caplog):
    others = point(1), point(1, r=2), point(1, width=0, height=2), point(1, width=2, height=2, angle=30)
    rows = row(*others), row(point(0, width=2, height=2), user="bo")
    result, lines = extract(*rows, shape="box", header="file_rad,x,y,width,height,user")
    assert lines == ["1,,,,,1", "1,1.0,1.0,2.0,2.0,2"]
    assert result.dropped_marks == {"another shape": 2, "no extent": 1, "rotated rectangle": 1}
    assert "Dropped 1 rotated rectangle; --shape rotated-box" in caplog.text


def test_subject_fields_go_into_both_tables(extract, out, caplog):
    north = with_fields(Site="North, upper", dec=-12.5)
    rows = row(point(1), **north), row(user="lab", **north), row(user="bo", **with_fields("2", Site="=South"))
    result, lines = extract(*rows, field=["site", "dec"], expert="lab", header="file_rad,x,y,user,site,dec")
    assert lines == ['1,1.0,0.0,1,"North, upper",-12.5', "2,,,2,'=South,"]
    assert (out / "experts.csv").read_text() == 'file_rad,x,y,site,dec\n1,,,"North, upper",-12.5\n'
    assert result.volunteers.site.tolist() == ["North, upper", "=South"]
    assert "--field dec: it is blank for 1 row" in caplog.text


def test_an_extracts_own_columns_stand_for_subject_fields(extract):
    joined = extracted(x=[1], y=[2], more={"image_name": "a.png", "site": "North"})
    _, lines = extract(joined, image_field="image_name", field="site", header="file_rad,x,y,user,site")
    assert lines == ["a.png,1.0,2.0,1,North"]
    with pytest.raises(InputError, match=r"no column 'name'.*'image_name'"):
        extract(joined, image_field="name")


def test_an_export_of_2015_names_its_subjects_only_in_their_data(extract):
    old = {name: cell for name, cell in row(point(1), subject="501").items() if name != "subject_ids"}
    assert extract(old)[1] == ["501,1.0,0.0,1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"field": "place"}, r"no subject has this field.*'Filename'"),
        ({"field": "User"}, "two columns"),
        ({"field": ["site", "Site"]}, "two columns"),
        ({"shape": "oval"}, "point, box, circle"),
        ({"min_version": "new"}, "not a version"),
        ({"tool": 7}, r"Task T0: 2 rows\n    Tool 0 'Tern': point, 1 mark, in version 3.4"),
        ({"shape": "circle"}, r"(?s)No circle marks.*Tool 2 'Gull': point"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(extract, out, options, cause):
    with pytest.raises(InputError, match=cause):
        extract(*RENUMBERED, **options)
    assert not out.exists()


def test_a_file_without_points_says_what_it_holds(extract):
    with pytest.raises(InputError, match=r"Tool 0: polygon, 1 mark\n    Tool 1: freehandLine, 1 mark\n.*: polygon"):
        extract(
            row({"toolIndex": 0, "toolType": "polygon"}, {"toolIndex": 1, "toolType": "freehandLine"}), shape="point"
        )


def test_listing_writes_nothing(cli, tmp_path, out):
    gold = unreached(user="lab", gold_standard="true", workflow_version="8.9")
    export = write_export(tmp_path / "export.csv", [*RENUMBERED, gold, row(point(1, r=2), workflow_id=10)])
    listed = cli("extract", export, "--list").out
    assert listed.splitlines() == [
        "Workflow 7: 3 rows",
        "  Versions: 3.4 (1), 8.9 (2)",
        "  Task T0: 2 rows",
        "    Tool 0 'Tern': point, 1 mark, in version 3.4",
        "    Tool 1 'Gull': point, 1 mark, in version 3.4",
        "    Tool 1 'Tern': point, 1 mark, in version 8.9",
        "    Tool 2 'Gull': point, 1 mark, in version 8.9",
        "  Task T9: 1 row, 1 with another kind of answer than marks",
        "    Answers: 'No' (1)",
        "Workflow 10: 1 row",
        "  Versions: 49.26 (1)",
        "  Task T0: 1 row",
        "    Tool 0 'Circle': circle, 1 mark",
        "Values of --shape that take marks: point, circle",
        "Subject fields: 'Filename'",
        "Gold-standard rows: 'lab' (1)",
    ]
    assert cli("extract", export, "--list", "--out", out).out == listed
    assert list(tmp_path.iterdir()) == [export]
    assert "--out DIR" in cli("extract", export, status=2).err


def test_tables_without_files_keep_names_as_text_and_numbers_exact(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    xs = [draw.uniform(-1, 1) * 10 ** draw.randint(-9, 14) for _ in range(300)]
    names = ["007", "NA ", "-1", 'a "b"\nc']
    rows = [row(*map(point, xs), user=name, **with_fields(str(i), name=name)) for i, name in enumerate(names)]
    result = crowdsweep.extract(pd.DataFrame(rows), image_field="name")
    assert result.volunteers.file_rad.unique().tolist() == [name.strip() for name in names]
    assert result.volunteers.x.tolist() == xs * 4
    assert result.experts.empty
    assert not list(tmp_path.iterdir())


def test_numbers_are_written_as_python_writes_them(extract):
    draw = random.Random(1)
    xs = [draw.randrange(2 ** draw.randint(1, 49)) / 2 ** draw.randint(0, 60) for _ in range(2000)] + [1e15, -0.0, 1e-5]
    assert extract(row(*map(point, xs)), keep_repeats=True)[1] == [f"1,{x!r},0.0,1" for x in xs]


def test_a_result_never_loads_a_later_extractions_table(extract):
    earlier, _ = extract(row(point(1)))
    extract(row(point(2)))
    with pytest.raises(InputError, match="has changed"):
        _ = earlier.volunteers


def test_a_full_temporary_disk_is_caught_by_the_released_name(extract, monkeypatch):
    monkeypatch.setattr(spool, "_CREATE", spool._CREATE + "pragma max_page_count = 1;")
    with pytest.raises(IncompleteSweepError, match="TMPDIR") as caught:
        extract(row(*map(point, range(1000))))
    assert caught.typename == "WorkStoppedError"


def test_a_percent_sign_is_only_text(extract):
    given = row(point(1, 2, tool_label="%d"), **with_fields(name="100%s"))
    assert extract(given, image_field="name", classes=True, header="file_rad,x,y,user,class")[1] == [
        "100%s,1.0,2.0,1,%d"
    ]
