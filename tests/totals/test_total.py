import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.store.review_folder import ReviewFolder, ReviewRecord, SignOff
from crowdsweep.totals.estimator import predict_unchecked
from crowdsweep.totals.table import more_to_halve
from tests.support.studies import SHARED, needs_shared, simulated, table, write_study
from tests.support.totals import BEYOND_IT, coverage, simulated_populations

GIVEN = {"algorithm": "given"}
SETTING = {"min_samples": 4, "epsilon": 12, "shape_weight": 1.4}


def with_counts(counts, step=10, **columns):
    """Image i has counts[i] marks in a row."""
    marks = table(**{f"{image:03}": list(range(0, step * count, step)) for image, count in enumerate(counts)})
    return marks.assign(**{name: np.array(values)[marks.file_rad.astype(int)] for name, values in columns.items()})


def on(marks, images):
    return marks[marks.file_rad.isin(np.unique(marks.file_rad)[images])]


def at_random(marks, images, seed=0):
    return on(marks, np.random.default_rng(seed).choice(marks.file_rad.nunique(), images, replace=False))


@pytest.fixture(scope="module")
def sites():
    """Simulated, with two classes. At the site "far" the volunteers saw only the left of each image."""
    volunteers, experts = simulated(images=90, classes=2, volunteers=30)
    volunteers["site"] = np.array(["east", "far", "west"])[volunteers.file_rad.str[-2:].astype(int) % 3]
    return volunteers[(volunteers.site != "far") | (volunteers.x < volunteers.x.quantile(0.6))], experts


def test_a_crowd_that_finds_half_is_doubled():
    counts = np.arange(100) % 7
    experts = at_random(with_counts(2 * counts, step=7), 30)
    totals = crowdsweep.total(with_counts(counts), experts, **GIVEN)
    assert list(totals) == ["group", "images", "checked", "crowd", "total", "low", "high"]
    assert totals.to_numpy()[0, :5].tolist() == ["all", 100, 30, 295, 590]
    assert 560 < totals.low[0] < 590 < totals.high[0] < 620
    assert totals.attrs["warnings"] == []


def test_totals_by_site_and_class_hold_the_truth_and_add_up(cli, sites, tmp_path):
    volunteers, experts = sites
    files, out = write_study(tmp_path, volunteers, at_random(experts, 30)), tmp_path / "totals.csv"
    setting = "--min-samples", 4, "--epsilon", 12, "--shape-weight", 1.4, "--class-column", "class"
    said = cli("total", *files, *setting, "--by", "site", "--out", out)
    totals = pd.read_csv(out)
    assert list(totals)[:3] == ["group", "class", "images"]
    assert totals.iloc[-1, :4].tolist() == ["all", "all", 90, 30]
    site = experts.file_rad.map(volunteers.groupby("file_rad").site.first())
    truth = pd.crosstab(site, experts["class"], margins=True).to_numpy().ravel()
    assert ((totals.low <= truth) & (truth <= totals.high)).all()
    cells = totals.total.to_numpy().reshape(4, 3)
    assert cells[:-1].sum(axis=0) == pytest.approx(cells[-1], abs=0.2)
    assert cells[:, :-1].sum(axis=1) == pytest.approx(cells[:, -1], abs=0.2)
    far = totals.iloc[5]
    assert far.group == "far"
    assert far.total > 1.3 * far.crowd
    whole = totals.iloc[-1]
    assert f"about {whole.total:.0f} objects (95% interval {whole.low:.0f} to {whole.high:.0f})" in said.out
    assert "Checking about 30 more images" in said.out
    assert "Methods: With crowdsweep" in said.out
    assert "Warning" not in said.err


def test_a_total_is_exact_where_all_is_checked_and_never_below_what_was_counted():
    volunteers = with_counts([9, 9, 9, 9], site=["all", "all", "b", "b"])
    experts = pd.DataFrame({"file_rad": ["000", "001", "002", "003"], "n": [0, 3, 0, 50]})
    exact = crowdsweep.total(volunteers, experts, count_column="n", by="site", **GIVEN)
    assert exact.group.tolist() == ["all_", "b", "all"]
    assert exact[["total", "low", "high"]].to_numpy().T.tolist() == [[3, 50, 53]] * 3
    assert "exactly 53 objects" in exact.attrs["answer"][0]
    some = crowdsweep.total(volunteers, experts[:3], count_column="n", by="site", **GIVEN)
    assert some.low.tolist() == [3, 0, 3]
    assert some.high[0] == 3 < some.high[2]


