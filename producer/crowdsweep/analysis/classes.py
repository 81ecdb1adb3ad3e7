"""The scores of each class, and which classes are taken for which."""

from dataclasses import replace

import numpy as np

from crowdsweep.analysis.matches import NONE, find_matches
from crowdsweep.analysis.tables import Columns
from crowdsweep_common.arrays import Floats
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import AGAINST_MARKS
from crowdsweep_common.study.study import Study


def class_share(objects: Objects) -> Floats:
    """The share of each object's marks that have its class."""
    assert objects.marks.classes is not None and objects.classes is not None  # noqa: PT018
    agreeing = objects.marks.classes[objects.clustered] == objects.classes[objects.owners]
    return np.bincount(objects.owners, agreeing, len(objects)) / objects.sizes


def _tally(study: Study, scorer: Scorer, objects: Objects) -> Floats:
    """Matches by the expert's class and the object's. The last row has the false objects; the last column, misses."""
    assert objects.classes is not None and study.reference_classes is not None  # noqa: PT018
    matches, size = find_matches(scorer, objects), len(study.class_names) + 1
    theirs = np.append(study.reference_classes, NONE)[matches.experts]
    ours = np.append(objects.classes, NONE)[matches.objects]
    tally = np.zeros((size, size))
    np.add.at(tally, (theirs, ours), matches.weights)
    return tally


def class_scores(scorer: Scorer, objects: Objects) -> Columns:
    """From the counts pooled over the images, by sorted class."""
    names, tally = scorer.study.class_names, _tally(scorer.study, scorer, objects)
    sums = {"clusters": tally.sum(axis=0)[:-1], "experts": tally.sum(axis=1)[:-1], "matches": tally.diagonal()[:-1]}
    scores = AGAINST_MARKS.finish(sums)
    columns = {"precision": scores["precision"], "recall": scores["recall"], "F1": scores["pooled_F1"]} | sums
    order = sorted(range(len(names)), key=names.__getitem__)
    return {"class": sorted(names)} | {name: values[order].tolist() for name, values in columns.items()}


def confusion(study: Study, plan: Plan, objects: Objects) -> Floats:
    """A `_tally` over `study.class_names`, of a matching that takes no notice of classes."""
    blind = replace(study, experts=replace(study.experts, classes=None))
    return _tally(study, Scorer(blind, plan), objects)
