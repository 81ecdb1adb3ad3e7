"""Every match, false object and missed expert mark."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, take_runs
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.scoring.objects import Objects

NONE = -1


class Matches(NamedTuple):
    """A row for each, by reference: its objects in their order, then its missed marks in theirs."""

    # Rows of `Study.references`, of the objects, and of the references' marks. The last two may be NONE.
    references: Integers
    objects: Integers
    experts: Integers
    # 1 over the number of the image's experts, so that totals count each image once.
    weights: Floats


def find_matches(scorer: Scorer, objects: Objects) -> Matches:
    references = scorer.study.references
    partners, reference_of_mark = scorer.match(objects).partners, references.marks.image_of_mark()
    starts, rows = take_runs(objects.starts, references.images)
    matched, missed = np.flatnonzero(partners != NONE), np.flatnonzero(partners == NONE)
    experts = np.full(len(rows), NONE)
    experts[starts[reference_of_mark[matched]] + partners[matched]] = matched
    reference = np.concatenate([run_of_item(starts), reference_of_mark[missed]])
    order = np.argsort(reference, kind="stable")
    return Matches(
        references=reference[order],
        objects=np.concatenate([rows, np.full(len(missed), NONE)])[order],
        experts=np.concatenate([experts, missed])[order],
        weights=1 / np.bincount(references.images)[references.images[reference[order]]],
    )