def test_several_experts_give_their_mean_and_unseen_images_are_left_out(caplog):
    experts = table(a=[(0, 0, "p"), (9, 0, "p"), (1, 0, "q")], b=[(None, None, "p"), (3, 0, "q")], z=[(1, 1, "p")])
    totals = crowdsweep.total(table(a=[5], b=[]), experts, **GIVEN)
    assert totals.to_numpy().tolist() == [["all", 2, 2, 1, 2, 2, 2]]
    assert "no volunteer saw are left out: 1 ('z')" in caplog.text


def test_several_experts_counts_give_their_mean():
    counts = pd.DataFrame({"file_rad": [*"aab"], "user": [*"pqp"], "n": [2, 5, 1]})
    totals = crowdsweep.total(table(a=[5], b=[]), counts, count_column="n", **GIVEN)
    assert totals.to_numpy().tolist() == [["all", 2, 2, 1, 4.5, 4.5, 4.5]]
    assert "whose counts we averaged" in totals.attrs["methods"]
    for users in [*"ppp"], ["p", None, "p"]:
        with pytest.raises(crowdsweep.InputError, match="'a' has two counts, 2 and 5"):
            crowdsweep.total(table(a=[5], b=[]), counts.assign(user=users), count_column="n", **GIVEN)


COUNTS = np.random.default_rng(0).poisson(1.2, 200)
VOLUNTEERS, EXPERTS = (
    with_counts(COUNTS, site=np.arange(200) % 2).assign(user="v"),
    with_counts(COUNTS).eval("y = y + 1"),
)
SAMPLE = at_random(EXPERTS, 40)


@pytest.mark.parametrize(
    ("volunteers", "experts", "warning"),
    [
        (VOLUNTEERS, at_random(EXPERTS, 19), "Too few images are checked"),
        (VOLUNTEERS, SAMPLE.dropna(), "has no empty image"),
        (VOLUNTEERS.dropna(), SAMPLE.dropna(), "has no empty image"),
        (VOLUNTEERS, on(EXPERTS, slice(40)), "40 of the 40 are in the first quarter by name"),
        (VOLUNTEERS, on(EXPERTS, (COUNTS > 2) | (np.arange(200) % 25 == 0)), "have more than 2 objects"),
        (VOLUNTEERS, on(EXPERTS, [1, *range(0, 200, 4)]), "50 of the 51 are in the group '0'"),
        (pd.concat([VOLUNTEERS, table(z=[]).assign(site=7)]), SAMPLE, "No image is checked in 1 group: '7'"),
        (pd.concat([VOLUNTEERS, table(z=range(99)).assign(site=0, user="v")]), SAMPLE, "more crowded than any"),
        (VOLUNTEERS, SAMPLE.assign(user="v"), "own marks: both tables name 'v'"),
        (pd.concat([VOLUNTEERS, SAMPLE.assign(user="w")]), SAMPLE, "own marks: on most checked images it has"),
    ],
)
def test_it_says_when_it_cannot_be_trusted(volunteers, experts, warning, caplog):
    given = crowdsweep.total(volunteers, experts, by="site", **GIVEN).attrs["warnings"][0]
    assert warning in given
    assert given in caplog.text


@pytest.mark.parametrize("blind", [False, True])
def test_of_a_review_only_the_verdicts_change_the_crowd_and_led_sign_offs_are_named(tmp_path, blind):
    review = ReviewFolder(tmp_path)
    review.write_record(ReviewRecord("point", None, None, 0, {"a": [SignOff(blind, "me", "")]}))
    table(a=[0, 10, 20]).to_csv(review.experts, index=False)
    table(b=[0]).assign(verdict="no").to_csv(review.corrections, index=False)
    volunteers = table(a=[0], b=[0, 10])
    assert crowdsweep.total(volunteers, tmp_path, **GIVEN).crowd[0] == 3
    for experts, corrections in (review.experts, review.corrections), (pd.read_csv(review.experts), tmp_path):
        totals = crowdsweep.total(volunteers, experts, corrections=corrections, **GIVEN)
        assert (totals.crowd[0], totals.low[0]) == (2, 3)
        assert ("began from the crowd's objects" in totals.attrs["warnings"][0]) != blind


