"""What a sweep says besides its scores: an offset, ties, and numbers in any unit."""

import pandas as pd
import pytest

import crowdsweep
from tests.support.studies import SMALL_GRID, flags, simulated, write_study

GRID = {"min_samples": "4,5", "epsilon": "10,14", "shape_weight": 1.4, "max_distance": 30}


def suggested_shift(result):
    lines = [line for line in (finding.text for finding in result.findings) if "--shift=" in line]
    return [float(number) for number in lines[0].split("--shift=")[1].split(",")] if lines else None


def test_a_steady_offset_is_mended_by_the_suggested_shift(cli, tmp_path, out):
    volunteers, experts = simulated()
    assert suggested_shift(crowdsweep.sweep(volunteers, experts, **GRID)) is None
    moved = volunteers.assign(x=volunteers.x + 6, y=volunteers.y - 4)
    before = crowdsweep.sweep(moved, experts, **GRID)
    dx, dy = suggested_shift(before)
    assert (dx, dy) == pytest.approx((-6, 4), abs=0.7)
    assert suggested_shift(crowdsweep.sweep(moved, experts, shift=(3, 1), **GRID)) == pytest.approx([dx, dy], abs=0.2)

    files = write_study(tmp_path, moved, experts)
    assert "--shift" not in cli("sweep", *files, "--out", out, "--no-report", f"--shift={dx},{dy}", *flags(GRID)).err
    after = crowdsweep.load(out)
    assert after.results.F1[0] >= before.results.F1[0]
    assert after.results.delta[0] < before.results.delta[0] / 2
    mended, unmended = crowdsweep.apply(moved, from_sweep=out), crowdsweep.apply(moved, **crowdsweep.load(out).best)
    assert (mended.x - unmended.x).tolist() == pytest.approx([dx] * len(mended))


def test_many_ties_are_named_and_get_no_wider_grid(cli, small_sweep):
    messages = cli(*small_sweep, "--min-samples", 4, "--shape-weight", 1, "--epsilon", "12:12.000005:0.000001").err
    assert "6 of the 6 combinations tie for the best F1" in messages
    assert "Try" not in messages


def test_one_combination_is_singular(cli, small_sweep):
    command = [*small_sweep, "--min-samples", 4, "--shape-weight", 1, "--epsilon", 12]
    cli(*command)
    assert "1 of 1 combination is already finished" in cli(*command).err


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**-36])
def test_a_small_unit_changes_no_order_and_loses_no_digits(cli, tmp_path, unit):
    tables, epsilons = simulated(), [8, 10, 12, 14]
    plain = crowdsweep.sweep(*tables, **SMALL_GRID | {"epsilon": epsilons})
    files = write_study(tmp_path, *(marks.assign(x=marks.x * unit, y=marks.y * unit) for marks in tables))
    grid = SMALL_GRID | {"epsilon": [each * unit for each in epsilons], "max_distance": 100 * unit}
    small = crowdsweep.sweep(*files, **grid)
    for name in "results", "pareto", "intervals":
        rows = getattr(small, name)
        rows = rows.assign(**rows.filter(regex="delta|epsilon") / unit)
        pd.testing.assert_frame_equal(rows, getattr(plain, name), rtol=6e-4, check_dtype=False)
    assert (small.validation["chance"], small.validation["doubts"]) == (plain.validation["chance"], [])

    shown = float(str(small).split("delta range: ")[1].split()[0])
    assert shown / unit == pytest.approx(plain.results.delta.min(), rel=5e-3)
    means = cli("evaluate", *files, *flags(small.best), "--max-distance", 100 * unit).err
    assert float(means.split("delta ")[1].split(",")[0]) / unit == pytest.approx(plain.results.delta[0], rel=5e-3)
