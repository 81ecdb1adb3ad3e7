"""How well the experts agree with each other, which is about the most that a crowd can score against them."""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, starts_of
from crowdsweep_common.evaluator import Scorer, make_objects
from crowdsweep_common.plan import Plan
from crowdsweep_common.study.study import Study

# The pairs grow as the square of the experts, so they are scored a few at a time.
_MARKS_AT_ONCE = 25_000


def expert_agreement(study: Study, plan: Plan) -> float:
    """The F1 of one expert's marks against another's: the mean over an image's pairs, then over the images with one."""
    references = study.references
    images, rows = references.images, np.arange(len(references.images))
    later = np.searchsorted(images, images, side="right") - rows - 1
    batches = np.cumsum(later * (references.marks.sizes + 1)) // _MARKS_AT_ONCE
    totals, pairs = np.zeros(len(study.experts.names)), np.bincount(images, later)
    for batch in np.unique(batches[later > 0]):
        own = rows[batches == batch]
        runs = run_of_item(starts := starts_of(later[own]))
        firsts, seconds = own[runs], own[runs] + 1 + np.arange(len(runs)) - starts[runs]
        np.add.at(totals, images[firsts], _f1_of_pairs(study, plan, firsts, seconds))
    return float(np.mean(totals[pairs > 0] / pairs[pairs > 0]))


def _f1_of_pairs(study: Study, plan: Plan, *sides: Integers) -> Floats:
    """Each pair of references stands as an image, and each mark of its first expert as an object."""
    first, second = (study.references.marks.take(side).pooled(with_classes=study.scores_classes) for side in sides)
    labels = first.within_image(np.arange(len(first))).astype(np.int32)
    return Scorer(Study(first, second), plan)(make_objects(first, labels, None, plan))["f1"]
