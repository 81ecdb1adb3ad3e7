"""`apply --doubtful` and `--corrections`."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.catalogue.verdicts import near_pairs
from crowdsweep_common.shapes.registry import SHAPES
from tests.review.small_study import SETTING, crowd
from tests.support.accuracy import TRIALS
from tests.support.checking import CHECKED, checked_scores
from tests.support.drawings import DRAWN, drawn_study
from tests.support.studies import flags, needs_shared, simulated


def rows(*verdicts, **more):
    return pd.DataFrame([("a", x, 0, word) for x, word in verdicts], columns=["file_rad", "x", "y", "verdict"]).assign(
        **more
    )


def corrected(volunteers, corrections, **options):
    catalogue = crowdsweep.apply(volunteers, corrections=corrections, **SETTING | options)
    return list(zip(catalogue.x, catalogue.checked, strict=True))


def test_a_table_goes_to_a_spreadsheet_and_back(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crowd(10, 30, 50, lone=[70]).to_csv("v.csv", index=False)
    apply = ["apply", "v.csv", *flags(SETTING), "--class-column", "class", "--out", "c.csv"]
    cli(*apply, "--doubtful", "d.csv")
    lines = (tmp_path / "d.csv").read_text().splitlines()
    assert lines[0] == "file_rad,x,y,class,marks_shown,marks_beside,volunteers,kept,doubt,verdict"
    assert lines[4:] == ["a,70.0,0.0,gull,hvrbcb,,1,False,0.4,"]

    said = "a;10,0;0;gull;3;TRUE;0,8;No \r\na;30,5;0;tern;3;TRUE;0,8;Y\r\na;70;0;;1;FALSE;0,4;yes\r\n"
    said += "b;5;5;;;;;yes\r\na;90;0;;;;;no\r\ngone;1;1;;;;;yes\r\n;;;;;;;\r\n"
    (tmp_path / "d.csv").write_text(
        "\ufeff" + "file_rad;x;y;class;volunteers;kept;doubt;verdict\r\n" + said, newline=""
    )
    assert "has verdicts, which would be lost" in cli(*apply, "--doubtful", "d.csv", status=2).err
    assert "would overwrite an input" in cli(*apply, "--corrections", "d.csv", "--counts", "d.csv", status=2).err
    told = cli(*apply, "--corrections", "d.csv", "--counts", "n.csv", "--labels", "l.csv").err
    assert "left out: 'gone'" in told
    assert (tmp_path / "c.csv").read_text().splitlines() == [
        "file_rad,cluster,x,y,marks,std_x,std_y,volunteers,fraction,class,class_share,checked",
        "a,0,30.5,0.0,3,0.9574271077563381,0.0,3,1.0,tern,,yes",
        "a,1,50.0,0.0,3,0.816496580927726,0.0,3,1.0,gull,1.0,",
        "a,2,70.0,0.0,1,0.0,0.0,1,0.3333333333333333,gull,1.0,yes",
        "b,0,5.0,5.0,0,,,0,0.0,unclassified,,added",
    ]
    assert (
        tmp_path / "n.csv"
    ).read_text() == "file_rad,viewers,count,gull,tern,unclassified\na,3,3,2,1,0\nb,1,1,0,0,1\n"
    assert pd.read_csv("l.csv").cluster.tolist() == [-1] * 3 + [0] * 3 + [1] * 3 + [2]
    record = json.loads((tmp_path / "c.csv.json").read_text())["corrections"]
    assert record["verdicts"]["sha256"] == hashlib.sha256((tmp_path / "d.csv").read_bytes()).hexdigest()
    once = dict.fromkeys(["removed", "restored", "added", "reclassified", "no_without_group", "on_other_images"], 1)
    assert record["counts"] == once | {"confirmed": 0, "set_aside": 0, "signed_off_images": 0}

    cli(*apply[:-1], "c.json", "--format", "coco", "--corrections", "d.csv")
    added = json.loads((tmp_path / "c.json").read_text())["annotations"][-1]
    assert (added["bbox"], added["score"], added["category_id"]) == ([5, 5, 0, 0], 1, 3)


@pytest.mark.parametrize(
    ("corrections", "left"),
    [
        pytest.param(rows(), [(10, ""), (30, "")], id="no rows"),
        pytest.param(rows((11.9, "no")), [(30, "")], id="within reach"),
        pytest.param(rows((12.1, "no")), [(10, ""), (30, "")], id="beyond reach"),
        pytest.param(rows((12.1, "yes")), [(10, ""), (30, ""), (12.1, "added")], id="added beyond reach"),
        pytest.param(rows((10, "no"), (10, "yes")), [(10, "yes"), (30, "")], id="a later yes"),
        pytest.param(rows((10, "yes"), (10.1, "no")), [(30, "")], id="a later no, retyped"),
        pytest.param(rows((10, "no"), (10, "")), [(30, "")], id="a later blank"),
        pytest.param(rows((50, "yes"), (50, "yes")), [(10, ""), (30, ""), (50, "added")], id="added twice"),
        pytest.param(rows((50, "yes"), (50, "no")), [(10, ""), (30, "")], id="added and taken back"),
        pytest.param(rows((10, "yes"), (11, "no")), [(10, "yes"), (30, "")], id="gone beside a yes"),
        pytest.param(rows((10, ""), (11, "no")), [(10, ""), (30, "")], id="gone beside a blank"),
        pytest.param(rows((10, ""), (10, "no"), kept=[True, False]), [(10, ""), (30, "")], id="gone from under it"),
    ],
)
def test_where_a_verdict_falls(corrections, left):
    assert corrected(crowd(10, 30), corrections) == left


def test_a_repeated_row_does_not_spill_onto_a_neighbour():
    marks = crowd(10, 30, 50, lone=[70, 71.5])
    assert corrected(marks, rows((70, "yes"), (70, "yes")))[3:] == [(70, "yes")]


def test_groups_on_one_spot_are_told_apart_by_class():
    marks = pd.concat([crowd(10, 30), crowd(10, label="tern")])
    options = {"class_column": "class", "classes": "separate"}
    left = crowdsweep.apply(marks, corrections=rows((10, "no"), **{"class": "tern"}), **SETTING | options)
    assert left["class"].tolist() == ["gull", "gull"]


def test_what_is_confirmed_as_another_class_leaves_a_catalogue_of_one():
    verdicts = rows((10, "yes"), (30, "no"), (50, "yes"), **{"class": "tern"})
    assert corrected(crowd(10, 30), verdicts, class_column="class", only_class="gull") == [(30, "")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,10,0,maybe", "line 3, column 'verdict': 'maybe' is no verdict"),
        ("a,,,yes", "line 3, column 'x': '' is blank"),
        ("a,ten,0,no", "line 3, column 'x': 'ten' is not a number"),
        ('a,"1,234",0,no', "is ambiguous.* save the verdicts as xlsx"),
        (",10,0,no", "line 3, column 'file_rad'"),
    ],
)
def test_a_row_that_is_not_understood_is_named_and_never_skipped(tmp_path, row, cause):
    (path := tmp_path / "d.csv").write_text(f"file_rad,x,y,verdict\na,30,0,yes\n{row}\n")
    with pytest.raises(crowdsweep.InputError, match=cause):
        crowdsweep.apply(crowd(10), corrections=path, skip_bad_rows=True, **SETTING)


@pytest.mark.parametrize(
    "saved",
    [
        "file_rad,x,y,verdict\né,10,0,yes\n".encode("cp1252"),
        "file_rad\tx\ty\tverdict\na\t10\t0\tyes\n".encode("utf-16"),
        b"file_rad,x,y,my verdict\na,10,0,yes\n",
        b"file_rad,x,y,verdict\na,10,0,yes,surely\n",
    ],
)
def test_verdicts_that_cannot_be_read_are_not_overwritten(tmp_path, saved):
    (path := tmp_path / "d.csv").write_bytes(saved)
    with pytest.raises(crowdsweep.InputError, match="verdicts, which would be lost"):
        crowdsweep.apply(crowd(10), doubtful=path, **SETTING)
    assert path.read_bytes() == saved


@pytest.mark.parametrize("name", ["d.csv", "d.parquet"])
def test_a_table_without_verdicts_is_written_again(tmp_path, name):
    for objects in ([], [10], [10, 30]):
        crowdsweep.apply(crowd(*objects), doubtful=tmp_path / name, **SETTING)
    assert (pd.read_csv if "csv" in name else pd.read_parquet)(tmp_path / name).x.tolist() == [10, 30]


def test_marks_without_users_and_a_study_without_marks_are_corrected_too():
    assert corrected(crowd(10, 30).drop(columns="user"), rows((11, "no"))) == [(30, "")]
    assert corrected(crowd(), rows((5, "yes"), file_rad="b")) == [(5, "added")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "algorithm"), [*((shape, "consensus") for shape in SHAPES), ("point", "hdbscan"), ("box", "dbscan")]
)
def test_verdicts_turn_any_catalogue_inside_out_and_survive_a_newer_export(shape, algorithm, tmp_path):
    marks = (drawn_study(shape, 2, volunteers=8) if shape in DRAWN else simulated(2, shape=shape, volunteers=20))[0]
    own = {"hdbscan": {"min_samples": 6, "min_cluster_size": 6}, "dbscan": {"min_samples": 6, "epsilon": 0.5}}
    setting = {"shape": shape, "algorithm": algorithm, "engine": "sklearn"} | own.get(algorithm, {})
    plain, table = crowdsweep.apply(marks, **setting), crowdsweep.apply(marks, returns="doubtful", **setting)
    columns = ["file_rad", *SHAPES[shape].columns]

    def places(frame):
        return sorted(map(tuple, frame[columns].to_numpy().tolist()))

    assert table.doubt.is_monotonic_decreasing
    assert places(table[table.kept]) == places(plain)
    table.assign(verdict=np.where(table.kept, "no", "yes")).to_csv(tmp_path / "d.csv", index=False)
    turned = crowdsweep.apply(marks, corrections=tmp_path / "d.csv", **setting)
    assert len(turned) == (~table.kept).sum() > 0
    assert (set(turned.checked), turned.marks.sum() + plain.marks.sum() <= len(marks)) == ({"yes"}, True)

    surest = table[table.kept].tail(3).assign(verdict="no")
    newer = marks[marks.user != marks.user[0]].iloc[::-1]
    assert len(crowdsweep.apply(newer, corrections=surest, **setting)) == len(crowdsweep.apply(newer, **setting)) - 3


def test_another_programs_objects_are_doubtful_near_the_cut_on_their_scores():
    found = pd.DataFrame({"file_rad": "a", "x": [10, 20, 30, 40], "y": 0, "logit": [-9, 0.1, -0.2, 8]})
    setting = {"algorithm": "given", "score_column": "logit", "min_score": 0, "engine": "sklearn"}
    table = crowdsweep.apply(found, returns="doubtful", **setting)
    assert list(zip(table.x, table.kept, strict=True)) == [(20, True), (30, False), (40, True), (10, False)]
    left = crowdsweep.apply(found, corrections=table.assign(verdict=["no", "yes", "", ""]), **setting)
    assert left.x.tolist() == [40, 30]


def test_an_added_ellipse_has_its_longer_axis_first():
    row = pd.DataFrame({"file_rad": ["image_0"], "x": 900, "y": 900, "rx": 2, "ry": 5, "angle": 120, "verdict": "yes"})
    setting = {"shape": "ellipse", "min_samples": 2, "epsilon": 0.5, "engine": "sklearn"}
    added = crowdsweep.apply(drawn_study("ellipse", 1, 1, 2)[0], corrections=row, **setting).iloc[-1]
    assert added[["rx", "ry", "angle"]].tolist() == pytest.approx([5, 2, 30])


@pytest.mark.slow
def test_with_a_sweep_doubt_is_the_chance_of_being_wrong(study):
    result = crowdsweep.sweep(*study, min_samples=3, epsilon=10, shape_weight=1.4, jobs=1)
    rated = crowdsweep.apply(study[0], from_sweep=result, confidence=True)
    table = crowdsweep.apply(study[0], from_sweep=result, returns="doubtful")
    both = rated.merge(table, on=["file_rad", "x", "y"])
    assert len(both) == len(rated)
    assert both.doubt.to_numpy() == pytest.approx(1 - both.confidence, abs=2e-5)
    pure = crowdsweep.apply(study[0], from_sweep=result, purity=0.9, returns="doubtful")
    assert (len(pure), pure.kept.sum() < table.kept.sum()) == (len(table), True)
    said = table.assign(verdict=np.where(table.index < 10, "yes", ""))
    after = crowdsweep.apply(study[0], from_sweep=result, confidence=True, corrections=said)
    assert after.confidence[after.checked == "yes"].tolist() == [1] * 10
    assert set(after.confidence[after.checked == ""]) < set(rated.confidence)


@pytest.mark.parametrize(("name", "count"), [("point", 400), ("point", 100), ("box", 400), ("line", 200)])
def test_near_pairs_are_all_those_within_reach(name, count):
    shape, random = SHAPES[name], np.random.default_rng(0)
    first, second = random.integers(1, 12, (2, count, len(shape.columns))).astype(float)
    reach = 0.5 if shape.has_area else 2
    found = sorted(zip(*near_pairs(shape, first, second, reach)[:2], strict=True))
    assert found == list(zip(*np.nonzero(shape.distances(first, second) <= reach), strict=True)) != []


@needs_shared
@pytest.mark.slow
def test_checking_the_doubtful_fifth_mends_more_than_checking_at_random():
    (trial,) = (each for each in TRIALS if each.name == "mitoses")
    by_doubt, at_random = checked_scores(trial)
    assert by_doubt >= CHECKED[trial.name] - 0.005 > at_random
