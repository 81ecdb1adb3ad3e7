"""Shapes, classes, viewers, several experts and counts, from the tables to the study."""

import logging
import re

import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import describe_study, read_study
from crowdsweep_common.study.codec import decode_study, encode_study, hash_study

POINTS = "file_rad,x,y\na,1,2\n"
BOXES = "file_rad,x,y,width,height\na,1,2,3,4\n"
CLASSES = "file_rad,x,y,user,class\na,1,1,ann,tern\na,2,2,bo,gull\na,,,cy,\nb,3,3,ann,tern\n"
BY_CLASS = {"class_column": "class"}
VIEWERS = {"viewers_column": "n"}
COUNTS = {"count_column": "n"}


@pytest.fixture
def read(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "crowdsweep")

    def study_of(volunteers, experts=POINTS, **options):
        (tmp_path / "crowd.csv").write_bytes(volunteers.encode())
        (tmp_path / "lab.csv").write_bytes(experts.encode())
        return read_study("crowd.csv", "lab.csv", ReadOptions(**options))

    return study_of


def test_an_image_that_volunteers_saw_is_no_total_whatever_its_name(read):
    study = read(POINTS + "Total,,\n", "file_rad,n\na,1\ntotal eclipse,2\nTotal,3\n", **COUNTS)
    assert study.counts.tolist() == [3, 1, 2]


@pytest.mark.parametrize(("side", "shift"), [(9, "1e15,0"), (0.01, "9e14,0")])
def test_a_shift_that_leaves_no_mark_is_refused(read, side, shift):
    outline = f'file_rad,polygon\na,"POLYGON ((0 0, {side} 0, 0 {side}, 0 0))"\n'
    with pytest.raises(InputError, match=r"--shift .* is too large for crowd\.csv"):
        read(outline, outline, shape="polygon", shift=shift)


def test_extents_are_read_only_when_a_shape_asks_for_them(read):
    assert read(BOXES, BOXES).volunteers.geometry.tolist() == [[1, 2]]
    study = read(BOXES + "b,,,,\n", BOXES.replace("width", "w"), shape="box", width_column="w")
    assert study.volunteers.geometry.tolist() == study.experts.geometry.tolist() == [[1, 2, 3, 4]]
    assert study.volunteers.sizes.tolist() == [1, 0]
    assert read(BOXES, BOXES, shape="circle", r_column="height").experts.geometry.tolist() == [[1, 2, 4]]


@pytest.mark.parametrize("shift", ["0.5, -2", (0.5, -2), [0.5, -2.0]])
def test_a_shift_moves_only_the_volunteers_centres(read, shift):
    assert ReadOptions(shift=shift).shift == (0.5, -2.0)
    study = read(BOXES, BOXES, shape="box", shift=shift)
    assert study.volunteers.geometry.tolist() == [[1.5, 0, 3, 4]]
    assert study.experts.geometry.tolist() == [[1, 2, 3, 4]]


def test_classes_are_text_in_sorted_order(read, caplog):
    study = read(CLASSES, "file_rad,x,y,Class\na,1,1,10\na,1,1,9\na,1,1,Tern\na,1,1,gull\nb,,,ghost\n", **BY_CLASS)
    assert (study.volunteers.class_names, study.volunteers.classes.tolist()) == (("gull", "tern"), [1, 0, 1])
    assert study.experts.class_names == ("10", "9", "Tern", "gull")
    assert re.search("These classes differ only in case or spacing.*: 'Tern', 'tern'.", caplog.text)
    assert "lab.csv lacks these classes of crowd.csv, which therefore match nothing: 'tern'." in caplog.text
    assert "crowd.csv lacks these classes of lab.csv, which therefore match nothing: '10', '9', 'Tern'." in caplog.text


def test_an_expert_need_not_have_met_a_rare_class(read, caplog):
    gulls = "file_rad,x,y,Class\n" + "".join(f"a,{x},1,gull\n" for x in range(60))
    read(gulls + "a,1,9,egg\n", gulls, **BY_CLASS)
    assert "lacks these classes" not in caplog.text


def test_images_and_users_that_look_alike_are_kept_apart_with_a_warning(read, caplog):
    study = read("file_rad,x,y,user\na,1,1,Zo\u00eb\nb 1,1,1,Zoe\u0308\n", POINTS + "b\u00a01,1,1\n")
    assert (len(study.volunteers.user_names), study.aligned.volunteers.sizes.tolist()) == (2, [1, 0])
    assert [message.split(" differ only")[0] for message in caplog.messages] == ["These images", "These users"]


def test_a_class_with_a_stray_full_stop_gets_that_warning(read, caplog):
    read(CLASSES + "b,1,1,bo,gull.\n", **BY_CLASS)
    assert "kept apart: 'gull', 'gull.'" in caplog.text


def test_an_expert_table_without_classes(read, caplog):
    assert read(CLASSES, **BY_CLASS).experts.classes is None
    assert "lab.csv has no column 'class', so the scores ignore classes." in caplog.text


