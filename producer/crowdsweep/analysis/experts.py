"""How well the experts agree with each other, which is about the most that a crowd can score against them."""

import itertools

import numpy as np

from crowdsweep_common.evaluator import Scorer, make_objects
from crowdsweep_common.plan import Plan
from crowdsweep_common.study.study import Study


def expert_agreement(study: Study, plan: Plan) -> float:
    """The F1 of one expert's marks against another's: the mean over an image's pairs, then over the images with one."""
    references = study.references
    by_image = itertools.groupby(range(len(references.images)), references.images.__getitem__)
    firsts, seconds = np.array([pair for _, own in by_image for pair in itertools.combinations(own, 2)]).T
    # Each pair stands as an image, and each mark of its first expert as an object.
    first, second = (
        references.marks.take(side).pooled(with_classes=study.scores_classes) for side in (firsts, seconds)
    )
    scorer = Scorer(Study(first, second), plan)
    labels = first.within_image(np.arange(len(first)))
    f1 = scorer(make_objects(first, labels.astype(np.int32), None, plan))["f1"]
    _, images = np.unique(references.images[firsts], return_inverse=True)
    return float(np.mean(np.bincount(images, f1) / np.bincount(images)))
