"""A user's own estimator or function gets all that our algorithms get."""

import importlib
import json
import os
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import crowdsweep
from crowdsweep import IncompleteSweepError, InputError
from crowdsweep_common.clustering import own_code
from crowdsweep_common.clustering.own import OwnAxis
from tests.support.own_code import MYLAB, calls, forget_mylab, write_mylab
from tests.support.studies import simulated, tables_of

pytestmark = pytest.mark.usefixtures("_mylab")

IMAGES = 12
AXES = ["--axis", "size=40:80:20", "--axis", "lonely=keep,drop", "--axis", "rounded=False,True"]


@pytest.fixture
def own_sweep(study, out):
    return ["sweep", *study, "--out", out, "--jobs", 1, "--min-f1", 0, "--algorithm"]


def labels_given_by(algorithm, marks, **options):
    return crowdsweep.apply(marks, algorithm=algorithm, despite_doubts=True, **options)


def test_a_function_is_swept_ranked_reported_and_applied_and_runs_once_for_each_setting(cli, own_sweep, study, out):
    said = cli(*own_sweep, "mylab:merge", *AXES, "--min-volunteers", "1,5")
    assert len(calls()) == 12 * IMAGES
    assert (out / "results.csv").read_text().startswith("F1,delta,size,lonely,rounded,min_volunteers\n")
    result = crowdsweep.load(out)
    first_rows = result.all[["size", "lonely", "rounded"]].to_numpy().tolist()[:8:2]
    assert first_rows == [[40, "keep", False], [40, "keep", True], [40, "drop", False], [40, "drop", True]]
    page = (out / "report.html").read_text()
    assert "clustered with mylab:merge (source hash " in page
    assert "lonely keep, drop" in page

    forget_mylab()
    (out / "report.html").unlink()
    cli("report", out)
    cli("sweep", *study, "--out", "ours", "--epsilon", 12, "--shape-weight", 1, "--no-report")
    assert out.name in cli("rank", out, "ours").out
    assert "--include mylab" in cli("rank", out, shutil.copytree(out, "copy")).err
    cli("collect", out, "--objective", "pooled_F1")
    assert "Give --include mylab" in cli("apply", study[0], "--from", out, "--out", "objects.csv", status=2).err
    assert "mylab" not in sys.modules
    assert len(calls()) == 12 * IMAGES

    cli(*shlex.split(said.err.splitlines()[-1])[1:])
    best = crowdsweep.load(out).best
    record = json.loads(Path("catalogue.csv.json").read_text())
    assert (record["algorithm"], record["settings"], record["code"]) == ("mylab:merge", best, result.manifest.plan.code)
    rows = crowdsweep.evaluate(*study, algorithm="mylab:merge", axes=best)
    assert len(pd.read_csv("catalogue.csv")) == rows.clusters.sum()
    assert rows.F1.mean() == pytest.approx(result.all.merge(pd.DataFrame([best])).F1.item())


def test_total_and_review_take_its_sweep(cli, own_sweep, study, out, monkeypatch):
    cli(*own_sweep, "sklearn.cluster:DBSCAN", "--axis", "min_samples=2,6", "--axis", "eps=12", "--no-report")
    catalogue = crowdsweep.apply(study[0], from_sweep=out, doubtful="doubtful.csv")
    assert f"{len(catalogue)}" in cli("total", study[0], "--from", out).out
    served = []

    async def serve(*arguments):
        served.append(arguments)

    monkeypatch.setattr("crowdsweep.review.server.serve", serve)
    cli("review", study[0], "--from", out, "--out", "review")
    assert served


@pytest.mark.parametrize(("shape", "epsilon", "classes"), [("point", 12, "separate"), ("box", 0.5, "vote")])
def test_an_estimator_scores_as_the_same_algorithm_of_ours(shape, epsilon, classes):
    study = simulated(5, shape=shape, classes=2)
    common = {"min_samples": [3, 5], "min_share": [0, 0.3], "classes": classes, "jobs": 1}
    weight = {"shape_weight": 1} if shape == "point" else {}
    ours = crowdsweep.sweep(*study, epsilon=epsilon, **weight, **common).all
    theirs = crowdsweep.sweep(*study, algorithm=cluster.DBSCAN(eps=epsilon, leaf_size=20), **common)
    assert theirs.manifest.plan.algorithm == "sklearn.cluster:DBSCAN"
    assert theirs.all.leaf_size.tolist() == [20] * 4
    scores = ["F1", "delta", "precision", "recall", "pair_F"]
    assert theirs.all[scores].equals(ours[scores])