@pytest.mark.parametrize(("step", "passed_over"), [(1, []), (2, ["The review passed over 29 images"])])
def test_a_review_that_strays_from_its_random_order_is_no_fair_sample(tmp_path, step, passed_over):
    review, record = ReviewFolder(tmp_path), ReviewRecord("point", None, None, 7)
    review.write_record(record)
    on(EXPERTS, review.read_draw(record).order(np.unique(EXPERTS.file_rad))[::step][:30]).to_csv(
        review.experts, index=False
    )
    warnings = crowdsweep.total(VOLUNTEERS, tmp_path, **GIVEN).attrs["warnings"]
    assert [warning.partition(" of its")[0] for warning in warnings] == passed_over


def test_a_reviews_table_is_read_as_it_was_written_whatever_the_volunteers_is(tmp_path):
    review = ReviewFolder(tmp_path)
    review.write_record(ReviewRecord("point", None, None, 0))
    table(é=[1.125, 7.5]).to_csv(review.experts, index=False)
    table(é=[1.125]).to_csv(volunteers := tmp_path / "v.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    reading = {"decimal": ",", "encoding": "cp1252", **GIVEN}
    assert crowdsweep.total(volunteers, tmp_path, **reading).total[0] == 2
    assert crowdsweep.evaluate(volunteers, review.experts, max_distance=0.1, **reading).matches[0] == 1


def test_the_expert_table_may_be_of_another_kind_than_the_sweeps(tmp_path):
    volunteers, counts = table(a=[0], b=[0]), pd.DataFrame({"file_rad": ["a", "b"], "n": [3, 4]})
    marks = table(a=[(0, 0, "p"), (1, 0, "q")], b=[(0, 0, "p")])
    marks.to_csv(halves := tmp_path / "halves.csv", index=False)
    of_counts = crowdsweep.sweep(volunteers, counts, count_column="n", **GIVEN)
    pooled = crowdsweep.sweep(volunteers, halves, pool_experts=True, **GIVEN)
    for sweep, experts, options, expected in [
        (of_counts, counts, {}, 7),
        (of_counts, marks, {}, 2),
        (of_counts, marks, {"pool_experts": True}, 3),
        (pooled, halves, {}, 3),
        (pooled, counts, {"count_column": "n"}, 7),
        (pooled, marks, {}, 2),
    ]:
        totals = crowdsweep.total(volunteers, experts, from_sweep=sweep, **options)
        assert totals.total[0] == expected
    assert "give --pool-experts" in totals.attrs["warnings"][-1]
    with pytest.raises(crowdsweep.InputError, match="no column 'n'"):
        crowdsweep.total(volunteers, marks, from_sweep=of_counts, count_column="n")
    with pytest.raises(crowdsweep.InputError, match="Counts need --count-column"):
        crowdsweep.total(volunteers, counts, from_sweep=pooled)


def test_verdicts_on_just_the_checked_images_are_noticed():
    verdicts = SAMPLE.dropna().assign(verdict="yes").eval("y = 0")
    warning = crowdsweep.total(VOLUNTEERS, SAMPLE, corrections=verdicts, **GIVEN).attrs["warnings"][0]
    assert "have verdicts in the corrections" in warning


def test_the_report_draws_the_totals_and_keeps_names_as_text(page, tmp_path):
    volunteers = VOLUNTEERS.assign(site=np.where(VOLUNTEERS.site, "<b>x", "=1"))
    files = {"report": tmp_path / "t.html", "out": tmp_path / "t.csv"}
    totals = crowdsweep.total(volunteers, at_random(EXPERTS, 19), by="site", **files, **GIVEN)
    page.goto(files["report"].as_uri())
    assert page.inner_text("#total") == totals.attrs["answer"][0]
    assert page.inner_text(".doubt") == totals.attrs["warnings"][0]
    assert page.locator("#rows .name").all_inner_texts() == ["<b>x", "=1", "all"]
    page.locator("#totals .xerror").nth(2).wait_for(state="attached")
    assert page.locator("#totals .ytick").all_text_contents() == ["<b>x", "=1", "all"]
    page.locator("#counts .point").first.wait_for(state="attached")
    assert page.problems == []
    assert "\n=1" not in files["out"].read_text()


def test_random_samples_raise_no_warning():
    for seed in range(15):
        assert crowdsweep.total(VOLUNTEERS, at_random(EXPERTS, 30, seed), by="site", **GIVEN).attrs["warnings"] == []


def test_a_setting_tuned_on_the_same_images_widens_the_interval_and_its_doubts_are_kept(sites):
    volunteers, experts = sites[0], at_random(sites[1], 20)
    grid = {"min_samples": "2:8", "epsilon": "6:20:2", "shape_weight": 1.4, "max_distance": 20}
    sweep = crowdsweep.sweep(volunteers, experts.assign(plot=experts.file_rad), group_by="plot", **grid)
    tuned, typed = (crowdsweep.total(volunteers, experts, **each) for each in ({"from_sweep": sweep}, sweep.best))
    assert tuned.total[0] == typed.total[0]
    assert tuned.high[0] > typed.high[0]
    assert "was tuned on checked images" in tuned.attrs["methods"]

    flipped = crowdsweep.sweep(volunteers, experts.assign(y=-experts.y), min_f1=-1, **SETTING)
    assert "y is flipped" in crowdsweep.total(volunteers, experts, from_sweep=flipped).attrs["warnings"][0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "x"}, "must be the same on all"),
        ({"by": "plot"}, "no column 'plot'"),
        ({"out": "t.txt"}, r"\.csv or \.parquet"),
        ({"report": "r.csv"}, r"must end in \.html"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(crowdsweep.InputError, match=cause):
        crowdsweep.total(VOLUNTEERS, SAMPLE, **GIVEN, **options)


@pytest.mark.parametrize("name", sorted(simulated_populations().keys() - {BEYOND_IT}))
def test_the_interval_covers_and_beats_the_expert_alone(name):
    covered, narrower = coverage(simulated_populations()[name], checks=20, samples=100)
    assert min(covered[-1], covered.mean()) >= 0.92
    assert narrower >= 1.3


def test_a_sample_without_a_miscount_or_an_object_still_leaves_room():
    for count in 0, 1:
        crowd, checked = np.full(1000, float(count)), np.arange(20)
        found, margins = predict_unchecked(crowd, checked, crowd[checked], np.zeros(1000, int))
        assert found[-1] == 980 * count
        assert 140 < margins[-1] < 220  # No miscount in 20 images is likely enough at a rate of 3 in 20.


def test_as_many_more_as_are_asked_for_halve_the_interval():
    crowd, expert, groups = (np.ravel(each) for each in simulated_populations()["6 sites, 40% to 95% found"])
    few, many = (
        predict_unchecked(crowd, np.arange(checks), expert[:checks], 0 * groups).margins[-1]
        for checks in (100, 100 + more_to_halve(1000, 100))
    )
    assert few / many == pytest.approx(2, rel=0.2)


@needs_shared
def test_fifty_images_of_pedestrians_give_the_true_total():
    folder = SHARED / "data" / "pedestrians"
    volunteers, experts = (pd.read_csv(folder / f"{name}.csv") for name in ("volunteers", "experts_with_empty_images"))
    whole = crowdsweep.total(volunteers, at_random(experts, 50), algorithm="consensus").iloc[-1]
    assert whole.low <= experts.x[experts.file_rad.isin(volunteers.file_rad)].count() <= whole.high
    warnings = " ".join(crowdsweep.total(volunteers, experts.dropna(), algorithm="consensus").attrs["warnings"])
    assert "has no empty image" in warnings
    assert "do not look like a random sample" in warnings


def test_an_expert_who_counts_next_to_nothing_is_warned_of():
    experts = at_random(with_counts([1] + [0] * 99), 30)
    [warning] = crowdsweep.total(with_counts([4] * 100), experts, **GIVEN).attrs["warnings"]
    assert "the crowd has 120 objects and the expert" in warning
