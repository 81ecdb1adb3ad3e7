"""The totals, by group and by class."""

import math

import numpy as np

from crowdsweep.reading.other_columns import free_name
from crowdsweep.sweeps.tables import Columns
from crowdsweep.totals.estimator import predict_unchecked
from crowdsweep.totals.sample import Sample
from crowdsweep_common.arrays import Floats, Integers

ALL = "all"


def total_table(sample: Sample) -> Columns:
    """Each group's classes and then its sum over them; last, the same for the whole study."""
    groups, checked = sample.groups, sample.checked
    size = int(groups.max()) + 1

    def by_group(own: Integers, values: Floats | None = None) -> Floats:
        sums = np.bincount(own, values, size)
        return np.append(sums, sums.sum()).round(9)

    parts = []
    for name in *sample.class_names, None:
        crowd, expert, held_out = sample.counts(name)
        prediction = predict_unchecked(crowd, checked, expert, groups, held_out)
        parts.append([by_group(groups, crowd), by_group(groups[checked], expert), *prediction])
    # Each has a row for each group, and a column for each class.
    crowd, counted, rest, margins = np.transpose(parts, (1, 2, 0))
    _share_out(rest)

    images, checks = (np.broadcast_to(by_group(own)[:, None], crowd.shape) for own in (groups, groups[checked]))
    numbers = {
        "images": images,
        "checked": checks,
        "crowd": crowd.astype(int),
        "total": (counted + rest.round(1)).round(9),
        "low": counted + np.floor(np.maximum(rest - margins, 0)),
        "high": counted + np.ceil(rest + margins),
    }
    group_names, class_names = _labels(list(sample.group_names)), _labels(sample.class_names)
    labels = {"group": [name for name in group_names for _ in class_names], "class": class_names * len(group_names)}
    if not sample.class_names:
        del labels["class"]
    return labels | {name: values[-len(group_names) :].ravel().tolist() for name, values in numbers.items()}


def _share_out(rest: Floats) -> None:
    """Makes the classes add up to the estimate that takes no notice of class, which no confusion of theirs disturbs."""
    classes = rest[:-1, :-1]
    sums = classes.sum(axis=1, keepdims=True)
    classes *= rest[:-1, -1:] / np.where(sums > 0, sums, 1)
    rest[-1, :-1] = classes.sum(axis=0)


def _labels(names: list[str]) -> list[str]:
    return [*(free_name(name, names) if name == ALL else name for name in names), ALL]


def more_to_halve(images: int, checked: int) -> int:
    """The variance goes as 1 / checked - 1 / images."""
    return math.ceil(4 * images * checked / (images + 3 * checked)) - checked
