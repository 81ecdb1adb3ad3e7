import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.store.draw import Draw
from crowdsweep.store.review_folder import Draft, ReviewFolder, ReviewRecord, SignOff
from crowdsweep.totals.summary import rounded
from tests.support.studies import SHARED, needs_shared, simulated, table, write_study

GIVEN = {"algorithm": "given"}
SETTING = {"min_samples": 4, "epsilon": 12, "shape_weight": 1.4}


def with_counts(counts, step=10, **columns):
    """Image i has counts[i] marks in a row."""
    marks = table(**{f"{image:03}": list(range(50, 50 + step * count, step)) for image, count in enumerate(counts)})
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
    assert 560 < totals.low[0] < 590 < totals.high[0] < 630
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
        (VOLUNTEERS.dropna(), SAMPLE.dropna(), "has no empty image"),
        (pd.concat([VOLUNTEERS, table(z=[]).assign(site=7)]), SAMPLE, "No image is checked in 1 group: '7'"),
        (
            pd.concat([VOLUNTEERS, table(z=range(10)).assign(site=0, user="v")]),
            pd.concat([SAMPLE, table(z=[])]),
            "no object on 1 image where the crowd has 10 or more: 'z'",
        ),
        (VOLUNTEERS, SAMPLE.assign(user="v"), "own marks: both tables name 'v'"),
        (pd.concat([VOLUNTEERS, SAMPLE.assign(user="w")]), SAMPLE, "own marks: on most checked images it has"),
    ],
)
def test_it_says_when_it_cannot_be_trusted(volunteers, experts, warning, caplog):
    given = crowdsweep.total(volunteers, experts, by="site", **GIVEN).attrs["warnings"][0]
    assert warning in given
    assert given in caplog.text


COLONY = pd.concat([VOLUNTEERS, table(z=range(300)).assign(site=0, user="v")])


@pytest.mark.parametrize(
    ("volunteers", "experts", "cause"),
    [
        (VOLUNTEERS, on(EXPERTS, slice(40)), "40 of the 40 are in the first quarter by name"),
        (VOLUNTEERS, on(EXPERTS, np.argsort(COUNTS)[-30:]), "30 of the 30 have more than . objects?"),
        (VOLUNTEERS, on(EXPERTS, slice(0, 200, 4)), "0 of the 50 are in the group"),
        (VOLUNTEERS, at_random(EXPERTS, 70).dropna(), "have more than 0 objects"),
        (COLONY, SAMPLE, "says too little of the images that hold the objects: .* in this order: 'z'"),
    ],
)
def test_a_sample_that_cannot_carry_a_total_stops_it(volunteers, experts, cause, tmp_path):
    options = {"by": "site", "out": tmp_path / "totals.csv", **GIVEN}
    options["out"].write_text("earlier")
    with pytest.raises(crowdsweep.InputError, match=cause):
        crowdsweep.total(volunteers, experts, **options)
    assert options["out"].read_text() == "earlier"

    said = crowdsweep.total(volunteers, experts, despite_doubts=True, **options).attrs
    record = json.loads((tmp_path / "totals.csv.json").read_text())
    assert record["doubts"] == said["warnings"][:1]
    assert f"This result is in doubt. {record['doubts'][0]}" in said["methods"]
    assert ("Taking those as a random sample" in said["methods"]) == (volunteers is COLONY)


def test_the_crowded_images_that_a_doubt_names_may_be_added_to_the_sample():
    counts = np.append(COUNTS, np.arange(30, 50))
    experts = with_counts(np.append(COUNTS, 2 * np.arange(30, 50)), step=7)
    drawn = np.random.default_rng(0).choice(200, 25, replace=False)
    with pytest.raises(crowdsweep.InputError, match="in this order: '219', '218'"):
        crowdsweep.total(with_counts(counts), on(experts, drawn), **GIVEN)
    totals = crowdsweep.total(with_counts(counts), on(experts, [*drawn, *range(205, 220)]), **GIVEN)
    assert totals.low[0] <= experts.x.count() <= totals.high[0]
    assert totals.attrs["warnings"] == []


