"""The methods paragraph says what was done, and nothing else."""

import shutil

import pytest

import crowdsweep
from tests.report.pages import POINTS, Page, report_of
from tests.support.studies import CHECKOUT, simulated

SHAPES = {"min_samples": "3,4", "epsilon": 0.6}
CLASSES = {"class_column": "class"}
# Each phrase, and the cases of which it is true.
PHRASES = {
    "with DBSCAN": "all but hdbscan consensus",
    "(Ward 1963)": "consensus",
    "became an object, at the mean of its marks.": "all but consensus",
    "HDBSCAN (Campello": "hdbscan",
    "where w is shape_weight": "all but box circle",
    "between two boxes was 1 minus": "box",
    "between two circles was 1 minus": "circle",
    "at an IoU of 0.4 or more": "box",
    "up to a Euclidean distance of 100": "all but box circle counts",
    "closest pair first": "all but optimal counts",
    "the least total distance": "optimal",
    "the class with the most votes": "vote unclassed_experts",
    "Each class was clustered alone": "separate",
    "of their own class": "vote separate",
    "no notice of class": "unclassed_experts",
    "Only the class “class_2”": "only_class",
    "scored against each": "experts",
    "one expert's marks against another's": "experts",
    "taken as one set": "pooled",
    "shifted by 0.5 in x and -1 in y": "shift",
    "less than min_share": "share consensus",
    "against an expert's counts": "counts",
    "counts shuffled among the images": "counts",
    "breaking ties by the size of count_bias": "counts",
    "breaking ties by delta": "all but counts",
    "its precision was": "all but counts",
    "expert mark": "all but counts",
    "resamples of the images": "all but groups",
    "resamples of the groups": "groups",
    "values of epsilon were derived": "auto",
    "the same site together": "groups",
}
# The simulator's design, and the sweep's options.
CASES = {
    "plain": ({}, POINTS),
    "hdbscan": ({}, {"algorithm": "hdbscan", "min_cluster_size": "4,5", "min_samples": 3, "shape_weight": 1}),
    "consensus": ({}, {"algorithm": "consensus", "min_share": "0.2,0.3"}),
    "box": ({"shape": "box"}, SHAPES | {"shape": "box", "min_iou": 0.4}),
    "circle": ({"shape": "circle"}, SHAPES | {"shape": "circle"}),
    "optimal": ({}, POINTS | {"matching": "optimal"}),
    "vote": ({"classes": 2}, POINTS | CLASSES),
    "separate": ({"classes": 2}, POINTS | CLASSES | {"classes": "separate"}),
    "unclassed_experts": ({"classes": 2}, POINTS | CLASSES),
    "only_class": ({"classes": 2}, POINTS | CLASSES | {"only_class": "class_2"}),
    "experts": ({"experts": 2}, POINTS),
    "pooled": ({}, POINTS | {"pool_experts": True}),
    "shift": ({}, POINTS | {"shift": "0.5,-1"}),
    "share": ({}, POINTS | {"min_share": "0.1,0.2"}),
    "counts": ({}, POINTS | {"count_column": "x"}),
    "auto": ({}, {"auto": True, "min_samples": 4, "shape_weight": 1, "max_distance": 100}),
    "groups": ({}, POINTS | {"group_by": "site"}),
}
EXPERT_TABLES = {
    "unclassed_experts": lambda experts: experts.drop(columns="class"),
    "counts": lambda experts: experts.groupby("file_rad", as_index=False).x.count(),
    "groups": lambda experts: experts.assign(site=experts.file_rad.str[-1]),
}


@pytest.mark.parametrize("case", CASES)
def test_each_phrase_appears_just_where_it_is_true(out, case):
    design, options = CASES[case]
    volunteers, experts = simulated(images=20, **design)
    result, page = report_of(out, volunteers, EXPERT_TABLES.get(case, lambda same: same)(experts), **options)
    true = [phrase for phrase, cases in PHRASES.items() if (case in cases.split()) != cases.startswith("all but")]
    assert [phrase for phrase in PHRASES if phrase in page.text["methods"]] == true
    assert result.validation["doubts"] == []


def test_the_figures_are_those_of_the_tables(out):
    volunteers, experts = simulated()
    volunteers = volunteers[volunteers.user % 7 > 0]
    result, page = report_of(out, volunteers, experts, **POINTS | {"min_samples": "3:5"})
    best, validation = result.all.sort_values(["F1", "delta"], ascending=[False, True]).iloc[0], result.validation
    viewers = volunteers.groupby("file_rad").user.nunique()
    objects, expected = len(crowdsweep.apply(volunteers, from_sweep=result)), experts.x.count()
    low, high = validation["held_out_interval"]
    for words in (
        f"{volunteers.x.count():,} marks by {volunteers.dropna().user.nunique()} volunteers against {expected} expert",
        f"from {viewers.min()} to {viewers.max()} viewers (median {viewers.median():g})",
        "6 combinations (min_samples from 3 to 5 in steps of 1; epsilon 8, 12; shape_weight 1.0)",
        f"found {objects} objects where the reference has {expected}, a count bias of {objects / expected - 1:+.1%}",
        f"precision was {best.precision:.3f} and its recall {best.recall:.3f}",
        f"the same objects scored {validation['chance']:.3f}",
        f"the held-out score was {validation['held_out']:.3f} (95% interval {low:.3f} to {high:.3f},",
    ):
        assert words in page.text["methods"]


def test_images_that_only_the_expert_saw_are_not_said_to_have_no_viewers(out):
    volunteers, experts = simulated()
    _, page = report_of(out, volunteers[volunteers.file_rad != volunteers.file_rad[0]], experts, **POINTS)
    assert "On 1 scored image that no volunteer saw" in page.text["methods"]
    assert "Each other image had 20 viewers." in page.text["methods"]


def test_one_combination_is_not_said_to_be_chosen(out):
    _, page = report_of(out, *simulated(), min_samples=4, epsilon=12, shape_weight=1)
    assert "We evaluated 1 combination by" in page.text["methods"]
    assert [word for word in ("best combination (", "choose", "optimistic") if word in page.text["main"]] == []


def test_unknown_viewers_are_not_stated(out, tmp_path):
    volunteers, experts = simulated()
    assert "viewer" not in report_of(out, volunteers.drop(columns="user"), experts, **POINTS)[1].text["methods"]
    old = shutil.copytree(CHECKOUT / "tests" / "stored_folders" / "format_1" / "finished", tmp_path / "old")
    assert "viewer" not in Page(crowdsweep.write_report(old)).text["methods"]
