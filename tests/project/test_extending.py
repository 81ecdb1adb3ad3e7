"""The architecture page's examples, added to a copy of the source as the page says."""

import re
import shutil
import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep_common.clustering.algorithm import Algorithm, on_distances
from crowdsweep_common.clustering.dbscan import DBSCAN, dbscan_labels
from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.grid import Axis
from crowdsweep_common.study.study import Fitted
from tests.support.studies import CHECKOUT, both_engines


def extend(path, example, registry, name):
    """Put the example before the registry, and its name last in the registry's tuple."""
    before, after = path.read_text().split(f"\n{registry} = ")
    after = re.sub(r"(?<=\w)\)}|,\n    \),\n\)", lambda end: f", {name}{end[0]}", after, count=1)
    path.write_text(f"{before}\n{example}\n{registry} = {after}")


def test_an_algorithm_a_filter_and_a_score_take_one_module_each(lab, study, out, tmp_path):
    algorithm, a_filter, score = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/reference/architecture.md").read_text(), re.S
    )[:3]
    common = shutil.copytree(CHECKOUT / "common" / "crowdsweep_common", tmp_path / "source" / "crowdsweep_common")
    (common / "clustering" / "linkage.py").write_text(algorithm)
    extend(common / "clustering" / "registry.py", "from .linkage import LINKAGE", "ALGORITHMS", "LINKAGE")
    extend(common / "scoring" / "filters.py", a_filter, "FILTERS", "MIN_MARKS")
    extend(common / "scoring" / "scores.py", score, "AGAINST_MARKS", "CLUSTERED")

    def run(*arguments):
        lab.start(sys.executable, "-m", "crowdsweep", *arguments, env={"PYTHONPATH": str(common.parent)}).ends_with(0)

    run("sweep", *study, "--out", out, "--algorithm", "linkage", "--gap", "8,12", "--min-marks", "1,4", "--jobs", 1)
    run("apply", study[0], "--from", out, "--out", tmp_path / "c.csv")
    rows, marks = pd.read_csv(out / "all.csv"), pd.read_csv(study[0])
    assert list(rows)[2:4] == ["gap", "min_marks"]
    assert rows.clustered[rows.min_marks == 1].tolist() == [len(marks) / 12] * 2
    assert pd.read_csv(tmp_path / "c.csv").marks.sum() == pytest.approx(12 * rows.clustered[rows.F1.idxmax()])
    assert "clustered with single linkage" in (out / "report.html").read_text()


@dataclass(frozen=True, eq=False)
class Middle(Fitted):
    stored_as = "halves_1"
    x: float


def test_another_algorithm_that_learns_is_stored_reported_and_applied(study, out, monkeypatch):
    def prepare(marks, ranges, middle):
        return lambda setting: (marks.geometry[:, 0] > middle.x + setting["lean"]).astype(int)

    def fit(marks, compiled, given, jobs):
        return Middle(marks.geometry[:, 0].mean())

    axes = DBSCAN.axes._replace(lengths=(Axis("lean", "How far right of the middle", "1,2"),))
    monkeypatch.setitem(ALGORITHMS, "halves", Algorithm("halves", "halves", "a cut in two", axes, prepare, fit=fit))
    crowdsweep.sweep(*study, algorithm="halves", out=out, jobs=1, min_f1=-1, report=False)
    assert crowdsweep.load(out).reopen().study.fitted.x == pytest.approx(pd.read_csv(study[0]).x.mean())
    assert "a cut in two" in crowdsweep.write_report(out).read_text()
    assert set(crowdsweep.apply(study[0], from_sweep=out, despite_doubts=True).cluster) == {0, 1}
    assert "hit_rate" in crowdsweep.apply(study[0], from_sweep=out, despite_doubts=True, returns="skills")


@both_engines
@pytest.mark.parametrize(("step", "first"), [(1, 1), (1000, 7)])
def test_labels_from_1_or_with_gaps_are_as_labels_from_0(study, monkeypatch, engine, step, first):
    def renumbered(distances, **setting):
        labels = dbscan_labels(distances, **setting)
        return np.where(labels < 0, labels, first + step * labels)

    odd = replace(DBSCAN, name="odd", prepare=on_distances(renumbered), prepare_compiled=None)
    monkeypatch.setitem(ALGORITHMS, "odd", odd)
    setting = {"min_samples": 3, "epsilon": 9, "min_volunteers": 4, "engine": engine}
    assert crowdsweep.evaluate(*study, algorithm="odd", **setting).equals(crowdsweep.evaluate(*study, **setting))
    assert crowdsweep.apply(study[0], algorithm="odd", **setting).equals(crowdsweep.apply(study[0], **setting))
