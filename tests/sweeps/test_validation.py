import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crowdsweep
from crowdsweep.sweeps.bootstrap import bootstrap
from crowdsweep.sweeps.validation import held_out_interval
from crowdsweep_common.scoring.scores import AGAINST_MARKS
from tests.support.studies import SMALL_GRID, simulated, table, write_study


@pytest.mark.parametrize("objective", ["F1", "pooled_F1", "pair_F"])
def test_each_fold_is_scored_under_the_best_of_the_others(objective):
    volunteers, experts = simulated(images=13)
    validation = crowdsweep.sweep(volunteers, experts, objective=objective, **SMALL_GRID).validation

    def score(rows):
        pooled = 2 * rows.matches.sum() / (rows.clusters.sum() + rows.experts.sum())
        return pooled if objective == "pooled_F1" else rows[objective].mean()

    held_out = []
    for fold in validation["folds"]:
        inside = experts.file_rad.isin(fold["images"])
        others = crowdsweep.sweep(volunteers, experts[~inside], objective=objective, **SMALL_GRID)
        assert fold["chosen"] == others.results.iloc[0, 2:].to_dict()
        held_out.append(crowdsweep.evaluate(volunteers, experts[inside], **fold["chosen"]))
        assert fold["score"] == pytest.approx(score(held_out[-1]), abs=1e-12)
    assert sorted(map(len, held_out)) == [2, 2, 3, 3, 3]
    assert set(pd.concat(held_out).file_rad) == set(experts.file_rad)
    assert validation["held_out"] == pytest.approx(score(pd.concat(held_out)), abs=1e-12)


def test_on_small_noisy_studies_the_held_out_score_removes_the_optimism():
    best, held_out, on_new_images = [], [], []
    fresh = crowdsweep.sweep(*simulated(images=300, seed=999), **SMALL_GRID).all.F1
    for seed in range(40):
        result = crowdsweep.sweep(*simulated(images=5, seed=seed), **SMALL_GRID)
        best.append(result.all.F1.max())
        held_out.append(result.validation["held_out"])
        on_new_images.append(fresh[result.all.F1.idxmax()])
    assert np.mean(held_out) < np.mean(best) - 0.01
    assert abs(np.mean(held_out) - np.mean(on_new_images)) < abs(np.mean(best) - np.mean(on_new_images))


def test_the_seed_decides_the_folds(study):
    def folds(seed):
        return [fold["images"] for fold in crowdsweep.sweep(*study, seed=seed, **SMALL_GRID).validation["folds"]]

    assert folds(1) == folds(1) != folds(2)


@pytest.mark.parametrize(("folds", "made"), [(2, 2), (5, 3)])
def test_a_group_stays_in_one_fold(folds, made):
    volunteers, experts = simulated()
    experts["Site"] = experts.file_rad.str[-2:].astype(int) % 3
    validation = crowdsweep.sweep(volunteers, experts, group_by="site", folds=folds, **SMALL_GRID).validation
    sites = [{int(name[-2:]) % 3 for name in fold["images"]} for fold in validation["folds"]]
    assert (len(sites), sum(map(len, sites)), "note" in validation) == (made, 3, made < folds)


@pytest.mark.parametrize(("sites", "cause"), [(["p", "q", "p"], "two groups"), (["p", "p", None], "'b' has no value")])
def test_an_image_needs_exactly_one_group(sites, cause):
    with pytest.raises(crowdsweep.InputError, match=cause):
        crowdsweep.sweep(table(a=[0]), table(a=[0, 1], b=[0]).assign(site=sites), group_by="site")


def test_too_few_images_still_give_tables(cli, tmp_path, out):
    outcome = cli("sweep", *write_study(tmp_path, *simulated(images=3)), "--out", out)
    assert "Too few images (3) for 5 folds" in outcome.err
    assert "Too few images for bootstrap" in outcome.err
    assert json.loads((out / "validation.json").read_text())["held_out"] is None
    assert len(pd.read_csv(out / "all.csv")) == 847


def bootstrap_f1(f1):
    sums = {"f1": f1, "delta": 10 * f1} | dict.fromkeys(("images", "images_with_matches"), np.ones_like(f1))
    return bootstrap(np.arange(f1.shape[1]), sums, AGAINST_MARKS.usual_objective, AGAINST_MARKS.error, seed=0)