@pytest.mark.slow
def test_a_lambda_uses_several_processes_and_gives_the_same_bytes(study, out, tmp_path):
    sys.path.append(str(tmp_path))
    merge = importlib.import_module("mylab").merge
    options = {"algorithm": lambda marks, size: merge(marks, size), "axes": {"size": range(40, 80, 5)}, "min_f1": 0}
    result = crowdsweep.sweep(*study, out=out, jobs=2, report=False, min_volunteers="1,5", **options)
    assert len(calls()) == 8 * IMAGES
    assert str(os.getpid()) not in calls()
    crowdsweep.sweep(*study, out="alone", jobs=1, report=False, min_volunteers="1,5", **options)
    assert tables_of(out) == tables_of(tmp_path / "alone")
    assert len(crowdsweep.apply(study[0], from_sweep=result, despite_doubts=True)) > IMAGES


@pytest.mark.slow
def test_a_slow_catalogue_is_made_in_several_processes(monkeypatch):
    volunteers, _ = simulated(6, shape="box")
    monkeypatch.setattr("crowdsweep.executors.local._WORTH_CHILDREN_SECONDS", 1e-9)
    shared, alone = (labels_given_by("mylab:merge", volunteers, axes={"size": 60}, jobs=jobs) for jobs in (2, 1))
    assert shared.equals(alone)
    assert calls().count(str(os.getpid())) == 2 + 6
    assert len(calls()) == 6 + 6


def test_rows_are_reused_until_the_code_changes(cli, own_sweep, study, out):
    sweep = [*own_sweep, "mylab:merge", "--no-report", "--axis"]
    cli(*sweep, "size=40")
    cli(*sweep, "size=40,60")
    assert len(calls()) == 2 * IMAGES
    before = tables_of(out)

    write_mylab(MYLAB.replace("/ size", "/ size / 2"))
    assert "changed since it was imported" in cli(*sweep, "size=40,60", status=2).err
    forget_mylab()
    apply = ["apply", study[0], "--from", out, "--include", "mylab", "--out", "objects.csv", "--despite-doubts"]
    assert "tuned with other code" in cli(*apply).err
    shutil.rmtree(out / "labels")
    assert "other code here" in cli("collect", out, "--include", "mylab", "--recompute", status=2).err
    Path("calls").unlink()
    assert "The code has changed" in cli(*sweep, "size=40,60").err
    assert len(calls()) == 2 * IMAGES
    assert tables_of(out) != before


@pytest.mark.parametrize(
    ("module", "helper"),
    [
        ("mylab/__init__.py", "mylab/helper.py"),
        ("mylab.py", "helper.py"),
        ("mylab.py", "helper/in_a_folder_without_init.py"),
        ("mylab.py", "lib/helper.py"),
    ],
)
def test_an_edit_to_a_helper_is_other_code_and_one_to_an_unrelated_file_is_not(module, helper):
    Path("mylab.py").unlink()
    Path(helper).parent.mkdir(exist_ok=True)
    sys.path.append("lib")
    Path(module).write_text("def merge(marks):\n    import helper\n")
    digests = []
    for edited in (helper, "notes.py", helper):
        forget_mylab()
        Path(edited).write_text(f"EDIT = {len(digests)}")
        digests.append(own_code.load("mylab:merge").digest)
    assert digests[0] == digests[1] != digests[2]


def test_a_file_that_was_edited_between_its_import_and_its_first_use_is_refused():
    sys.path.append(str(Path.cwd()))
    mylab = importlib.import_module("mylab")
    write_mylab(MYLAB.replace("/ size", "/ size / 2"))
    with pytest.raises(InputError, match=r"importlib.reload\(mylab\)"):
        labels_given_by(mylab.merge, MARKS, axes={"size": 40})
    assert labels_given_by(importlib.reload(mylab).merge, MARKS, axes={"size": 40}).x.tolist() == [17]


