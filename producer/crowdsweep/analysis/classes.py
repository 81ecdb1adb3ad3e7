"""The scores of each class, and which classes are taken for which."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdsweep.analysis.matches import find_matches
from crowdsweep.analysis.tables import Columns
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import AGAINST_MARKS
from crowdsweep_common.study.study import Study


class _Tally(NamedTuple):
    """The matches of each pair of classes that has any. The number past the last class stands for no partner."""

    theirs: Integers
    ours: Integers
    amounts: Floats

    @classmethod
    def of(cls, study: Study, scorer: Scorer, objects: Objects) -> "_Tally":
        assert objects.classes is not None and study.reference_classes is not None  # noqa: PT018
        matches, none = find_matches(scorer, objects), len(study.class_names)
        theirs = np.append(study.reference_classes, none)[matches.experts]
        ours = np.append(objects.classes, none)[matches.objects]
        pairs, pair_of_match = np.unique(theirs * (none + 1) + ours, return_inverse=True)
        return cls(*np.divmod(pairs, none + 1), np.bincount(pair_of_match, matches.weights).astype(float))


def class_scores(scorer: Scorer, objects: Objects) -> Columns:
    """From the counts pooled over the images, by sorted class."""
    names, (theirs, ours, amounts) = scorer.study.class_names, _Tally.of(scorer.study, scorer, objects)
    parts = {"clusters": (ours, amounts), "experts": (theirs, amounts), "matches": (ours, amounts * (ours == theirs))}
    sums = {name: np.bincount(*part, len(names) + 1)[:-1].astype(float) for name, part in parts.items()}
    scores = AGAINST_MARKS.finish(sums)
    columns = {"precision": scores["precision"], "recall": scores["recall"], "F1": scores["pooled_F1"]} | sums
    order = sorted(range(len(names)), key=names.__getitem__)
    return {"class": sorted(names)} | {name: values[order].tolist() for name, values in columns.items()}


class Confusion(NamedTuple):
    names: list[str]
    # By the expert's class and the object's. A further row has the false objects, and a further column the misses.
    amounts: Floats
    # Of all that the row has, also in classes that are not named.
    shares: Floats


def confusion(study: Study, plan: Plan, objects: Objects, most: int) -> Confusion:
    """Among the commonest classes, under a matching that takes no notice of class."""
    names, blind = study.class_names, replace(study, experts=replace(study.experts, classes=None))
    theirs, ours, amounts = _Tally.of(study, Scorer(blind, plan), objects)
    rows, columns = (np.bincount(side, amounts, len(names) + 1) for side in (theirs, ours))
    shown = sorted(np.argsort(-(rows + columns)[:-1], kind="stable")[:most].tolist(), key=names.__getitem__)
    places, table = np.full(len(names) + 1, -1), np.zeros((len(shown) + 2, len(shown) + 2))
    kept = [*shown, len(names)]
    places[kept] = range(len(kept))
    table[places[theirs], places[ours]] = amounts  # The other classes fall into a spare row and column.
    table = table[:-1, :-1]
    return Confusion([names[number] for number in shown], table, table / np.maximum(rows[kept, None], 1))