def test_as_many_may_be_drawn_from_a_small_site_as_from_a_large_one():
    volunteers = with_counts(COUNTS, site=np.arange(200) < 25)
    experts = pd.concat([at_random(on(EXPERTS, slice(25)), 20), at_random(on(EXPERTS, slice(25, 200)), 20)])
    assert crowdsweep.total(volunteers, experts, by="site", **GIVEN).attrs["warnings"] == []
    assert "first quarter by name" in crowdsweep.total(volunteers, experts, **GIVEN).attrs["warnings"][0]


def test_where_most_images_are_checked_an_odd_sample_is_only_warned_of():
    said = crowdsweep.total(VOLUNTEERS, on(EXPERTS, slice(140)), **GIVEN).attrs
    assert "do not look like a random sample" in said["warnings"][0]
    assert "Taking those as a random sample" not in said["methods"]


def test_with_no_expert_the_sums_are_the_crowds_own(cli, tmp_path):
    volunteers = pd.DataFrame(
        {"file_rad": [*"aabc"], "x": [0, 9, 0, 0], "y": 0, "class": ["egret", "ibis", "ibis", None], "site": [*"nnns"]}
    )
    volunteers.to_csv(tmp_path / "v.csv", index=False)
    said = cli(
        "total", tmp_path / "v.csv", "--by", "site", "--out", tmp_path / "t.csv", "--report", tmp_path / "t.html"
    )
    totals = pd.read_csv(tmp_path / "t.csv")
    assert totals["class"].tolist()[:4] == ["(blank)", "egret", "ibis", "all"]
    assert totals.crowd.tolist() == totals.total.tolist() == [0, 1, 2, 3, 1, 0, 0, 1, 1, 1, 2, 4]
    assert totals[["low", "high"]].isna().all(axis=None)
    assert "the crowd found 4 objects.\nThis plain sum is uncorrected" in said.out
    with pytest.raises(crowdsweep.InputError, match="--count-column concerns the experts' table"):
        crowdsweep.total(volunteers, count_column="n")


@pytest.mark.parametrize(
    ("numbers", "shown"),
    [
        ((748.4, 709, 788), ("748", "709 to 788")),
        ((1234567.8, 1101234, 1401234), ("1,230,000", "1,100,000 to 1,410,000")),
        ((1234567.8, 1234001, 1235222), ("1,234,600", "1,234,000 to 1,235,300")),
        ((1234.5, 1234.5, 1234.5), ("1,234.5", "exact")),
    ],
)
def test_people_read_three_digits_unless_the_interval_needs_more(numbers, shown):
    assert rounded(dict(zip(("total", "low", "high"), numbers, strict=True))) == shown


def review_by_count(folder, checks):
    """A review of VOLUNTEERS in which so many images are signed off, in its own order."""
    names = np.unique(EXPERTS.file_rad).tolist()
    review = ReviewFolder(folder)
    draw = Draw(3, {}).including(names, COUNTS)
    draw.write(review.draw_file)
    signed_off = draw.order(names)[:checks]
    sign_offs = {names[image]: [SignOff(True, "me", "")] for image in signed_off}
    review.write_record(ReviewRecord("point", None, None, 3, sign_offs, draws_by_count=True))
    on(EXPERTS, signed_off).assign(user="me").to_csv(review.experts, index=False)
    return review, names[signed_off[0]]


def test_a_reviews_draw_by_count_is_allowed_for_and_its_later_changes_are_named(tmp_path):
    review, first = review_by_count(tmp_path, 60)
    totals = crowdsweep.total(VOLUNTEERS, tmp_path, **GIVEN)
    assert totals.attrs["warnings"] == []
    assert "in proportion to the crowd's count plus its mean" in totals.attrs["methods"]
    assert totals.total[0] == COUNTS.sum()

    review.drafts.mkdir()
    review.draft_file(first, "me").write_text(json.dumps(asdict(Draft(first, True, [], [], "me"))))
    [warning] = crowdsweep.total(VOLUNTEERS, tmp_path, **GIVEN).attrs["warnings"]
    assert warning.startswith(f"1 image changed after being signed off: '{first}'")