def test_with_only_one_class_everyone_stays_a_viewer(read, caplog):
    study = read(CLASSES, CLASSES, only_class="gull", **BY_CLASS)
    for marks in (study.volunteers, study.experts):
        assert (marks.names, marks.xy.tolist(), marks.viewers.counts.tolist()) == (("a", "b"), [[2, 2]], [3, 1])
        assert (marks.class_names, marks.classes.tolist()) == (("gull",), [0])
    assert not caplog.text
    assert ReadOptions(only_class=3, **BY_CLASS).only_class == "3"


def test_viewers_may_be_given_on_any_row_of_an_image(read):
    viewers = read(
        "file_rad,x,y,user,n\nb,1,1,ann,\nb,1,1,bo,7\na,1,1,ann,3.0\na,,,bo,3\n", **VIEWERS
    ).volunteers.viewers
    assert (viewers.counts.tolist(), viewers.of_image(1).tolist()) == ([3, 7], [0, 1])


def test_a_table_of_counts_has_images_and_no_marks(read, caplog):
    study = read(BOXES, "file_rad,n,site\nb,0,s\na,12,t\n", shape="box", group_by="site", **COUNTS)
    assert (study.experts.names, study.counts.tolist(), study.groups) == (("a", "b"), [12, 0], ("t", "s"))
    assert study.experts.geometry.shape == (0, 4)
    describe_study(study)
    assert "2 images, 1 box, 12 objects in the expert's counts" in caplog.text
    assert "F1" not in caplog.text


def test_the_description_names_the_classes(read, caplog):
    describe_study(read(CLASSES, **BY_CLASS))
    assert "  Classes of the volunteers' marks: 2 ('gull', 'tern')" in caplog.messages


def test_experts_are_told_apart_unless_pooled(read, caplog):
    two = "file_rad,x,y,who\na,10,10,e1\na,10,10,e2\na,,,e3\nb,1,1,\n"
    study = read("file_rad,x,y,who\na,1,1,ann\n", two, user_column="who")
    assert study.references.marks.sizes.tolist() == [1, 1, 0, 1]
    describe_study(study)
    assert "Images with several experts: 1 " in caplog.text
    pooled = read(POINTS, two.replace("who", "user"), pool_experts=True).experts
    assert (pooled.users.tolist(), pooled.user_names, pooled.viewers.counts.tolist()) == ([-1] * 3, (), [0, 0])


@pytest.mark.parametrize(
    "experts",
    [
        "file_rad,x,y,user,User\na,1,1,e1,e2\na,2,2,e2,e1\n",
        "file_rad,x,y,user\na,1,1,e1\na,2,2,\n",
        "file_rad,x,y,user\na,1,1,e1\na,2,2,NA\n",
    ],
)
def test_an_odd_user_column_leaves_one_expert(read, experts):
    assert read(POINTS, experts).references.marks.sizes.tolist() == [2]


def test_a_missing_user_is_unknown_but_a_name_like_it_is_not(read):
    marks = read("file_rad,x,y,user\na,1,1,NA\na,1,1,Nan\na,1,1,nan\n").volunteers
    assert (marks.user_names, marks.users.tolist()) == (("Nan", "unknown 1", "unknown 2"), [1, 0, 2])


def test_a_mark_without_a_user_is_a_volunteer_of_its_own(saved, caplog):
    report = "label_name,user_id,filename,shape_name,points\n" + "".join(
        f'sponge,{user},reef.jpg,Point,"[{x},100]"\n' for user, x in (("1", 101), ("2", 102), ("", 103))
    )
    found = crowdsweep.apply(saved({"report.csv": report}))
    assert found[["marks", "volunteers", "fraction"]].to_numpy().tolist() == [[3, 3, 1]]
    assert "1 mark without a user. On each image, those go to as many stand-in volunteers" in caplog.text


@pytest.mark.parametrize(("people", "said", "viewers"), [(1, "", 3), (3, "", 5), (3, "4", 4), (1, "2", 3)])
def test_marks_without_a_user_add_as_many_viewers_as_would_make_them(read, people, said, viewers):
    users = ["ann", "unknown 1", *[""] * people]
    rows = [f"a,{100 * thing + number},0,{user},{said}\n" for number, user in enumerate(users) for thing in range(20)]
    marks = read("file_rad,x,y,user,n\n" + "".join(rows), **(VIEWERS if said else {})).volunteers
    assert marks.viewers.counts.tolist() == [viewers]
    assert len(marks.user_names) == viewers
    assert len(set(marks.users[marks.xy[:, 0] < 100])) == viewers


def test_a_blank_class_is_no_class(read, caplog):
    assert read(CLASSES + "b,1,1,bo,\nb,1,1,cy,NA\nb,1,1,di\n", **BY_CLASS).volunteers.classes.tolist()[3:] == [-1] * 3
    assert "crowd.csv has 3 marks without a class" in caplog.text


def test_tables_with_no_class_in_common_are_scored_without_classes(read, caplog):
    study = read(CLASSES, "file_rad,x,y,class\na,1,1,bird\n", **BY_CLASS)
    assert (study.volunteers.class_names, study.scores_classes) == (("gull", "tern"), False)
    assert "no class in common" in caplog.text


