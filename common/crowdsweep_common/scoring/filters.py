"""Filters: optional axes of every algorithm, which turn some of its objects into noise."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from crowdsweep_common.arrays import Flags
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.grid import Axis, Combination
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import Marks


@dataclass(frozen=True)
class Filter:
    """An axis, and the test that a group must pass at each of its values."""

    # Its neutral value keeps every object.
    axis: Axis
    keeps: Callable[[Objects, float], Flags]
    # A sentence for the report's methods paragraph.
    method: str
    # What it needs and these marks lack, if anything.
    lacks: Callable[[Marks], str | None] = lambda marks: None


def _lacks_users(marks: Marks) -> str | None:
    if not marks.without_user:
        return None
    return (
        f"the user of every mark, and {marks.without_user:,} of {len(marks):,} marks have none. "
        "Fill a `user` column, or name it with --user-column."
    )


def _lacks_viewers(marks: Marks) -> str | None:
    if marks.without_user:
        return _lacks_users(marks)
    if len(marks) and not marks.viewers.counts.any():
        return "the viewers, which this folder lacks. Choose another --out."
    return None


MIN_VOLUNTEERS = Filter(
    Axis("min_volunteers", "A group with fewer distinct volunteers is no object", neutral=1, whole=True),
    lambda objects, least: objects.volunteers >= least,
    "Groups with fewer than min_volunteers distinct volunteers were treated as noise.",
    _lacks_users,
)
MIN_SHARE = Filter(
    Axis(
        "min_share",
        "A group marked by a smaller share of its image's viewers is no object",
        neutral=0.0,
        below=1,
        closed=True,
        keeps_point=True,
    ),
    lambda objects, least: objects.share >= least,
    "Groups marked by a share of less than min_share of their image's viewers were treated as noise.",
    _lacks_viewers,
)

# In column order.
FILTERS = {each.axis.name: each for each in (MIN_VOLUNTEERS, MIN_SHARE)}


def check_filters(marks: Marks, axes: Iterable[str]) -> None:
    """Refuse the filters among these axes that the marks cannot serve."""
    for name in axes:
        if name not in FILTERS:
            continue
        lack = FILTERS[name].lacks(marks)
        if lack:
            raise InputError(f"{option_name(name)} needs {lack}")


def apply_filters(objects: Objects, combination: Combination) -> Objects:
    """The objects that pass every filter of a combination."""
    passes = [
        each.keeps(objects, combination[name])
        for name, each in FILTERS.items()
        if combination.get(name, each.axis.neutral) != each.axis.neutral
    ]
    if not passes:
        return objects
    return objects.keeping(np.logical_and.reduce(passes))
