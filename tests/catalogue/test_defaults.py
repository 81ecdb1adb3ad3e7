"""The shortest command gives the right catalogue, and one that is probably wrong is not written."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.catalogue import model
from tests.support.drawings import drawn_study
from tests.support.studies import SHARED, needs_shared, simulated, write_study


def record(name="c.csv"):
    return json.loads(Path(f"{name}.json").read_text())


def test_one_line_says_what_was_chosen_and_the_record_keeps_it(cli):
    simulated(4, shape="box", classes=3)[0].to_csv("v.csv", index=False)
    said = cli("apply", "v.csv", "--out", "c.csv").err
    assert said.count("Chosen") == 1
    assert "Chosen for this study: --shape box --class-column class --algorithm consensus\n" in said
    assert record()["chosen"] == {"shape": "box", "class_column": "class", "algorithm": "consensus"}
    assert {"width", "class", "share"} <= set(pd.read_csv("c.csv"))


@pytest.mark.parametrize(
    ("options", "algorithm"),
    [
        ({"min_share": 0.3}, "consensus"),
        ({"radius": 30}, "consensus"),
        ({"min_samples": 3, "epsilon": 12}, "dbscan"),
        ({"min_samples": 3, "min_cluster_size": 4}, "hdbscan"),
    ],
)
def test_an_axis_names_its_algorithm(options, algorithm):
    crowdsweep.apply(simulated(3)[0], out="c.csv", **options)
    assert record()["algorithm"] == algorithm


@pytest.mark.parametrize(("shape", "names"), [("box", {"width": "w", "height": "h"}), ("circle", {"r": "radius"})])
def test_a_size_under_its_other_usual_name_is_not_passed_over(shape, names):
    volunteers = simulated(2, shape=shape)[0]
    assert crowdsweep.apply(volunteers.rename(columns=names)).equals(crowdsweep.apply(volunteers, shape=shape))


def test_the_suffix_names_the_format():
    volunteers = simulated(2)[0]
    for name, key in (("c.json", "annotations"), ("c.geojson", "features")):
        objects = crowdsweep.apply(volunteers, out=name)
        assert len(json.loads(Path(name).read_text())[key]) == len(objects) > 0


def test_without_users_one_persons_marks_are_objects_and_a_crowds_are_refused():
    volunteers, experts = simulated(6)
    assert len(crowdsweep.apply(experts)) == len(experts)
    with pytest.raises(InputError, match="does not say who made each mark"):
        crowdsweep.apply(volunteers.drop(columns="user"))


def at_random(images=10):
    random = np.random.default_rng(0)
    names = np.repeat(np.arange(images), 200).astype(str)
    return pd.DataFrame(random.uniform(0, 1000, (len(names), 2)), columns=["x", "y"]).assign(
        file_rad=names, user=np.arange(len(names)) % 10
    )


def test_a_default_catalogue_that_is_probably_wrong_leaves_earlier_files_alone(cli):
    at_random().to_csv("v.csv", index=False)
    Path("c.csv").write_text("last week's")
    refusal = cli("apply", "v.csv", "--out", "c.csv", status=2).err
    assert (Path("c.csv").read_text(), Path("c.csv.json").exists()) == ("last week's", False)
    said = cli("apply", "v.csv", "--out", "c.csv", "--despite-doubts").err
    assert record()["doubts"]
    assert all(doubt in refusal and doubt in said for doubt in record()["doubts"])
    assert "Next," not in said


def test_a_setting_that_was_given_is_obeyed_with_its_doubt(cli):
    simulated(3)[0].to_csv("v.csv", index=False)
    assert "None of the" in cli("apply", "v.csv", "--min-samples", 99, "--epsilon", 5, "--out", "c.csv").err
    assert len(record()["doubts"]) == 1


def test_a_doubted_sweep_gives_no_catalogue_even_without_its_study(cli, tmp_path):
    volunteers, experts = simulated()
    files = write_study(tmp_path, volunteers.assign(y=400 - volunteers.y), experts)
    crowdsweep.sweep(*files, out="run", min_samples=4, epsilon=12, shape_weight=1, min_f1=0, report=False)
    for name in ("study.npz", "statistics.json"):
        Path("run", name).unlink()
    assert "y is flipped" in cli("apply", files[0], "--from", "run", "--out", "c.csv", status=2).err
    cli("apply", files[0], "--from", "run", "--out", "c.csv", "--despite-doubts")
    assert any("y is flipped" in doubt for doubt in record()["doubts"])


def test_objects_that_only_one_person_could_see_are_kept_with_a_note(cli):
    volunteers = simulated(12)[0].dropna()
    first = volunteers.groupby("file_rad").user.transform("first")
    early = volunteers[(volunteers.user == first) | (volunteers.file_rad == volunteers.file_rad.iloc[0])]
    early.to_csv("v.csv", index=False)
    said = cli("apply", "v.csv", "--out", "c.csv").err
    assert ("Nobody confirms" in said, "--min-volunteers" in said) == (True, False)
    assert pd.read_csv("c.csv").file_rad.nunique() == 12


@pytest.mark.parametrize("more", [[], ["--doubtful", "./-d.csv"], ["--shift", "-1,2", "--min-share", "0.3"]])
def test_the_next_step_works_as_it_is_printed(cli, more, monkeypatch):
    simulated(3)[0].to_csv("-m.csv", index=False)
    step = shlex.split(cli("apply", "./-m.csv", "--out", "c.csv", *more).err.splitlines()[-1])
    assert step[0] == "crowdsweep"
    if step[1] == "review":  # Which would serve until it is stopped. It takes the same options.
        step[1:] = ["apply", *step[2 : step.index("--images")], "--out", "again.csv"]
    cli(*step[1:])
    assert pd.read_csv("c.csv").x.equals(pd.read_csv(step[step.index("--out") + 1]).x)


@pytest.mark.parametrize("shape", ["point", "box", "polygon"])
def test_the_bytes_do_not_depend_on_the_batches_or_the_cores(shape, monkeypatch):
    volunteers = (drawn_study(shape, 4, volunteers=6) if shape == "polygon" else simulated(6, shape=shape, classes=2))[
        0
    ]

    def files(jobs):
        names = {"out": "c.csv", "labels": "l.csv", "counts": "n.csv", "doubtful": "d.csv"}
        crowdsweep.apply(volunteers, jobs=jobs, **names)
        return [Path(name).read_bytes() for name in names.values()]

    whole = files(jobs=1)
    monkeypatch.setattr(model, "_MARKS_IN_A_BATCH", 150)
    monkeypatch.setattr(model, "_OUTLINES_IN_A_BATCH", 10)
    assert files(jobs=3) == whole


REAL = {
    "cell_boxes": "box",
    "cell_outlines": "polygon",
    "mitoses": "point",
    "pedestrian_boxes": "box",
    "pedestrians": "point",
    "planet_four": "ellipse",
    "spots_dense": "point",
    "spots_microscope": "point",
    "spots_three_experts": "point",
}


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_no_real_study_is_doubted_and_each_keeps_its_shape(name):
    objects = crowdsweep.apply(SHARED / "data" / name / "volunteers.csv", out="c.csv")
    assert (record()["reading"]["shape"], record()["doubts"]) == (REAL[name], [])
    assert ("class" in objects) == (name == "cell_boxes")