def test_a_lambda_whose_variables_have_changed_since_its_sweep_is_warned_of(study, caplog):
    size = 60
    result = crowdsweep.sweep(*study, algorithm=lambda marks: (marks.x // size).abs(), jobs=1, min_f1=0)
    crowdsweep.apply(study[0], from_sweep=result, despite_doubts=True)
    assert "other code" not in caplog.text
    size = 20
    crowdsweep.apply(study[0], from_sweep=result, despite_doubts=True)
    assert "other code" in caplog.text


def test_a_partial_s_keywords_are_axes_and_what_it_prints_stays_out_of_standard_output(capsys):
    def loud(marks, size):
        print("hello")
        return marks.x // size

    labels_given_by(partial(loud, size=40), MARKS, out="c.csv")
    assert json.loads(Path("c.csv.json").read_text())["settings"] == {"size": 40}
    assert capsys.readouterr().out == ""


def test_torn_labels_are_computed_again(cli, own_sweep, out):
    cli(*own_sweep, "mylab:merge", "--axis", "size=60", "--no-report")
    before = tables_of(out)
    (file,) = (out / "labels").iterdir()
    file.write_bytes(file.read_bytes()[:-3])
    cli("collect", out, "--recompute", "--include", "mylab")
    assert (tables_of(out), len(calls())) == (before, 2 * IMAGES)


def test_an_exception_shows_its_traceback_image_and_combination_and_the_rest_is_kept(cli, own_sweep, study):
    message = cli(*own_sweep, "mylab:fragile", "--axis", "size=40,60", status=1).err
    first_image = pd.read_csv(study[1]).file_rad.min()
    assert "1 of 2 combinations failed" in message
    assert f"raised ZeroDivisionError on image '{first_image}', with size=40\nTraceback" in message
    assert 'mylab.py", line 19, in fragile' in message
    assert "crowdsweep_common" not in message
    assert "1 of 1 combination is already" in cli(*own_sweep, "mylab:fragile", "--axis", "size=60", "--no-report").err


def test_labels_of_the_wrong_length_stop_the_sweep_at_once(cli, own_sweep):
    message = cli(*own_sweep, "mylab:short", "--axis", "size=1:500", status=2).err
    assert "It must return one whole number for each mark" in message
    assert len(calls()) < 100


MARKS = pd.DataFrame({"file_rad": "a", "x": [50, 0, 1], "y": 0, "user": ["ann", "bo", "cy"], "class": ["p", "q", None]})


@pytest.mark.parametrize(
    ("returned", "named"),
    [
        (None, "None"),
        ([0, 1], "2 labels"),
        (["a", "b", "b"], "the label 'a'"),
        ([0, 0.5, 1], "the label 0.5"),
        ([0, np.nan, 1], "the label nan"),
        ([True, False, True], "the label True"),
        ([[0], [1], [1]], r"an array of shape \(3, 1\)"),
        ([[0], [1, 2]], "parts of unlike lengths"),
    ],
)
def test_what_is_not_labels_is_named(returned, named):
    with pytest.raises(InputError, match=f"returned {named} for 3 marks on image 'a'"):
        labels_given_by(lambda marks: returned, MARKS)


@pytest.mark.parametrize(
    "function",
    [
        lambda marks: [-3, 2**62, 2**62],
        lambda marks: np.array([-1.0, 7.0, 7.0]),
        lambda marks: pd.Series([4, 4, -1], index=marks.sort_values("x").index),
    ],
)
def test_any_whole_numbers_will_do_and_a_series_goes_by_its_index(function):
    assert labels_given_by(function, MARKS).x.tolist() == [0.5]


def test_a_function_gets_a_copy_of_the_marks_with_their_users_and_classes():
    def merge(marks):
        assert list(marks) == ["x", "y", "user", "class"]
        assert marks.fillna("?").to_numpy().tolist() == [[50, 0, "ann", "p"], [0, 0, "bo", "q"], [1, 0, "cy", "?"]]
        marks["x"] *= 2
        return [0, 1, 1]

    assert labels_given_by(merge, MARKS).x.tolist() == [50, 0.5]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["sklearn.cluster:OPTICS", "--axis", "radius=3"], "has no parameter radius. Its parameters are: min_samples"),
        (["sklearn.cluster:OPTIC"], "sklearn.cluster has no OPTIC"),
        (["mylab:merge"], "needs a value for size"),
        (["mylab:merge", "--axis", "size"], "--axis takes NAME=VALUES"),
        (["mylab:merge", "--axis", "size=1", "--axis", "size=2"], "given twice"),
        (["mylab:merge", "--axis", "size=9:1"], "--axis size has a backwards range"),
        (["mylab:Path"], "only imports Path"),
        (["mylab:np"], "neither an estimator"),
        (["mylab.py:merge"], "For the file mylab.py, that is mylab"),
        (["./mylab:merge"], "must be MODULE:NAME"),
        (["yourlab:merge"], "There is no module yourlab"),
    ],
)
def test_a_mistake_is_named_before_any_work(cli, own_sweep, out, options, problem):
    assert problem in cli(*own_sweep, *options, status=2).err
    assert (out.exists(), calls()) == (False, [])


