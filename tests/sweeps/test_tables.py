import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.sweeps.frontier import pareto_frontier
from tests.support.processes import free_port
from tests.support.studies import (
    REFERENCE_STUDIES,
    SMALL_GRID,
    assert_matches_expected,
    flags,
    journal_lines,
    needs_shared,
    reference_files,
    table,
    tables_of,
    write_study,
)


@needs_shared
@pytest.mark.parametrize("name", REFERENCE_STUDIES)
def test_the_reference_studies(cli, out, name):
    cli("sweep", *reference_files(name), "--out", out, *flags(REFERENCE_STUDIES[name]))
    assert_matches_expected(out, name)


def test_the_form_of_the_tables(cli, tmp_path, out):
    files = write_study(tmp_path, table(a=[0, 0, 1, 500]), table(a=[0]))
    grid = ["--min-samples", "1,3,9", "--epsilon", "2.5,4", "--shape-weight", 1]
    summary = cli("sweep", *files, "--out", out, *grid).out
    header = "F1,delta,min_samples,epsilon,shape_weight"
    best = ["1.0,0.33333,3,2.5,1.0", "1.0,0.33333,3,4,1.0"]
    assert (out / "pareto.csv").read_text().splitlines() == [header, *best]
    assert (out / "results.csv").read_text().splitlines() == [
        header,
        *best,
        "0.66667,0.33333,1,2.5,1.0",
        "0.66667,0.33333,1,4,1.0",
    ]
    everything = (out / "all.csv").read_text().splitlines()
    assert everything[0] == header + ",precision,recall,pooled_F1,pair_F"
    assert everything[3] == "1.0,0.3333333333333333,3,2.5,1.0,1.0,1.0,1.0,1.0"
    assert everything[6] == "0.0,,9,4,1.0,0.0,0.0,0.0,0.5714285714285714"
    assert "Combinations: 6\nWith F1 > 0.5: 4\nF1 range: 0.667 to 1.000\ndelta range: 0.333 to" in summary


def test_an_f1_of_exactly_one_half_does_not_pass(cli, tmp_path, out):
    files = write_study(tmp_path, table(a=[0] * 9), table(a=[0], b=[0]))
    summary = cli("sweep", *files, "--out", out).out
    assert "No combination passes" in summary
    assert "Best F1: 0.500" in summary
    for name in ("results.csv", "pareto.csv"):
        assert (out / name).read_text() == "F1,delta,min_samples,epsilon,shape_weight\n"
    assert crowdsweep.collect(out).results.shape == (0, 5)
    assert (
        "lower --min-f1"
        in cli("apply", files[0], "--from", out, "--out", tmp_path / "c.csv", "--despite-doubts", status=2).err
    )


def test_the_frontier_is_what_no_row_beats_whatever_the_last_bits():
    random = np.random.default_rng(0)
    for _ in range(200):
        score, delta = random.integers(0, 5, (2, 12)) / 7
        delta[random.random(12) < 0.2] = np.nan
        beaten = [
            ((score >= s) & (delta <= d) & ((score > s) | (delta < d))).any() for s, d in zip(score, delta, strict=True)
        ]
        frontier = pareto_frontier(
            -score + random.uniform(-1e-15, 1e-15, 12), delta + random.uniform(-1e-15, 1e-15, 12)
        )
        assert sorted(frontier) == np.flatnonzero(~np.array(beaten) & ~np.isnan(delta)).tolist()


@pytest.mark.parametrize("options", [["--jobs", 1], ["--jobs", 5], ["--engine", "sklearn", "--jobs", 2]])
def test_threads_and_engines_write_the_same_bytes(cli, small_sweep, out, undisturbed, options):
    cli(*small_sweep, *options)
    assert tables_of(out) == undisturbed


def test_python_gives_the_folder_s_tables_from_dataframes(study, out, undisturbed):
    result = crowdsweep.sweep(*map(pd.read_csv, study), out=out, **SMALL_GRID)
    assert tables_of(out) == undisturbed
    assert result.all.to_csv(index=False).encode() == undisturbed["all.csv"]
    assert result.pareto.to_csv(index=False).encode() == undisturbed["pareto.csv"]
    assert result.results.F1.is_monotonic_decreasing
    with pytest.raises(TypeError, match="'epsilons'"):
        crowdsweep.sweep(*study, epsilons=3)


@pytest.mark.parametrize("objective", ["pooled_F1", "pair_F"])
def test_another_objective_needs_no_new_work(cli, small_sweep, out, objective):
    cli(*small_sweep)
    cli("collect", out, "--objective", objective, "--min-f1", 0.85)
    everything, results = pd.read_csv(out / "all.csv"), pd.read_csv(out / "results.csv")
    assert list(results)[:2] == list(pd.read_csv(out / "pareto.csv"))[:2] == [objective, "delta"]
    assert results[objective].tolist() == sorted(everything[objective][everything[objective] > 0.85].round(5))[::-1]
    assert journal_lines(out) == len(everything) > len(results) > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--epsilon", 0], "(--epsilon) must be above 0"),
        (["--shape-weight", 2], "(--shape-weight) must be above 0 and below 2"),
        (["--min-samples", "9:3"], "backwards"),
        (["--min-samples", 2.5], "whole number"),
        (["--epsilon", "1:1000:0.01"], "1,000,000"),
        (["--min-cluster-size", 3], "does not apply to dbscan"),
        (["--max-distance", "nan"], "--max-distance"),
        (["--min-f1", 50], "--min-f1"),
        (["--jobs", 0], "--jobs"),
        (["--folds", 1], "--folds"),
        (["--engine", "slow"], "fast, sklearn"),
        (["--objective", "delta"], "F1, pooled_F1, pair_F"),
        (["--group-by", "site"], "no column 'site'"),
        (["--encoding", "klingon"], "'klingon'"),
        (["--images", "nowhere"], "not a folder"),
        (["--detach"], "needs a broker"),
        (["--broker", "amqp://localhost"], "redis://"),
        (["--broker", "redis://127.0.0.1:{port}"], "Cannot reach the broker"),
    ],
)
def test_a_bad_option_gets_one_message_and_makes_no_folder(cli, study, out, options, cause):
    outcome = cli("sweep", *study, "--out", out, *(str(word).format(port=free_port()) for word in options), status=2)
    assert cause in outcome.err
    assert len(outcome.err.splitlines()) == 1
    assert not out.exists()


def test_missing_things_are_named(cli, study, out):
    assert "nowhere.csv: No such file" in cli("sweep", "nowhere.csv", study[1], "--out", out, status=2).err
    for command in ("collect", "status", "cancel", "report"):
        assert "not a sweep folder" in cli(command, out, status=2).err
    assert not out.exists()
    assert "would overwrite" in cli("sweep", *study, "--out", study[0], status=2).err
    assert "Cannot write" in cli("sweep", *study, "--out", study[0] / "run", status=2).err


def test_an_experts_mark_without_a_class_counts_for_the_class_that_it_matches():
    volunteers = table(a=[0, 0, 200, 200, 400, 400]).assign(**{"class": ["gull"] * 2 + ["tern"] * 4})
    experts = table(a=[0, 200, 400, 600]).assign(**{"class": ["gull", None, "tern", None]})
    classes = crowdsweep.sweep(volunteers, experts, min_samples=2, epsilon=1, shape_weight=1).classes
    assert classes[["class", "F1", "matches"]].to_numpy().tolist() == [["gull", 1, 1], ["tern", 1, 2]]