def test_a_review_cannot_speak_for_an_export_that_is_largely_new_to_it(tmp_path):
    review_by_count(tmp_path, 30)
    later = pd.concat([VOLUNTEERS, VOLUNTEERS.assign(file_rad=VOLUNTEERS.file_rad + "b")])
    with pytest.raises(crowdsweep.InputError, match="200 of the 400 images came after the review's last export"):
        crowdsweep.total(later, tmp_path, **GIVEN)


@pytest.mark.parametrize("blind", [False, True])
def test_a_review_does_not_change_the_crowd_and_led_sign_offs_are_named(tmp_path, blind):
    review = ReviewFolder(tmp_path)
    review.write_record(ReviewRecord("point", None, None, 0, {"a": [SignOff(blind, "me", "")]}))
    table(a=[0, 10, 20]).to_csv(review.experts, index=False)
    table(b=[0]).assign(verdict="no").to_csv(review.corrections, index=False)
    volunteers = table(a=[0], b=[0, 10])
    assert crowdsweep.total(volunteers, tmp_path, **GIVEN).crowd[0] == 3
    for experts, corrections in (review.experts, review.corrections), (pd.read_csv(review.experts), tmp_path):
        totals = crowdsweep.total(volunteers, experts, corrections=corrections, **GIVEN)
        assert (totals.crowd[0], totals.low[0]) == (3, 3)
        assert ("began from the crowd's objects" in totals.attrs["warnings"][0]) != blind


def test_what_a_reviews_verdicts_mend_is_not_corrected_twice(tmp_path):
    """Every image has four objects and a false one. Check removes those, but never on a signed-off image."""
    names = [f"i{number}" for number in range(60)]
    review, record = ReviewFolder(tmp_path), ReviewRecord("point", None, None, 7)
    review.write_record(record)
    order = [names[image] for image in review.read_draw(record).order(names)]
    table(**dict.fromkeys(order[:20], (0, 10, 20, 30))).to_csv(review.experts, index=False)
    volunteers = table(**dict.fromkeys(names, (0, 10, 20, 30, 40)))
    table(**dict.fromkeys(order[20:], (40,))).assign(verdict="no").to_csv(review.corrections, index=False)
    # --doubtful carries the sign-offs too, as if they were verdicts.
    carried = table(**dict.fromkeys(order[:20], (40,))).assign(verdict="no")
    for corrections in None, tmp_path, carried:
        assert crowdsweep.total(volunteers, tmp_path, corrections=corrections, **GIVEN).total[0] == pytest.approx(240)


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
        totals = crowdsweep.total(volunteers, experts, from_sweep=sweep, despite_doubts=True, **options)
        assert totals.total[0] == expected
    assert "give --pool-experts" in totals.attrs["warnings"][-1]
    with pytest.raises(crowdsweep.InputError, match="no column 'n'"):
        crowdsweep.total(volunteers, marks, from_sweep=of_counts, count_column="n")
    with pytest.raises(crowdsweep.InputError, match="Counts need --count-column"):
        crowdsweep.total(volunteers, counts, from_sweep=pooled)


def test_verdicts_on_just_the_checked_images_are_noticed():
    verdicts = SAMPLE.dropna().assign(verdict="yes").eval("y = 0")
    with pytest.raises(crowdsweep.InputError, match=r"have verdicts in the corrections.*Leave out --corrections"):
        crowdsweep.total(VOLUNTEERS, SAMPLE, corrections=verdicts, **GIVEN)


def test_the_methods_speak_of_verdicts_only_if_there_are_any():
    row = VOLUNTEERS.dropna()[["file_rad", "x", "y"]].head(1)
    for verdict in "no", "":
        said = crowdsweep.total(VOLUNTEERS, SAMPLE, corrections=row.assign(verdict=verdict), **GIVEN).attrs
        assert ("corrected by an expert's verdicts" in said["methods"]) == bool(verdict)


