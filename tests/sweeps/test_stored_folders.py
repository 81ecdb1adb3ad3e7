"""Folders that releases have stored open whole, and resume. They are never edited."""

import json
import shutil

import pandas as pd
import pytest

import crowdsweep
from tests.support.studies import CHECKOUT, contents, journal_lines, tables_of

STORED = CHECKOUT / "tests" / "stored_folders"
INPUTS = STORED / "simulated_volunteers.csv", STORED / "simulated_experts.csv"
GRID = ["--min-samples", "3,5", "--epsilon", "8,12.5", "--shape-weight", "1,1.4"]


def assert_same_results(folder, stored):
    """A later release may add keys to validation.json."""
    for name in ("all.csv", "results.csv", "pareto.csv"):
        assert (folder / name).read_bytes() == (stored / name).read_bytes()
    now, then = (json.loads((each / "validation.json").read_text()) for each in (folder, stored))
    assert now.items() >= then.items()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize(("name", "done"), [("finished", 8), ("half_finished", 4)])
def test_folders_of_format_1_open_and_resume(cli, out, name, done):
    shutil.copytree(STORED / "format_1" / name, out)
    assert f"Done: {done}\n" in cli("status", out).out
    assert f"{done} of 8" in cli("collect", out, "--local").err
    assert_same_results(out, STORED / "format_1" / "finished")
    cli("report", out)
    assert len(crowdsweep.apply(INPUTS[0], from_sweep=out)) > 0
    before = contents(out)
    assert "crowdsweep collect" in cli("sweep", *INPUTS, "--out", out, *GRID, status=2).err
    assert contents(out) == before


_CONSENSUS = {
    "format_2": ["--shape", "box", "--class-column", "class", "--radius", 0.7, "--min-share", "0.1:0.4:0.1"],
    "format_2/points": ["--min-share", "0.2,0.4"],
}


def consensus_sweep(stored, out):
    inputs = (STORED if stored.endswith("points") else STORED / stored).glob("simulated_*.csv")
    options = "--algorithm", "consensus", "--no-report", *_CONSENSUS[stored]
    return "sweep", *sorted(inputs, reverse=True), "--out", out, *options


@pytest.mark.parametrize("stored", _CONSENSUS)
def test_finished_consensus_of_format_2_keeps_its_rows_and_says_that_they_are_outdated(cli, out, stored):
    shutil.copytree(STORED / stored / "finished", out)
    sweep = consensus_sweep(stored, out)
    said = cli("apply", sweep[1], "--from", out, "--despite-doubts", "--confidence", "--out", out.parent / "c.csv").err
    assert "tuned with another release's consensus" in said
    for command in (["collect", out], sweep):
        assert "rows are from another release's consensus" in cli(*command).err
        assert tables_of(out) == tables_of(STORED / stored / "finished")
    cli("report", out)
    assert "No objects are drawn" in (out / "report.html").read_text()
    assert "which outdates" in cli("collect", out, "--recompute").err
    assert not crowdsweep.load(out).is_outdated


@pytest.mark.parametrize("stored", _CONSENSUS)
@pytest.mark.parametrize("collected", [False, True])
def test_unfinished_consensus_of_format_2_resumes_with_today_s_rows_alone(cli, out, tmp_path, stored, collected):
    shutil.copytree(STORED / stored / "half_finished", out)
    command = ["collect", out, "--no-report"] if collected else consensus_sweep(stored, out)
    assert "which outdates" in cli(*command).err
    radii = ",".join(map(str, pd.read_csv(out / "all.csv").radius.unique()))
    cli(*consensus_sweep(stored, tmp_path / "fresh"), "--radius", radii)
    assert (out / "all.csv").read_bytes() == (tmp_path / "fresh" / "all.csv").read_bytes()


def test_an_outdated_fit_does_not_hide_other_viewers(cli, out):
    shutil.copytree(STORED / "format_2/points/half_finished", out)
    _, volunteers, *rest = consensus_sweep("format_2/points", out)
    (idle := out.parent / "idle.csv").write_text(volunteers.read_text() + "simulated_00000,,,999999\n")
    assert "other data" in cli("sweep", idle, *rest, status=2).err


