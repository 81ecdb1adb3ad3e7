"""The table of totals. It has each group's classes and then its sum over them; last, the same for the whole study."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdsweep.reading.other_columns import free_name
from crowdsweep.totals.estimator import predict_unchecked
from crowdsweep.totals.sample import Sample, Survey
from crowdsweep_common.arrays import Floats, Integers

ALL = "all"


def corrected_totals(sample: Sample) -> pd.DataFrame:
    """What the expert counted on the checked images, plus what they would have counted on the others."""
    survey = sample.survey
    design = sample.design
    checked_groups = survey.groups[design.checked]
    crowd_sums = []
    expert_sums = []
    predictions = []
    for class_name in [*sample.class_names, None]:
        crowd = survey.crowd.on_each(class_name)
        expert = sample.expert.on_each(class_name)
        crowd_sums.append(_by_group(survey, survey.groups, crowd))
        expert_sums.append(_by_group(survey, checked_groups, expert))
        predictions.append(predict_unchecked(design, crowd, expert, sample.held_out(crowd, class_name)))

    # Each of these has a row for each group, and a column for each class.
    counted = np.transpose(expert_sums)
    predicted, below, above = np.transpose(predictions, (1, 2, 0))
    _make_classes_add_up(predicted)
    return _table(
        survey,
        sample.class_names,
        checked=_by_group(survey, checked_groups)[:, None],
        crowd=np.transpose(crowd_sums),
        total=(counted + predicted.round(1)).round(9),
        low=counted + np.floor(np.maximum(predicted - below, 0)),
        high=counted + np.ceil(predicted + above),
    )


def plain_sums(survey: Survey) -> pd.DataFrame:
    """With no expert, each total is the crowd's own count, and has no interval."""
    counts = [survey.crowd.on_each(class_name) for class_name in [*survey.class_names, None]]
    crowd = np.transpose([_by_group(survey, survey.groups, each) for each in counts])
    return _table(survey, survey.class_names, checked=0, crowd=crowd, total=crowd, low=np.nan, high=np.nan)


def more_to_halve(images: int, checked: int) -> int:
    """How many more checked images would halve the interval, whose variance goes as 1 / checked - 1 / images."""
    return math.ceil(4 * images * checked / (images + 3 * checked)) - checked


def _by_group(survey: Survey, groups: Integers, values: Floats | None = None) -> Floats:
    """The sum in each group, and last in all. Without values, the number of entries."""
    sums = np.bincount(groups, values, minlength=max(len(survey.group_names), 1))
    return np.append(sums, sums.sum()).round(9)


def _make_classes_add_up(predicted: Floats) -> None:
    """Scale them to the prediction that takes no notice of class, which no confusion between them disturbs."""
    classes = predicted[:-1, :-1]
    sums = classes.sum(axis=1, keepdims=True)
    classes *= predicted[:-1, -1:] / np.where(sums > 0, sums, 1)
    predicted[-1, :-1] = classes.sum(axis=0)


def _table(survey: Survey, class_names: Sequence[str], **numbers: Floats | float) -> pd.DataFrame:
    images = _by_group(survey, survey.groups)[:, None]
    group_labels = _labels(survey.group_names)
    class_labels = _labels(class_names)
    table = pd.MultiIndex.from_product([group_labels, class_labels], names=["group", "class"]).to_frame(index=False)
    for name, values in {"images": images, **numbers}.items():
        cells = np.broadcast_to(values, (len(images), len(class_labels)))
        table[name] = cells[-len(group_labels) :].ravel()  # Without --by, the one group is the whole study.
    if not class_names:
        del table["class"]
    return table.astype({"images": int, "checked": int, "crowd": int})


def _labels(names: Sequence[str]) -> list[str]:
    return [*(free_name(name, names) if name == ALL else name for name in names), ALL]
