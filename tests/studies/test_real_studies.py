"""The reference studies, against tables that were computed plainly with scikit-learn and SciPy."""

import json

import pandas as pd
import pytest

import crowdsweep
from tests.support.studies import (
    EXPECTED_TABLES,
    SHARED,
    assert_matches_expected,
    flags,
    needs_shared,
    reference_files,
)

pytestmark = [needs_shared, pytest.mark.slow]


@pytest.mark.parametrize(("name", "file"), EXPECTED_TABLES)
def test_the_plain_engine_on_the_last_row(name, file):
    """The whole tables would take it minutes."""
    options, row = EXPECTED_TABLES[name, file], pd.read_csv(SHARED / "data" / name / file).iloc[-1]
    setting = {axis: row[axis] for axis in options if axis in row}
    images = crowdsweep.evaluate(*reference_files(name), engine="sklearn", **options | setting)
    scores = ["F1", "delta", "pair_F"]
    assert images[scores].mean().tolist() == pytest.approx(row[scores].tolist(), abs=1e-12)


@pytest.mark.parametrize(("name", "file"), EXPECTED_TABLES)
def test_shapes_classes_and_several_experts(cli, out, name, file):
    cli("sweep", *reference_files(name), "--out", out, "--no-report", *flags(EXPECTED_TABLES[name, file]))
    assert_matches_expected(out, name, file)
    if (name, file) == ("spots_three_experts", "expected.csv"):
        agreement = json.loads((out / "validation.json").read_text())["expert_agreement"]
        assert agreement == pytest.approx(0.8289661044942822, abs=1e-12)


def test_from_the_experts_counts_alone_to_a_report_and_counts(cli, tmp_path, out):
    volunteers, experts = reference_files("spots_dense")
    theirs = pd.read_csv(experts).groupby("file_rad").x.count()
    theirs.rename("spots").to_csv(tmp_path / "theirs.csv")
    grid = ["--min-samples", "3,5,9", "--epsilon", "1:3", "--shape-weight", 1]
    cli("sweep", volunteers, tmp_path / "theirs.csv", "--count-column", "spots", "--out", out, *grid)
    cli("apply", volunteers, "--from", out, "--out", tmp_path / "c.csv", "--counts", tmp_path / "ours.csv")
    errors = pd.read_csv(tmp_path / "ours.csv", index_col="file_rad")["count"] - theirs
    best = pd.read_csv(out / "results.csv").iloc[0]
    assert ((errors**2).mean() ** 0.5, errors.mean()) == pytest.approx((best.count_rmse, best.count_bias), abs=1e-5)
    assert "count_rmse" in (out / "report.html").read_text()
