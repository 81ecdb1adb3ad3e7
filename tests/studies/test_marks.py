"""Shapes, classes and viewers, from the sweep to the catalogue."""

import io

import pandas as pd
import pytest

import crowdsweep
from tests.support.studies import both_engines, flags, simulated, table, write_study

NEAR = {"min_samples": 1, "epsilon": 2}


def rows(header, *lines):
    return pd.read_csv(io.StringIO("\n".join([header, *lines])))


@both_engines
def test_a_share_is_of_all_the_viewers_and_a_tie_is_kept(engine):
    marks = table(a=[(0, 0, "u"), (0, 1, "u"), (1, 0, "v"), (50, 0, "w"), (None, None, "blank")])

    def kept(min_share, volunteers=marks, **options):
        return crowdsweep.apply(volunteers, min_share=min_share, engine=engine, **NEAR, **options).fraction.tolist()

    assert (kept(0), kept(0.25), kept(0.26), kept(0.51)) == ([0.5, 0.25], [0.5, 0.25], [0.5], [])
    assert kept(0.2, marks.assign(seen=10), viewers_column="seen") == [0.2]


@both_engines
def test_a_box_is_the_mean_of_its_marks_and_matches_by_overlap(engine):
    header = "file_rad,x,y,width,height"
    volunteers, experts = rows(header, "a,0,0,8,10", "a,0,0,12,10", "a,0,0,2,2"), rows(header, "a,0,0,20,10")
    options = {"shape": "box", "min_samples": 2, "epsilon": 0.4, "engine": engine}
    catalogue = crowdsweep.apply(volunteers, **options)
    assert catalogue[["x", "y", "width", "height", "marks"]].to_numpy().tolist() == [[0, 0, 10, 10, 2]]
    assert crowdsweep.evaluate(volunteers, experts, **options).delta.tolist() == [0.5]
    assert crowdsweep.evaluate(volunteers, experts, min_iou=0.51, **options).matches.tolist() == [0]


@both_engines
def test_classes_vote_or_stay_apart_and_match_only_their_own(engine):
    header = "file_rad,x,y,kind"
    volunteers = rows(header, "a,0,0,tern", "a,1,0,gull", "a,50,0,tern", "a,51,0,tern", "a,52,0,gull")
    experts = rows(header, "a,0,0,tern", "a,50,0,tern", "a,90,0,skua")
    options = {"class_column": "kind", "engine": engine, **NEAR}
    voted, apart = (crowdsweep.apply(volunteers, classes=mode, **options) for mode in ("vote", "separate"))
    assert voted[["class", "class_share"]].to_numpy().tolist() == [["gull", 0.5], ["tern", 2 / 3]]
    assert apart[["cluster", "class", "x"]].to_numpy().tolist() == [
        [0, "gull", 1],
        [1, "gull", 52],
        [2, "tern", 0],
        [3, "tern", 50.5],
    ]
    result = crowdsweep.sweep(volunteers, experts, max_distance=5, shape_weight=1, **options)
    assert result.classes[["class", "precision", "recall", "F1"]].to_numpy().tolist() == [
        ["gull", 0, 0, 0],
        ["skua", 0, 0, 0],
        ["tern", 1, 0.5, 2 / 3],
    ]
    blind = crowdsweep.sweep(volunteers, experts.drop(columns="kind"), max_distance=5, shape_weight=1, **options)
    assert (result.all.precision[0], blind.all.precision[0], blind.classes) == (0.5, 1, None)
    assert result.all.pair_F[0] == blind.all.pair_F[0]


def test_counts_have_every_image_and_class_names_stay_text(cli, tmp_path, out):
    volunteers = rows("file_rad,x,y,user,class", "a,0,0,u,=1+1", "a,50,0,u,count", "a,,,v,", "empty,,,u,")
    files = write_study(tmp_path, volunteers, volunteers.head(2))
    cli("sweep", *files, "--out", out, "--class-column", "class", "--no-report", *flags(NEAR))
    written = {name: tmp_path / f"{name}.csv" for name in ("out", "counts", "labels")}
    cli("apply", files[0], "--from", out, *flags(written))
    assert written["counts"].read_text() == "file_rad,viewers,count,'=1+1,count_\na,2,2,1,1\nempty,1,0,0,0\n"
    for path in (written["out"], written["labels"], out / "classes.csv"):
        assert pd.read_csv(path)["class"].tolist() == ["'=1+1", "count"]


def test_counts_without_users_have_no_viewers():
    counts = crowdsweep.apply(table(a=[0], b=[]), returns="counts", **NEAR)
    assert counts.to_csv(index=False, lineterminator="\n") == "file_rad,viewers,count\na,,1\nb,,0\n"


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["box", "circle"])
def test_everything_at_once_resumes_and_agrees_with_evaluate_and_apply(cli, tmp_path, out, shape):
    files = write_study(tmp_path, *simulated(6, shape=shape, classes=3, experts=2))
    options = {"shape": shape, "class_column": "class", "classes": "separate", "matching": "optimal", "min_iou": 0.3}
    sweep = ["sweep", *files, "--out", out, "--no-report", "--min-share", "0.1,0.2", *flags(options)]
    sweep += ["--min-samples", "2:6"]
    cli(*sweep, "--epsilon", 0.5)
    assert "10 of 130" in cli(*sweep).err
    assert "--matching" in cli(*sweep, "--matching", "greedy", status=2).err
    assert "--only-class" in cli(*sweep, "--only-class", "class_1", status=2).err
    result = crowdsweep.load(out)
    assert list(result.best) == ["min_samples", "epsilon", "min_share"]
    images = crowdsweep.evaluate(*files, engine="sklearn", **options, **result.best)
    assert images.F1.mean() == pytest.approx(result.all.F1.max(), abs=1e-12)
    assert crowdsweep.apply(files[0], from_sweep=out, returns="counts")["count"].tolist() == images.clusters.tolist()
    assert result.classes.matches.sum() == pytest.approx(images.matches.sum())


@both_engines
@pytest.mark.parametrize(
    ("votes", "winner", "share"),
    [
        ("u1:gull u1:gull u2:gull u3:tern u4:tern u5:tern", "tern", 0.6),
        ("u1:gull u1:gull u1:tern u2:tern", "tern", 0.75),
        ("u1:a u1:b u1:c u2:a u2:b u2:c u3:c u3:b u3:a", "a", 1 / 3),
        (":tern :tern :gull", "tern", 2 / 3),
    ],
)
def test_each_person_has_one_vote_for_a_class(engine, votes, winner, share):
    marks = pd.DataFrame([vote.split(":") for vote in votes.split()], columns=["user", "class"])
    marks = pd.concat([marks.assign(file_rad="a", x=x, y=0) for x in (0, 50)])
    objects = crowdsweep.apply(marks, class_column="class", min_samples=1, epsilon=5, engine=engine)
    assert objects[["class", "class_share"]].to_numpy().tolist() == [[winner, share]] * 2