def test_the_report_draws_the_totals_and_keeps_names_as_text(page, tmp_path):
    volunteers = VOLUNTEERS.assign(site=np.where(VOLUNTEERS.site, "<b>x", "=1"))
    files = {"report": tmp_path / "t.html", "out": tmp_path / "t.csv"}
    totals = crowdsweep.total(volunteers, at_random(EXPERTS, 19), by="site", **files, **GIVEN)
    page.goto(files["report"].as_uri())
    assert page.inner_text("#total") == totals.attrs["answer"][0]
    assert page.inner_text(".notes p") == totals.attrs["warnings"][0]
    assert page.locator("#rows .name").all_inner_texts() == ["<b>x", "=1", "all"]
    page.locator("#totals .xerror").nth(1).wait_for(state="attached")
    assert page.locator("#totals .ytick").all_text_contents() == ["<b>x", "=1"]
    page.locator("#counts .point").first.wait_for(state="attached")
    assert page.problems == []
    assert "\n=1" not in files["out"].read_text()


def test_each_of_many_sites_can_be_read_with_its_interval_on_a_phone(page, tmp_path):
    volunteers = with_counts(COUNTS, site=[f"Colony on the northern shore {image % 75}" for image in range(200)])
    totals = crowdsweep.total(volunteers, SAMPLE, by="site", report=tmp_path / "t.html", **GIVEN)
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((tmp_path / "t.html").as_uri())
    page.locator("#totals .xerror").nth(74).wait_for(state="attached")
    assert len(set(page.locator("#totals .ytick").all_text_contents())) == 75
    assert page.evaluate("document.querySelector('#totals .plot').layout.xaxis.range[1]") < totals.total.iloc[-1] / 2
    interval = page.locator("#rows th", has_text="95% interval").bounding_box()
    assert interval["x"] + interval["width"] <= 375


def test_random_samples_raise_no_warning():
    for seed in range(5):
        assert crowdsweep.total(VOLUNTEERS, at_random(EXPERTS, 30, seed), by="site", **GIVEN).attrs["warnings"] == []


def test_a_setting_tuned_on_the_same_images_widens_the_interval_and_its_doubts_stop_the_total(sites):
    volunteers, experts = sites[0], at_random(sites[1], 20)
    grid = {"min_samples": "2:8", "epsilon": "6:20:2", "shape_weight": 1.4, "max_distance": 20}
    sweep = crowdsweep.sweep(volunteers, experts.assign(plot=experts.file_rad), group_by="plot", **grid)
    tuned, typed = (crowdsweep.total(volunteers, experts, **each) for each in ({"from_sweep": sweep}, sweep.best))
    assert tuned.total.iloc[-1] == typed.total.iloc[-1]
    assert tuned.high.iloc[-1] > typed.high.iloc[-1]
    assert "was tuned on checked images" in tuned.attrs["methods"]

    flipped = crowdsweep.sweep(volunteers, experts.assign(y=-experts.y), min_f1=-1, **SETTING)
    with pytest.raises(crowdsweep.InputError, match="y is flipped"):
        crowdsweep.total(volunteers, experts, from_sweep=flipped)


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


def test_an_expert_who_counts_next_to_nothing_is_warned_of():
    experts = at_random(with_counts([1] + [0] * 99), 30)
    [warning] = crowdsweep.total(with_counts([4] * 100), experts, **GIVEN).attrs["warnings"]
    assert "the crowd has 120 objects and the expert" in warning


@needs_shared
def test_fifty_images_of_pedestrians_give_the_true_total_unless_they_are_the_most_crowded():
    folder = SHARED / "data" / "pedestrians"
    volunteers = pd.read_csv(folder / "volunteers.csv")
    experts = pd.read_csv(folder / "experts_with_empty_images.csv")
    whole = crowdsweep.total(volunteers, at_random(experts, 50)).iloc[-1]
    assert whole.low <= experts.x[experts.file_rad.isin(volunteers.file_rad)].count() <= whole.high
    most_crowded = experts.groupby("file_rad").x.count().nlargest(50).index
    with pytest.raises(crowdsweep.InputError, match="do not look like a random sample"):
        crowdsweep.total(volunteers, experts[experts.file_rad.isin(most_crowded)])


@needs_shared
@pytest.mark.parametrize("name", ["pedestrians", "pedestrian_boxes", "mitoses"])
def test_a_shared_study_whose_expert_saw_most_images_gives_a_total(name):
    folder = SHARED / "data" / name
    whole = crowdsweep.total(folder / "volunteers.csv", folder / "experts.csv").iloc[-1]
    assert whole.images > whole.checked > whole.images / 2
    assert whole.low <= whole.total < whole.high
