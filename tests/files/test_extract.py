import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from tests.support.exports import assert_all_accounted_for, point, row, rows_of, write_export
from tests.support.studies import SHARED, SMALL_GRID, flags, needs_shared, simulated


def test_ids_saved_with_a_point_are_the_same_ids(extract):
    ids = {"subject": "1.0", "workflow_id": "7.0"}
    rows = row(point(1), user_id="", **ids), row(point(2), user="bo", user_id="12.0", **ids)
    account, lines = extract(*rows, workflow=7, expert="12")
    assert (lines, account.expert_marks) == (["1,1.0,0.0,1"], 1)


def test_the_earliest_answer_is_kept(extract):
    rows = row(point(1), minute=5), row(point(2), minute=2), row(point(3), minute=9)
    account, lines = extract(*rows, row(task="T9", minute=1))
    assert lines == ["1,2.0,0.0,1"]
    assert account.dropped_rows == {"repeat classification": 2, "no answer to this task": 1}
    assert len(extract(*rows, keep_repeats=True)[1]) == 3


def test_both_classifiers_strings_nulls_and_empty_lists(extract):
    second = {"x": 5, "y": 6, "toolIndex": 1, "toolType": "point", "frame": 0, "details": []}
    rows = row(point("76.15", "2"), point(None)), row(second, user="bo"), row(user="cy")
    account, lines = extract(*rows)
    assert lines == ["1,76.15,2.0,1", "1,5.0,6.0,2", "1,,,3"]
    assert account.dropped_marks == {"missing coordinate": 1}
    assert extract(*rows, tool=1)[1] == ["1,,,1", "1,5.0,6.0,2", "1,,,3"]


def test_combo_tasks_and_joined_subjects(extract):
    combo = [{"task": "T5", "value": [{"task": "T1", "value": "Yes"}, {"task": "T2", "value": [point(1)]}]}]
    account, lines = extract(row(annotations=combo, subject="1;2"))
    assert (account.task, lines) == ("T2", ["1;2,1.0,0.0,1"])


def test_a_shape_is_never_a_point_but_may_give_its_centre(extract):
    shapes = [
        point(1, 1, r=5, angle=0),
        point(2, 2, rx=5, ry=3, angle=0),
        point(1, 2, width=4, height=2),
        {"toolIndex": 0, "toolType": "rectangle", "x_center": 4, "y_center": 4, "width": 4, "height": 2},
        {"toolIndex": 0, "toolType": "circle", "x_center": 5, "y_center": 5, "r": 1},
        {"tool": 0, "x": 9},
        {"tool": 0, "x": 9, "width": 2},
        point(9, radius=1, spread=2, rotation=3),
        {"tool": 0, "points": [{"x": 9, "y": 9}], "closed": True},
    ]
    assert extract(row(point(0), *shapes), shape="point")[1] == ["1,0.0,0.0,1"]
    assert extract(row(point(0), *shapes), centres=True)[1] == [f"1,{i}.0,{i}.0,1" for i in range(6)]
    with pytest.raises(InputError, match=r"--centres.*\n.*5 shapes"):
        extract(row(*shapes), shape="point")


def test_an_expert_is_never_also_a_volunteer(extract, out):
    gold = row(point(1), user="lab", minute=9, gold_standard="true")
    _, lines = extract(
        row(point(2), user="lab"), gold, row(point(3)), row(user="lab", subject="2", gold_standard="TRUE")
    )
    assert lines == ["1,3.0,0.0,1"]
    assert (out / "experts.csv").read_text() == "file_rad,x,y\n1,1.0,0.0\n2,,\n"


def test_several_experts_on_one_image_are_told_apart(extract, out):
    rows = row(point(1), user="p", gold_standard="true"), row(point(2), user="q", gold_standard="true"), row(point(3))
    extract(*rows)
    assert (out / "experts.csv").read_text() == "file_rad,x,y,user\n1,1.0,0.0,p\n1,2.0,0.0,q\n"
    assert extract(*rows, expert="q")[1] == ["1,3.0,0.0,1"]
    assert (out / "experts.csv").read_text() == "file_rad,x,y\n1,2.0,0.0\n"
    with pytest.raises(InputError, match="'nobody'"):
        extract(*rows, expert=["q", "nobody"])


@pytest.mark.parametrize(("separate", "clusters"), [(False, 1), (True, 0)])
def test_frames_are_one_image_unless_kept_apart(extract, out, separate, clusters):
    rows = [row(point(5, frame=i), user=f"u{i}") for i in range(3)]
    _, lines = extract(*rows, separate_frames=separate, header="file_rad,x,y,user" + ",frame" * (not separate))
    assert len(crowdsweep.apply(out / "volunteers.csv", min_samples=3, epsilon=1)) == clusters
    assert ("1_frame2,,,1" in lines) == separate


def test_a_version_is_two_integers(extract):
    rows = row(point(1), workflow_version="49.3"), row(point(2), user="bo", workflow_version="49.26")
    assert extract(*rows, min_version="49.4")[1] == ["1,2.0,0.0,1"]