def test_several_frames_are_kept_through_subsets_and_storage(read):
    rows = "file_rad,x,y,user,frame\nb,1,1,ann,0\na,2,2,ann,1\na,3,3,ann,\nc,,,bo,2\n"
    study = read(rows)
    assert study.volunteers.frames.tolist() == [1, -1, 0]
    assert study.aligned.volunteers.frames.tolist() == [1, -1]
    assert decode_study(encode_study(study), hash_study(study)).volunteers.frames.tolist() == [1, -1, 0]
    one_frame = read(rows.replace("ann,1", "ann,0"))
    assert one_frame.volunteers.frames is None
    assert hash_study(one_frame) == hash_study(read(rows.replace("frame", "note"))) != hash_study(study)


@pytest.mark.parametrize(
    ("volunteers", "experts", "options", "cause"),
    [
        (BOXES + "a,1,1,0,1\n", BOXES, {"shape": "box"}, r"crowd.csv, line 3, column 'width': '0' is not above 0"),
        (BOXES, BOXES + "a,1,1,1,1e-200\n", {"shape": "box"}, r"lab.csv, line 3, column 'height'.*least extent"),
        (BOXES + "a,1,1,1,\n", BOXES, {"shape": "box"}, r"column 'height': '' is blank, but the rest"),
        (BOXES, BOXES, {"shape": "circle"}, r"no column 'r'.*--r-column"),
        (BOXES, BOXES, {"shape": "box", "width_column": "height"}, r"--width-column and --height-column must name"),
        (POINTS, CLASSES, BY_CLASS, r"crowd.csv has no column 'class'"),
        (CLASSES, CLASSES, BY_CLASS | {"only_class": "Gull"}, r"no mark of the class 'Gull'.* are 'gull', 'tern'"),
        (POINTS, "file_rad,n\na,-1\n", COUNTS, r"line 2, column 'n': '-1' is not a whole number"),
        (POINTS, "file_rad,n\na,2.5\n", COUNTS, r"'2.5' is not a whole number"),
        (POINTS, "file_rad,n\na,\n", COUNTS, r"'' is blank, where the image's count"),
        (POINTS, "file_rad,n\na,2\nb,1\na,2\n", COUNTS, r"line 4, column 'n': image 'a' has two counts, 2 and 2"),
        (POINTS, "file_rad,n\na,2\nb,1\nSumme,3\n", COUNTS, r"'Summe' is the sum of the others"),
        (POINTS, "file_rad,n\na,2\nb,0\nTotal,2\n", COUNTS, r"'Total' is named like a summary.*remove its row"),
        (POINTS, "file_rad,n\na,2\nNorth Total,2\nb,5\n", COUNTS, r"'North Total' is named like a summary"),
        (POINTS, "file_rad,n\na,2\nb,4\nSUM:,6\nMean,3\n", COUNTS, r"'Mean' is named like a summary"),
        (POINTS, 'file_rad,n\na,"1,234"\n', COUNTS, r"'1,234' is not a whole number.*--decimal"),
        (POINTS, POINTS, COUNTS, r"no column 'n'.*--count-column names a column of the expert table"),
        (POINTS, "file_rad,n\na,2\n", COUNTS | {"x_column": "xx"}, r"crowd.csv has no column 'xx'"),
        ("file_rad,x,y,user,n\na,1,1,ann,1\na,,,bo,1\n", POINTS, VIEWERS, r"'a' has fewer viewers than volunteers"),
        ("file_rad,x,y,n\na,1,1,0\n", POINTS, VIEWERS, r"'a' has fewer viewers than volunteers"),
        ("file_rad,x,y,n\na,1,1,4\na,1,1,5\n", POINTS, VIEWERS, r"line 3.*two numbers of viewers, 4 and 5"),
        ("file_rad,x,y,n\na,1,1,4\nb,1,1,\n", POINTS, VIEWERS, r"'b' has no value in the column 'n'"),
        (POINTS, "file_rad,x,y,user\na,1,1,e1\na,1,1,e2\na,1,1,\n", {}, r"'a' has several experts.*--pool-experts"),
    ],
)
def test_bad_input_gets_one_clear_message(read, volunteers, experts, options, cause):
    with pytest.raises(InputError, match=cause):
        read(volunteers, experts, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shape": "star"}, "--shape must be one of point, box, circle"),
        ({"r_column": "size", "shape": "box"}, "--r-column needs --shape circle"),
        ({"height_column": "h"}, "--height-column needs --shape box"),
        ({"only_class": "gull"}, "--only-class needs --class-column"),
        ({"pool_experts": True, **COUNTS}, "--pool-experts .* --count-column"),
        *(({"shift": shift}, "--shift must be two numbers") for shift in ("1", "1,5,2,5", "nan,0", 3, (1, None))),
    ],
)
def test_options_that_do_not_fit_are_refused_by_name(options, cause):
    with pytest.raises(InputError, match=cause):
        ReadOptions(**options)
