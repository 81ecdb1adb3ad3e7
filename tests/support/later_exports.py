"""What becomes of verdicts, and of objects' numbers, when more people have looked."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import crowdsweep
from tests.support.checking import SimulatedExpert


def first_viewers(volunteers, share, seed=0):
    """The rows of this share of each image's viewers. With one seed, a larger share has all of a smaller one's."""
    views = volunteers[["file_rad", "user"]].drop_duplicates().sample(frac=1, random_state=seed)
    by_image = views.groupby("file_rad").user
    early = views[by_image.cumcount() < np.ceil(share * by_image.transform("size"))]
    return volunteers.reset_index().merge(early).set_index("index").sort_index()


class LaterVerdicts(NamedTuple):
    noes: int
    # True objects that most of the viewers marked, that a no removed from the full export, and that no other replaced.
    clear_objects_lost: int
    # What the verdicts add to pooled F1: on the export that they were given on, and on the full one.
    gain_then: float
    gain_now: float


def verdicts_over_a_later_export(trial, share=0.7, seed=0):
    """A simulated expert checks the doubtful fifth of an early export. The rows without a verdict are deleted."""
    expert = SimulatedExpert(trial)
    options = {"shape": expert.shape.name, "ignore_classes": True, "despite_doubts": True}
    full = pd.read_csv(trial.files[0], dtype={"file_rad": str})
    early = first_viewers(full, share, seed)
    verdicts = expert.answer(crowdsweep.apply(early, returns="doubtful", **options)).dropna(subset="verdict")
    gains = []
    for marks in (early, full):
        plain = crowdsweep.apply(marks, **options)
        corrected = crowdsweep.apply(marks, corrections=verdicts, **options)
        gains.append(expert.score(corrected) - expert.score(plain))
    noes = verdicts[verdicts.verdict == "no"]
    left = crowdsweep.apply(full, corrections=noes, **options)
    is_removed = (
        plain.merge(left[["file_rad", "x", "y"]].drop_duplicates(), how="left", indicator=True)._merge != "both"
    )
    before, after = (expert.matches(each[each.file_rad.isin(expert.marks)]) for each in (plain, left))
    unmatched = set(before.values()) - set(after.values())
    is_lost = plain.index.map(lambda row: before.get(row) in unmatched)
    return LaterVerdicts(len(noes), int((is_removed & is_lost & (plain.fraction > 0.5)).sum()), *gains)


class Numbers(NamedTuple):
    stayed: int
    kept: int
    # Numbers that went to an object which has none of the earlier one's marks.
    passed_on: int


def numbers_over_exports(exports, **options):
    """Each export has rows of the last, under the same index.

    An object has stayed if most of its marks are in one later object, and are most of the earlier marks of that.
    """
    totals = np.zeros(3, int)
    catalogue = None
    before = None
    for marks in exports:
        marks = marks.assign(row=marks.index)
        now = crowdsweep.apply(marks, previous=catalogue, returns="labels", keep_columns=True, **options)
        catalogue = crowdsweep.apply(marks, previous=catalogue, **options)
        if before is not None:
            both = before.merge(now, on=["file_rad", "row"], suffixes=("_before", ""))
            pairs = both.value_counts(["file_rad", "cluster_before", "cluster"]).reset_index()
            of_before = pairs.groupby(["file_rad", "cluster_before"])["count"].transform("sum")
            of_now = pairs.groupby(["file_rad", "cluster"])["count"].transform("sum")
            is_object = (pairs.cluster_before >= 0) & (pairs.cluster >= 0)
            stayed = is_object & (2 * pairs["count"] > of_before) & (2 * pairs["count"] > of_now)
            same = is_object & (pairs.cluster_before == pairs.cluster)
            used = before[before.cluster >= 0][["file_rad", "cluster"]].drop_duplicates()
            totals += stayed.sum(), (stayed & same).sum(), len(used.merge(catalogue)) - same.sum()
        before = now
    return Numbers(*totals.tolist())