def test_the_interval_covers_the_true_mean_95_times_in_100():
    samples = np.random.default_rng(0).uniform(0, 1, (80, 500))
    intervals = bootstrap_f1(samples)
    assert 0.92 < np.mean((intervals.score[:, 0] < 0.5) & (intervals.score[:, 1] > 0.5)) < 0.975
    np.testing.assert_allclose(intervals.error, 10 * intervals.score)


def test_pairing_sees_a_small_steady_lead_but_not_a_noisy_one():
    random = np.random.default_rng(0)
    best = random.uniform(0.2, 0.8, 100)
    noisy = best - 0.005 + np.tile([-0.1, 0.1], 50)
    found = bootstrap_f1(np.column_stack([best, best, best - 0.005, noisy]))
    assert found.like_best.tolist() == [True, True, False, True]


def test_intervals_are_seeded_and_need_no_report(cli, small_sweep, out):
    assert "Held-out F1: 0." in cli(*small_sweep).out
    first = pd.read_csv(out / "intervals.csv")
    assert ((first.F1_low < first.F1) & (first.F1_high > first.F1) & (first.delta_low < first.delta)).all()
    assert first.iloc[:, :5].equals(pd.read_csv(out / "pareto.csv"))
    (out / "statistics.json").unlink()
    cli("report", out)
    assert first.equals(pd.read_csv(out / "intervals.csv"))


@pytest.mark.parametrize(
    ("axis", "advice"),
    [
        (["--epsilon", "2:4"], "Try --epsilon 2:8 "),
        (["--epsilon", "1,2,4"], "Try --epsilon 1,2,4,6,8,10,12 "),
        (["--epsilon", "30,70"], "Try --epsilon 15,30,70 "),
        (["--epsilon", "1,12,300"], None),
    ],
)
def test_a_best_value_on_the_edge_gets_a_wider_range(cli, small_sweep, axis, advice):
    messages = cli(*small_sweep, "--min-samples", 4, "--shape-weight", 1, *axis).err
    assert advice in messages if advice else "at its edge" not in messages


@pytest.mark.parametrize(("groups", "size"), [(6, 1), (40, 1), (3, 10), (12, 4)])
def test_the_held_out_interval_covers_a_skewed_score_of_few_images_or_groups(groups, size):
    random, units, covered = np.random.default_rng(0), np.arange(groups).repeat(size), []
    for _ in range(600):
        f1 = random.binomial(6, random.beta(6, 1, groups)[units]) / 6
        sums = {"f1": f1, "images": np.ones(len(f1))}
        low, high = held_out_interval(sums, units, AGAINST_MARKS.usual_objective, f1.mean())
        covered.append(low < 6 / 7 < high)
    assert 0.92 < np.mean(covered) < 0.995


def test_a_perfect_score_on_few_images_is_not_certain():
    images = {name: [(10 * number, 0)] for number, name in enumerate("abcdef")}
    validation = crowdsweep.sweep(table(**images), table(**images), min_samples=1, epsilon=1).validation
    assert validation["held_out_interval"] == pytest.approx([6 / (6 + stats.t.ppf(0.975, 5) ** 2), 1], abs=1e-3)


def test_copies_of_an_image_in_its_group_narrow_no_interval():
    def intervals(copies, **options):
        tables = (
            pd.concat(marks.assign(site=marks.file_rad, file_rad=marks.file_rad + copy) for copy in copies)
            for marks in simulated(images=8)
        )
        result = crowdsweep.sweep(*tables, min_samples=4, epsilon="8,12", shape_weight=1, **options)
        return np.array([result.validation["held_out_interval"], result.intervals.loc[0, ["F1_low", "F1_high"]]], float)

    once = intervals("a", group_by="site")
    assert intervals("abcd", group_by="site") == pytest.approx(once, abs=2e-5)
    assert (np.diff(intervals("abcd")) < 0.6 * np.diff(once)).all()


def test_one_group_gives_no_interval(caplog):
    volunteers, experts = simulated()
    result = crowdsweep.sweep(volunteers, experts.assign(site="p"), group_by="site", **SMALL_GRID)
    assert (result.intervals, result.validation["held_out_interval"]) == (None, None)
    assert "Too few groups for bootstrap intervals" in caplog.text
