"""Who matches whom: every match, false object and missed expert mark, and the scores that are tallied from those."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, starts_of, take_runs
from crowdsweep_common.evaluator import Scorer, make_objects
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import AGAINST_MARKS
from crowdsweep_common.study.study import Study

# In place of a row's number, where there is no such row.
NONE = -1
# The pairs of experts grow as the square of the experts, so they are scored a few at a time.
_MARKS_AT_ONCE = 25_000


class Matches(NamedTuple):
    """A row for each match, false object and missed expert mark.

    A reference is one expert's marks on one image. Each has its objects in their order, and then its missed marks.
    """

    # Rows of `Study.references`, of the objects, and of the references' marks. The last two may be NONE.
    references: Integers
    objects: Integers
    experts: Integers
    # 1 over the number of the image's experts, so that totals count each image once.
    weights: Floats


def find_matches(scorer: Scorer, objects: Objects) -> Matches:
    references = scorer.study.references
    partners = scorer.match(objects).partners
    reference_of_mark = references.marks.image_of_mark()
    matched = np.flatnonzero(partners != NONE)
    missed = np.flatnonzero(partners == NONE)

    # An image's objects are listed once for each of its references.
    starts, listed_objects = take_runs(objects.starts, references.images)
    their_marks = np.full(len(listed_objects), NONE)
    their_marks[starts[reference_of_mark[matched]] + partners[matched]] = matched

    reference_of_row = np.concatenate([run_of_item(starts), reference_of_mark[missed]])
    order = np.argsort(reference_of_row, kind="stable")
    experts_per_image = np.bincount(references.images)
    return Matches(
        references=reference_of_row[order],
        objects=np.concatenate([listed_objects, np.full(len(missed), NONE)])[order],
        experts=np.concatenate([their_marks, missed])[order],
        weights=1 / experts_per_image[references.images[reference_of_row[order]]],
    )


class _ClassPairs(NamedTuple):
    """How often each class of the expert's is matched with each of the crowd's. Only pairs that occur are listed.

    The classes are places in `Study.class_names`. The first number past those stands for no partner, and the second
    for a partner without a class.
    """

    of_expert: Integers
    of_crowd: Integers
    amounts: Floats


def _pair_classes(study: Study, matches: Matches, objects: Objects) -> _ClassPairs:
    assert objects.classes is not None
    assert study.reference_classes is not None
    no_partner = len(study.class_names)
    no_class = no_partner + 1
    span = no_partner + 2

    def classes_at(rows: Integers, classes: Integers) -> Integers:
        known = np.where(classes == NONE, no_class, classes)
        return np.append(known, no_partner)[rows]

    of_crowd = classes_at(matches.objects, objects.classes)
    of_expert = classes_at(matches.experts, study.reference_classes)
    # An expert's mark without a class agrees with whatever object it is matched with.
    of_expert = np.where((of_expert == no_class) & (matches.objects != NONE), of_crowd, of_expert)
    codes = of_expert * span + of_crowd
    pairs, pair_of_row = np.unique(codes, return_inverse=True)
    return _ClassPairs(pairs // span, pairs % span, np.bincount(pair_of_row, matches.weights).astype(float))


def class_scores(scorer: Scorer, objects: Objects) -> dict[str, list[Any]]:
    """classes.csv: each class's scores, from the counts pooled over the images."""
    names = scorer.study.class_names
    pairs = _pair_classes(scorer.study, find_matches(scorer, objects), objects)

    def by_class(classes: Integers, amounts: Floats) -> Floats:
        return np.bincount(classes, amounts, len(names))[: len(names)].astype(float)

    sums = {
        "clusters": by_class(pairs.of_crowd, pairs.amounts),
        "experts": by_class(pairs.of_expert, pairs.amounts),
        "matches": by_class(pairs.of_crowd, pairs.amounts * (pairs.of_crowd == pairs.of_expert)),
    }
    scores = AGAINST_MARKS.finish(sums)
    columns = {"precision": scores["precision"], "recall": scores["recall"], "F1": scores["pooled_F1"]} | sums
    order = sorted(range(len(names)), key=names.__getitem__)
    return {"class": sorted(names)} | {name: values[order].tolist() for name, values in columns.items()}


class Confusion(NamedTuple):
    """Which classes are taken for which."""

    names: list[str]
    # By the expert's class and the object's. A further row has the false objects, and a further column the misses.
    amounts: Floats
    # Of all that the row has, also in classes that are not named.
    shares: Floats


def confusion(study: Study, plan: Plan, objects: Objects, most: int) -> Confusion:
    """Among the `most` commonest classes, under a matching that takes no notice of class."""
    names = study.class_names
    no_partner = len(names)
    without_classes = replace(study, experts=replace(study.experts, classes=None))
    pairs = _pair_classes(study, find_matches(Scorer(without_classes, plan), objects), objects)

    row_totals = np.bincount(pairs.of_expert, pairs.amounts, no_partner + 2)
    column_totals = np.bincount(pairs.of_crowd, pairs.amounts, no_partner + 2)
    commonest = np.argsort(-(row_totals + column_totals)[:no_partner], kind="stable")[:most]
    shown = sorted(commonest.tolist(), key=names.__getitem__)
    kept = [*shown, no_partner]

    place_of = np.full(no_partner + 2, NONE)
    place_of[kept] = range(len(kept))
    rows = place_of[pairs.of_expert]
    columns = place_of[pairs.of_crowd]
    is_shown = (rows != NONE) & (columns != NONE)
    table = np.zeros((len(kept), len(kept)))
    table[rows[is_shown], columns[is_shown]] = pairs.amounts[is_shown]
    return Confusion([names[number] for number in shown], table, table / np.maximum(row_totals[kept, None], 1))


def expert_agreement(study: Study, plan: Plan) -> float:
    """The F1 of one expert's marks against another's: the mean over an image's pairs, then over the images with one.

    It is about the most that a crowd can score against them.
    """
    references = study.references
    images = references.images
    rows = np.arange(len(images))
    # Each reference is paired with the later ones of its image.
    later = np.searchsorted(images, images, side="right") - rows - 1
    batches = np.cumsum(later * (references.marks.sizes + 1)) // _MARKS_AT_ONCE

    totals = np.zeros(len(study.experts.names))
    for batch in np.unique(batches[later > 0]):
        in_batch = rows[batches == batch]
        starts = starts_of(later[in_batch])
        runs = run_of_item(starts)
        firsts = in_batch[runs]
        seconds = firsts + 1 + np.arange(len(runs)) - starts[runs]
        np.add.at(totals, images[firsts], _f1_of_pairs(study, plan, firsts, seconds))
    pairs = np.bincount(images, later)
    return float(np.mean(totals[pairs > 0] / pairs[pairs > 0]))


def _f1_of_pairs(study: Study, plan: Plan, firsts: Integers, seconds: Integers) -> Floats:
    """Each pair of references stands as an image, and each mark of its first expert as an object."""
    marks = study.references.marks
    first = marks.take(firsts).pooled(with_classes=study.scores_classes)
    second = marks.take(seconds).pooled(with_classes=study.scores_classes)
    labels = first.within_image(np.arange(len(first))).astype(np.int32)
    return Scorer(Study(first, second), plan)(make_objects(first, labels, None, plan))["f1"]
