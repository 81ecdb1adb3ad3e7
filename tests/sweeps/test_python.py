"""The API as a notebook uses it."""

import inspect
import math
import re

import pandas as pd
import pytest

import crowdsweep
from crowdsweep.cli.main import COMMANDS
from crowdsweep_common.evaluator import ObjectFinder
from tests.support.studies import SMALL_GRID, contents, simulated, table


def test_load_gives_the_same_result_and_neither_writes_nor_clusters(study, out, monkeypatch):
    result = crowdsweep.sweep(*study, out=out, report=False, **SMALL_GRID)
    before = contents(out)
    monkeypatch.setattr(ObjectFinder, "__call__", lambda *_: pytest.fail("it clustered again"))
    loaded = crowdsweep.load(out)
    assert contents(out) == before
    assert loaded.best == result.best == result.results.iloc[0, 2:].to_dict()
    assert loaded.intervals.to_csv(index=False).encode() == before["intervals.csv"]
    assert str(loaded) == str(result) == str(crowdsweep.collect(out))


def test_a_result_shows_itself(study):
    result = crowdsweep.sweep(*study, **SMALL_GRID)
    best = f"Best F1: {result.all.F1.max():.3f}"
    assert best in repr(result)
    assert best in result._repr_html_()
    assert "<th>F1_low</th>" in result._repr_html_()
    dots = result.plot().data[0]
    assert sorted(dots.y) == pytest.approx(sorted(result.all.F1), abs=1e-5)


def test_a_result_that_was_not_kept_still_gives_a_catalogue_and_a_report(study, tmp_path):
    result = crowdsweep.sweep(*study, **SMALL_GRID)
    catalogue = crowdsweep.apply(study[0], from_sweep=result, out=tmp_path / "c.csv")
    assert catalogue.equals(crowdsweep.apply(study[0], **result.best))
    labelled = crowdsweep.apply(study[0], from_sweep=result, returns="labels")
    assert labelled[labelled.cluster >= 0].groupby(["file_rad", "cluster"]).size().tolist() == catalogue.marks.tolist()
    assert f"{result.validation['held_out']:.3f}" in crowdsweep.write_report(result, tmp_path / "page.html").read_text()
    with pytest.raises(crowdsweep.InputError, match="no folder"):
        crowdsweep.write_report(result)


def test_apply_reads_the_table_as_its_sweep_did_unless_told_otherwise(out):
    volunteers, experts = simulated()
    both = volunteers.assign(x_mm=volunteers.x, x=range(0, 100 * len(volunteers), 100))
    result = crowdsweep.sweep(both, experts, out=out, x_column="x_mm", report=False, **SMALL_GRID)
    assert crowdsweep.apply(both, from_sweep=out).equals(crowdsweep.apply(volunteers, **result.best))
    assert crowdsweep.apply(both, from_sweep=out, x_column="x").empty


@pytest.mark.parametrize("target", ["results.csv", "all.csv", "experts"])
def test_apply_does_not_write_over_a_sweep_or_its_tables(cli, study, small_sweep, out, target):
    cli(*small_sweep)
    path = study[1] if target == "experts" else out / target
    before = path.read_bytes()
    assert "would overwrite" in cli("apply", study[0], "--from", out, "--out", path, status=2).err
    assert path.read_bytes() == before


def test_evaluate_image_takes_the_frame_s_own_id_and_names_an_unknown_one():
    volunteers, experts = table(a=[(3, 4)] * 3).assign(file_rad=7.0), table(a=[0], b=[0]).assign(file_rad=[7.0, 8.0])
    assert crowdsweep.evaluate_image(volunteers.file_rad[0], volunteers, experts, 3, 4, 1) == (1, 5)
    f1, delta = crowdsweep.evaluate_image(8, volunteers, experts, 3, 4, 1)
    assert (f1, math.isnan(delta)) == (0, True)
    with pytest.raises(crowdsweep.InputError, match="image 9"):
        crowdsweep.evaluate_image(9, volunteers, experts, 3, 4, 1)


@pytest.mark.parametrize("verb", ["sweep", "evaluate", "apply"])
def test_every_option_of_a_command_is_a_typed_parameter_of_its_verb(verb):
    parameters = inspect.signature(getattr(crowdsweep, verb)).parameters
    options = set(COMMANDS[verb].options)
    assert options <= parameters.keys()
    assert all(parameter.annotation is not parameter.empty for parameter in parameters.values())


@pytest.mark.parametrize("name", [name for name in crowdsweep.__all__ if inspect.isfunction(getattr(crowdsweep, name))])
def test_a_public_function_explains_each_parameter_and_has_an_example(name):
    function = getattr(crowdsweep, name)
    explained = re.search(r"Parameters\n-+\n(.*)\nReturns\n-+\n.*\nExamples\n-+\n>>> ", inspect.getdoc(function), re.S)
    assert explained
    assert set(inspect.signature(function).parameters) <= set(re.findall(r"\w+", explained[1]))


def test_a_filtered_row_is_not_the_plain_row(cli, small_sweep, out):
    cli(*small_sweep, "--min-share", 0.6)
    assert "already finished" not in cli(*small_sweep).err
    assert pd.read_csv(out / "all.csv").shape == (60, 9)


def test_a_report_of_none_is_no_report(study, out):
    crowdsweep.sweep(*study, out=out, report=None, min_samples=4, epsilon=12, shape_weight=1)
    assert not (out / "report.html").exists()