def test_loading_format_1_changes_nothing():
    folder = STORED / "format_1" / "finished"
    before = contents(folder)
    assert crowdsweep.load(folder).all.equals(pd.read_csv(folder / "all.csv", engine="pyarrow"))
    assert contents(folder) == before


def test_format_1_keeps_its_experts_pooled_and_its_volunteer_called_na(cli, out):
    shutil.copytree(STORED / "format_1" / "pooled", out)
    journal = out / "journal.jsonl"
    journal.write_text(journal.read_text().splitlines(keepends=True)[0])
    for finished in (1, 2):
        assert f"{finished} of 2" in cli("collect", out).err
        assert_same_results(out, STORED / "format_1" / "pooled")
    assert pd.read_csv(out / "all.csv").F1.tolist() == [2 / 3] * 2


def test_outdated_hdbscan_rows_open_as_they_are_and_are_never_mixed_with_new_ones(cli, out, tmp_path):
    shutil.copytree(STORED / "format_1" / "hdbscan", out)
    assert "another release's hdbscan" in cli("collect", out).err
    assert_same_results(out, STORED / "format_1" / "hdbscan")
    cli("report", out)
    assert "outdates 2 finished" in cli("collect", out, "--recompute").err
    grid = ["--algorithm", "hdbscan", "--min-cluster-size", "4,6", "--min-samples", 3, "--shape-weight", 1]
    cli("sweep", *INPUTS, "--out", tmp_path / "fresh", "--no-report", *grid)
    assert journal_lines(out) == 2 + 2
    assert (out / "all.csv").read_bytes() == (tmp_path / "fresh" / "all.csv").read_bytes()


def test_a_lost_digit_in_format_1_is_noticed_too(cli, out):
    shutil.copytree(STORED / "format_1" / "finished", out)
    edit(out / "journal.jsonl", "[[5.0,4.6273", "[[5.0,46273")
    assert "7 of 8" in cli("collect", out).err
    assert_same_results(out, STORED / "format_1" / "finished")


def test_a_folder_opens_without_a_later_setting_or_sum(cli, small_sweep, out):
    cli(*small_sweep)
    everything, manifest = pd.read_csv(out / "all.csv"), json.loads((out / "sweep.json").read_text())
    (out / "all.csv").unlink()
    del manifest["settings"]["matching"], manifest["settings"]["shape"], manifest["auto"]
    manifest["sums"].remove("pair_f")
    (out / "sweep.json").write_text(json.dumps(manifest))
    assert "60 of 60" in cli(*small_sweep).err
    assert pd.read_csv(out / "all.csv").equals(everything.drop(columns="pair_F"))
    assert "older than the score pair_F" in cli("collect", out, "--objective", "pair_F", status=2).err


def test_a_folder_of_an_unknown_algorithm_is_refused(cli, out):
    shutil.copytree(STORED / "format_1" / "finished", out)
    edit(out / "sweep.json", '"dbscan"', '"linkage"')
    assert "cannot run" in cli("report", out, status=2).err


def test_a_later_format_is_refused(cli, small_sweep, out):
    shutil.copytree(STORED / "format_1" / "finished", out)
    (out / "sweep.json").write_text(json.dumps({"format_version": 3}))
    for command in (small_sweep, ["collect", out], ["status", out]):
        assert "format version 3, from a later release" in cli(*command, status=2).err


def test_rows_from_a_vote_of_marks_open_as_they_are_and_are_never_mixed_with_new_ones(cli, out):
    inputs = sorted((STORED / "format_2").glob("simulated_*.csv"), reverse=True)
    sweep = [
        "sweep",
        *inputs,
        "--out",
        out,
        "--no-report",
        "--shape",
        "box",
        "--class-column",
        "class",
        "--epsilon",
        0.5,
    ]
    shutil.copytree(STORED / "format_2" / "votes", out)
    cli(*sweep, "--min-samples", "2,3")
    assert tables_of(out) == tables_of(STORED / "format_2" / "votes")
    assert "outdates 2 finished" in cli(*sweep, "--min-samples", "2:4").err


