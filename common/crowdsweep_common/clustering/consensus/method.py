"""Consensus in words, for the report's methods paragraph."""

from collections.abc import Iterator

from crowdsweep_common.clustering.consensus import learning, skills
from crowdsweep_common.clustering.consensus.grouping import FORGIVEN_PERCENT, has_plain_mean
from crowdsweep_common.grid import Ranges
from crowdsweep_common.shapes.shape import Shape


def describe_method(shape: Shape, ranges: Ranges) -> str:
    return ". ".join(_sentences(shape, weighed=1 in ranges["skill"]))


def _sentences(shape: Shape, weighed: bool) -> Iterator[str]:
    yield "crowdsweep's consensus method"
    pair = "mean distance d between their marks (average linkage)"
    if has_plain_mean(shape):
        pair = "d²·nm/(n + m), where they have n and m marks and their means are d apart (Ward 1963)"
    doubled = (
        f"{learning.DOUBLED_OVERLAP}"
        if shape.has_area
        else f"{learning.DOUBLED_IN_SCALES} of the typical distance between two volunteers' marks on one object"
    )
    yield (
        f"Starting from single marks, it merges the two groups with the least {pair}, among those whose d is at most "
        f"radius and that have in common at most {FORGIVEN_PERCENT}% of the volunteers of either, or whose d is below "
        f"{doubled}"
    )
    if has_plain_mean(shape):
        yield "An object lies at the mean of its marks"
    if not weighed:
        return
    yield (
        "With skill 1 it also models each volunteer (after Dawid and Skene 1979; Branson, Van Horn and Perona 2017), "
        f"in {skills.ROUNDS} rounds on one grouping of all the volunteers' images at the default radius, without the "
        f"experts' marks. Groups with two or more volunteers and a share of at least {skills.LIKELY_SHARE} count as "
        "likely. A volunteer's rates a and b of marking the likely and the other groups, each shrunk to the crowd's "
        f"with a strength of {skills.RATE_STRENGTH} groups, give the weight max(logit(a) - logit(b), "
        f"{skills.LEAST_WEIGHT}). A group's share is its volunteers' weight, less a third of their mean weight, over "
        "that and the weight of its image's other viewers. Of those, one who marked nothing counts by the estimated "
        "chance that they had tried, and one who marked under half as much as was usual counts in proportion. Before "
        f"grouping, the marks of volunteers with less than {learning.CARELESS} of the upper quartile of the weights "
        "are left out"
    )
    if has_plain_mean(shape):
        yield (
            "The rest are corrected for their volunteer's mean offset from the likely groups, and count in an object's "
            "mean by the inverse of their volunteer's mean squared residual; offsets and residuals are shrunk with a "
            f"strength of {skills.MARK_STRENGTH} marks"
        )