def test_several_tasks_are_listed_with_their_counts(extract):
    rows = row(point(1), point(2)), row(point(3), workflow_id=8, task="T1")
    with pytest.raises(
        InputError, match=r"--workflow 7 --task T0  \(2 points\)\n.*--workflow 8 --task T1  \(1 point\)"
    ):
        extract(*rows)
    assert extract(*rows, workflow=8)[1] == extract(*rows, task="T1")[1] == ["1,3.0,0.0,1"]


def test_images_named_by_a_subject_field(extract):
    assert extract(row(point(1)), image_field="filename")[1] == ["'=1.png,1.0,0.0,1"]
    with pytest.raises(InputError, match=r"no field 'name'.*'Filename'"):
        extract(row(point(1)), image_field="name")
    other = row(point(2), workflow_id=8, subject_data="{}")
    assert extract(other, row(point(1)), image_field="filename", workflow=7)[1] == ["'=1.png,1.0,0.0,1"]


@pytest.mark.parametrize("damage", [{"annotations": '[{"task'}, {"annotations": "[1]"}, {"created_at": "1/2/20"}])
def test_a_bad_row_is_named_or_skipped(extract, damage):
    rows = row(point(1)), row(point(2), user="bo") | damage
    with pytest.raises(InputError, match=f"line 3, column '{next(iter(damage))}'"):
        extract(*rows)
    assert extract(*rows, skip_bad_rows=True)[0].dropped_rows == {"bad row": 1}


@pytest.mark.parametrize("prefix", ["data.frame0.T4_tool0", "data.frame0.T4_toolIndex0", "data.T4_tool0"])
def test_a_panoptes_aggregation_extract(extract, prefix):
    def line(user, xs, ys, task="T4"):
        unused = {"data.frame0.T4_tool1_x": "", "data.frame0.T4_tool1_y": "", f"{prefix}_details": "[[], []]"}
        return {"subject_id": 1, "user_name": user, "task": task, f"{prefix}_x": xs, f"{prefix}_y": ys} | unused

    account, lines = extract(line("a", "", "", "T1"), line("a", "[13.8, None]", "[2, 3]"), line("b", "", ""))
    assert lines == ["1,13.8,2.0,1", "1,,,2"]
    assert account.dropped_marks == {"missing coordinate": 1}


@pytest.mark.parametrize(("content", "cause"), [("annotations", "no rows"), ("task", "none like 'data.frame0")])
def test_an_export_with_nothing_to_read(cli, tmp_path, out, content, cause):
    (tmp_path / "export.csv").write_text(f"user_name,subject_id,{content}\n")
    assert cause in cli("extract", tmp_path / "export.csv", "--out", out, status=2).err


def test_from_an_export_to_a_catalogue(cli, tmp_path, out, undisturbed):
    volunteers, experts = simulated()
    export = write_export(tmp_path / "export.csv", rows_of(volunteers, experts))
    assert f"crowdsweep extract {export} --out" in cli("sweep", export, export, "--out", out, status=2).err

    cli("extract", export, "--out", tmp_path / "marks")
    files = tmp_path / "marks" / "volunteers.csv", tmp_path / "marks" / "experts.csv"
    assert "user" not in files[0].read_text().removeprefix("file_rad,x,y,user")
    cli("sweep", *files, "--out", out, *flags(SMALL_GRID))
    assert (out / "all.csv").read_bytes() == undisturbed["all.csv"]
    cli("apply", files[0], "--from", out, "--out", tmp_path / "catalogue.csv")
    best = pd.read_csv(out / "all.csv").sort_values(["F1", "delta"], ascending=[False, True]).iloc[0]
    assert len(pd.read_csv(tmp_path / "catalogue.csv")) == round(best.recall * len(experts) / best.precision)


@needs_shared
@pytest.mark.parametrize(
    ("folder", "options", "marks"),
    [
        ("cat_points", {}, 198),
        ("cat_points", {"keep_repeats": True}, 206),
        ("r_resaved", {}, 93),
        ("r_resaved", {"keep_repeats": True}, 97),
        ("fossil_finder", {"workflow": 1962}, 30),
        ("fossil_finder", {"workflow": 371, "task": "T1"}, 12),
        ("fossil_finder", {"workflow": 371, "task": "T3"}, 25),
        ("mixed_tools", {"workflow": 4759, "keep_repeats": True}, 16),
        ("mixed_tools", {"workflow": 371, "task": "T1"}, 7),
        ("mixed_tools", {"workflow": 371, "task": "T3"}, 12),
        ("mixed_tools", {"workflow": 1962}, 12),
    ],
)
def test_real_exports(out, folder, options, marks):
    account = crowdsweep.extract(SHARED / "zooniverse" / folder / "classifications.csv", out=out, **options)
    assert_all_accounted_for(account)
    assert pd.read_csv(out / "volunteers.csv").x.count() == marks


@needs_shared
def test_a_real_export_of_circles(out):
    export = SHARED / "zooniverse" / "andromeda" / "classifications.csv"
    with pytest.raises(InputError, match=r"--task T0 --shape circle  \(93 marks\)"):
        crowdsweep.extract(export, out=out)
    account = crowdsweep.extract(export, out=out, centres=True, keep_repeats=True, tool=[0, 1, 2])
    assert account.volunteer_marks + account.expert_marks + account.dropped_marks["repeat classification"] == 93
    assert account.expert_rows + account.dropped_rows["repeat classification"] == 9