RELEASE_1_2 = STORED / "release_1_2"
DERIVED = ("all.csv", "results.csv", "pareto.csv", "intervals.csv", "validation.json", "statistics.json")


def derived_files(folder):
    return {name: (folder / name).read_bytes() for name in DERIVED}


@pytest.mark.parametrize("lines", [22, 9])
def test_a_folder_of_release_1_2_resumes_under_the_defaults_of_its_day(cli, out, lines):
    """Today these tables would be read with classes and frames, and get another distance and grid."""
    shutil.copytree(RELEASE_1_2 / "doubted", out)
    journal = out / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:lines]))
    tables = RELEASE_1_2 / "simulated_volunteers.csv", RELEASE_1_2 / "simulated_experts.csv"
    for finished in (lines, 22):
        said = cli("sweep", *tables, "--out", out, "--no-report", "--min-samples", "2,3", "--shape-weight", 1).err
        assert f"{finished} of 22" in said
        assert "--max-distance 100 --epsilon 4:24:2" in said
        assert (out / "all.csv").read_bytes() == (RELEASE_1_2 / "doubted" / "all.csv").read_bytes()


def test_a_finished_folder_gives_what_it_stored_until_it_is_asked_to_recompute(cli, out, monkeypatch):
    shutil.copytree(RELEASE_1_2 / "doubted", out)
    stored = derived_files(out)
    monkeypatch.setattr("crowdsweep.sweeps.validation.t_quantile", lambda units: 9)
    cli("collect", out)
    cli("report", out)
    assert derived_files(out) == stored
    assert crowdsweep.load(out).validation == json.loads(stored["validation.json"])
    cli("collect", out, "--recompute")
    assert derived_files(out)["validation.json"] != stored["validation.json"]
    assert derived_files(out)["all.csv"] == stored["all.csv"]


def test_the_tables_and_the_doubts_need_none_of_the_work(cli, out, tmp_path):
    shutil.copytree(RELEASE_1_2 / "doubted", out)
    for name in ("study.npz", "statistics.json", "journal.jsonl"):
        (out / name).unlink()
    assert crowdsweep.load(out).pareto.equals(pd.read_csv(out / "pareto.csv"))
    apply = ["apply", RELEASE_1_2 / "simulated_volunteers.csv", "--from", out, "--out", tmp_path / "c.csv"]
    assert "The match distance, 100, dwarfs" in cli(*apply, status=2).err


def test_a_table_that_a_spreadsheet_has_sorted_never_gives_a_wrong_setting(cli, small_sweep, out):
    cli(*small_sweep)
    best = crowdsweep.load(out).best
    pd.read_csv(out / "results.csv").sort_values("delta").to_csv(out / "results.csv", index=False, sep=";")
    assert crowdsweep.load(out).best == best
    pd.read_csv(out / "all.csv").sort_values("delta").to_csv(out / "all.csv", index=False)
    with pytest.raises(crowdsweep.IncompleteSweepError, match="were changed"):
        crowdsweep.load(out)
    cli("collect", out)
    assert crowdsweep.load(out).results.iloc[0, 2:].to_dict() == best


def test_axes_in_any_unit_are_read_back(out):
    result = crowdsweep.sweep(*INPUTS, out=out, report=False, min_samples=3, epsilon=[1e-9, 1.5e-5, 8, 12.5, 2e16])
    assert crowdsweep.load(out).best == result.best
    assert sorted(set(crowdsweep.load(out).all.epsilon)) == [1e-9, 1.5e-5, 8, 12.5, 2e16]


def test_a_folder_of_release_2_0_opens_and_resumes(cli, out):
    stored = STORED / "release_2_0"
    shutil.copytree(stored, out)
    result = crowdsweep.load(out)
    assert [finding.text for finding in result.findings] == [each["text"] for each in result.validation["findings"]]
    assert result.manifest.chosen["class_column"] == "class"
    (out / "journal.jsonl").unlink()
    cli("collect", out)
    assert (out / "all.csv").read_bytes() == (stored / "all.csv").read_bytes()
