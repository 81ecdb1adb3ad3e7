"""Several experts, counts, and the two matchings."""

import json

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from tests.support.studies import SMALL_GRID, both_engines, flags, simulated, table, write_study

ALONE = {"min_samples": 1, "epsilon": 0.5, "shape_weight": 1}


@both_engines
def test_two_agreeing_experts_leave_a_perfect_crowd_perfect(engine):
    volunteers, experts = table(a=[(10, 10)] * 3), table(a=[(10, 10, "e1"), (10, 10, "e2")])
    result = crowdsweep.sweep(volunteers, experts, engine=engine, **ALONE)
    assert (result.all.F1[0], result.validation["expert_agreement"]) == (1, 1)
    pooled = crowdsweep.sweep(volunteers, experts, engine=engine, pool_experts=True, **ALONE)
    assert (pooled.all.F1[0], "expert_agreement" in pooled.validation) == (2 / 3, False)


@both_engines
def test_an_image_s_scores_are_means_over_its_experts_each_where_it_is_defined(engine):
    experts = table(a=[(3, 4, "p"), (500, 0, "p"), (0, 1, "q"), (None, None, "blind")], b=[(0, 0, "p")])
    rows = crowdsweep.evaluate(table(a=[0], b=[0]), experts, engine=engine, **ALONE)
    assert rows.F1.tolist() == [(2 / 3 + 1 + 0) / 3, 1]
    assert rows.delta.tolist() == [(5 + 1) / 2, 0]
    assert rows[["clusters", "experts", "matches"]].to_numpy().tolist() == [[1, 1, 2 / 3], [1, 1, 1]]
    agreement = crowdsweep.sweep(table(a=[0]), experts, engine=engine, **ALONE).validation["expert_agreement"]
    assert agreement == (2 / 3 + 0 + 0) / 3


@both_engines
def test_optimal_matching_makes_the_most_matches_and_then_the_shortest(engine):
    def score(volunteers, experts):
        rows = crowdsweep.evaluate(
            table(a=volunteers), table(a=experts), matching="optimal", engine=engine, max_distance=100, **ALONE
        )
        return rows.matches[0], rows.delta[0]

    assert score([60, 170], [0, 100]) == (2, 65)
    assert score([10, 21], [0, 12]) == (2, 9.5)


def test_matches_false_objects_and_misses_are_listed(cli, tmp_path):
    experts = table(**{"=a": [(3, 4, "p"), (900, 0, "p"), (500, 2, "q")], "b": [(0, 0, "p")]})
    files = write_study(tmp_path, table(**{"=a": [0, 500]}), experts)
    cli("evaluate", *files, *flags(ALONE), "--matches", tmp_path / "matches.csv")
    assert (tmp_path / "matches.csv").read_text().splitlines() == [
        "file_rad,expert,outcome,cluster,x,y,expert_x,expert_y,distance",
        "'=a,p,match,0,0.0,0.0,3.0,4.0,5.0",
        "'=a,p,false,1,500.0,0.0,,,",
        "'=a,p,missed,,,,900.0,0.0,",
        "'=a,q,false,0,0.0,0.0,,,",
        "'=a,q,match,1,500.0,0.0,500.0,2.0,2.0",
        "b,p,missed,,,,0.0,0.0,",
    ]
    assert "overwrite" in cli("evaluate", *files, *flags(ALONE), "--matches", files[1], status=2).err


@both_engines
def test_the_scores_of_counts(engine):
    counts = pd.DataFrame({"file_rad": ["a", "b", "unmarked"], "n": [1, 1, 3]})
    volunteers = table(a=[0, 10, 20], b=[0])
    row = crowdsweep.sweep(volunteers, counts, count_column="n", engine=engine, **ALONE).all.iloc[0]
    assert row.to_dict() == {"count_rmse": (13 / 3) ** 0.5, "count_bias": -1 / 3, **ALONE, "count_mae": 5 / 3}
    assert list(row.index) == ["count_rmse", "count_bias", *ALONE, "count_mae"]
    rows = crowdsweep.evaluate(volunteers, counts, count_column="n", engine=engine, **ALONE)
    assert rows[["clusters", "count", "error"]].to_numpy().tolist() == [[3, 1, 2], [1, 1, 0], [0, 3, -3]]


def test_from_counts_alone_to_a_table_of_counts(cli, tmp_path, out):
    volunteers, experts = simulated()
    counts = experts.groupby("file_rad").size().rename("n").reset_index()
    files = write_study(tmp_path, volunteers, counts)
    summary = cli("sweep", *files, "--out", out, "--count-column", "n", "--no-report", *flags(SMALL_GRID)).out
    everything, results, pareto = (pd.read_csv(out / f"{name}.csv") for name in ("all", "results", "pareto"))
    assert list(results) == ["count_rmse", "count_bias", *SMALL_GRID]
    assert results.count_rmse.tolist() == sorted(everything.count_rmse.round(5))
    assert pareto.count_bias.abs().is_monotonic_decreasing
    assert pareto.count_bias.abs().min() == results.count_bias.abs().min()
    assert f"Held-out count_rmse: {json.loads((out / 'validation.json').read_text())['held_out']:.3f}" in summary

    cli("apply", files[0], "--from", out, "--out", tmp_path / "c.csv", "--counts", tmp_path / "counts.csv")
    errors = pd.read_csv(tmp_path / "counts.csv")["count"] - counts.n
    assert np.sqrt((errors**2).mean()) == pytest.approx(everything.count_rmse.min())
    assert "--min-f1" in cli("collect", out, "--min-f1", 0.2, status=2).err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--count-column", "n", "--objective", "pair_F"], "--objective pair_F cannot be worked out"),
        (["--objective", "count_rmse"], "Without --count-column"),
        (["--count-column", "n", "--matching", "optimal"], "--matching concerns matches"),
        (["--count-column", "n", "--max-distance", 3], "--max-distance concerns matches"),
        (["--shape", "box", "--max-distance", 3], "give --min-iou"),
        (["--min-iou", 0.3], "--min-iou needs --shape"),
        (["--shape", "circle", "--min-iou", 0], "--min-iou"),
        (["--shape", "box", "--shape-weight", 1], "--shape-weight does not apply to dbscan on boxes"),
        (["--shape", "box", "--epsilon", 1], "below 1"),
        (["--classes", "separate"], "has no column 'class'"),
        (["--min-share", 1.5], "from 0 to 1"),
    ],
)
def test_a_senseless_pairing_is_refused_by_name(cli, tmp_path, out, options, cause):
    study = write_study(tmp_path, *simulated(2, shape=options[1] if options[0] == "--shape" else "point"))
    assert cause in cli("sweep", *study, "--out", out, *options, status=2).err
    assert not out.exists()