def test_a_module_that_fails_to_import_shows_why(cli, own_sweep):
    write_mylab("import a_missing_library")
    message = cli(*own_sweep, "mylab:merge", status=2).err
    assert 'mylab.py", line 1' in message
    assert "No module named 'a_missing_library'" in message


def test_axes_that_would_be_mistaken_for_ours_and_shapes_that_it_cannot_take_are_refused(study):
    with pytest.raises(InputError, match="cannot be named delta"):
        crowdsweep.sweep(*study, algorithm=lambda marks, delta: None, axes={"delta": 1})
    with pytest.raises(InputError, match="min_share is an axis of crowdsweep's own"):
        crowdsweep.sweep(*study, algorithm=lambda marks, min_share: None, axes={"min_share": 0.5})
    with pytest.raises(InputError, match="metric='precomputed'"):
        crowdsweep.sweep(*simulated(2, shape="box"), algorithm=cluster.MeanShift)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        cluster.OPTICS(min_samples=4),
        cluster.HDBSCAN(min_cluster_size=4),
        cluster.KMeans(4),
        cluster.SpectralClustering(4),
        cluster.AgglomerativeClustering(4),
        make_pipeline(FunctionTransformer(np.negative), cluster.KMeans(4)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_image_with_too_few_marks_has_no_objects(estimator):
    images = [f"with {count}" for count in (1, 2, 3, 12) for _ in range(count)]
    marks = pd.DataFrame({"file_rad": images, "x": np.arange(18) % 2 * 100 + np.arange(18) / 9, "y": 0})
    assert set(labels_given_by(estimator, marks).file_rad) == {"with 12"}


def test_a_bad_parameter_is_not_taken_for_too_few_marks():
    with pytest.raises(IncompleteSweepError, match="The 'xi' parameter"):
        labels_given_by(cluster.OPTICS, MARKS, axes={"xi": 5})


@pytest.mark.parametrize(
    "algorithm",
    [
        cluster.KMeans(6, n_init=1, init="random", max_iter=1),
        lambda marks: np.random.randint(5, size=len(marks)),
        partial(lambda marks, most, seed=None: np.random.default_rng(seed).integers(most, size=len(marks)), most=5),
    ],
)
def test_what_is_random_is_seeded_and_the_caller_s_numbers_are_unspent(algorithm):
    study = simulated(3)
    np.random.seed(1)
    one, again, other = (crowdsweep.sweep(*study, algorithm=algorithm, seed=seed).all.pair_F[0] for seed in (0, 0, 1))
    assert one == again != other
    assert np.random.random() == np.random.RandomState(1).random()


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("3, 1:2, 1e2", (1, 2, 3, 100)),
        ("0.5:1.5:0.5,-2", (-2, 0.5, 1.0, 1.5)),
        ("true,FALSE", (True, False)),
        ("ward,True,None,l2,2", (2, "ward", True, "None", "l2")),
        ([np.float64(2), np.int64(1), None, np.inf, "a,b"], (1, 2.0, "None", "inf", "a,b")),
    ],
)
def test_an_axis_s_values_keep_their_types_through_a_folder(given, values):
    axis = OwnAxis("any")
    parsed = axis.parse(given)
    assert repr(parsed) == repr(values) == repr(axis.parse(json.loads(json.dumps(parsed))))


def test_none_reaches_the_estimator():
    axes = {"n_clusters": None, "distance_threshold": 10}
    assert sorted(labels_given_by(cluster.AgglomerativeClustering, MARKS, axes=axes).x) == [0.5, 50]
