"""The probability that the expert would have marked an object, from what the volunteers' marks say of it."""

import math
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdsweep.analysis.confidence.forecasts import Forecasts
from crowdsweep.analysis.confidence.logistic import fit_logistic, probability
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.matches import NONE, find_matches
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.given import scores_of
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.errors import InputError
from crowdsweep_common.evaluator import Evaluator, Scorer
from crowdsweep_common.grid import Combination, ranges_of
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.turns import first_viewers, random_turns

# Images are cut in one order after another, until about so many expert marks have been seen.
_ENOUGH_MARKS, _MOST_ORDERS = 3000, 5
# The eagerness of a volunteer who saw none of the images that are to be rated.
_STRANGER = 0.01

Features = dict[str, Floats]


def describe_objects(objects: Objects) -> Features:
    """All the features that these marks allow."""
    marks, owners, sizes = objects.marks, objects.owners, objects.sizes
    largest = np.zeros(len(marks.names))
    np.maximum.at(largest, objects.images, sizes)
    distances = marks.shape.distance(marks.geometry[objects.clustered], objects.geometry[owners])
    features = {
        "marks": np.log(sizes),
        "marks_against_the_largest": np.log(sizes / largest[objects.images]),
        "scatter": np.bincount(owners, distances, len(objects)) / sizes,
    }
    if marks.users_are_known:
        features["volunteers"] = np.log(objects.volunteers)
        if marks.viewers.counts[objects.images].all():
            features |= {"share": objects.share, "log_share": np.log(objects.share)}
    if marks.scores is not None:
        features["score"] = scores_of(objects)
    if objects.classes is not None:
        features["class_share"] = objects.class_vote.shares
    return features


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Learns from the objects on the expert's images. Each array has an entry for each of those."""

    features: Features
    # The share of the image's experts who marked the object.
    marked: Floats
    images: Integers
    folds: Integers
    # How many times each image is there, with other viewers.
    orders: int = 1

    @classmethod
    def of(cls, sweep: FinishedSweep, scorer: Scorer, objects: Objects) -> "Calibrator":
        matches = find_matches(scorer, objects)
        found = (matches.objects != NONE) & (matches.experts != NONE)
        marked = np.bincount(matches.objects[found], matches.weights[found], len(objects)).clip(max=1)
        folds = sweep.folds if sweep.manifest.folds_made > 1 else sweep.units
        return cls(describe_objects(objects), marked, objects.images, folds[objects.images])

    @classmethod
    def with_fewer_viewers(
        cls, sweep: FinishedSweep, combination: Combination, viewers: int, like: Marks
    ) -> "Calibrator":
        """From the expert's images cut to so many viewers, in a few random orders.

        Volunteers differ, so those who saw the images `like` are the first to be kept.
        """
        study, plan = sweep.study.aligned, sweep.evaluator.plan
        random, eagerness, parts = np.random.default_rng(plan.seed), _eagerness(study.volunteers, like), []
        for _ in range(min(math.ceil(_ENOUGH_MARKS / (len(study.experts) + 1)), _MOST_ORDERS)):
            marks = first_viewers(study.volunteers, random_turns(study.volunteers.viewers, random, eagerness), viewers)
            cut = replace(study, volunteers=marks)
            with suppress(InputError):  # So few viewers teach an algorithm less, and one alone may teach it nothing.
                cut = replace(cut, fitted=fit(marks, plan))
            evaluator = Evaluator(cut, plan, ranges_of(combination))
            parts.append(cls.of(sweep, evaluator.score, evaluator.objects(combination)))
        features = {name: np.concatenate([part.features[name] for part in parts]) for name in parts[0].features}
        columns = zip(*((part.marked, part.images, part.folds) for part in parts), strict=True)
        marked, images, folds = map(np.concatenate, columns)
        return cls(features, marked, images, folds, len(parts))

    def within(self, names: Container[str]) -> "Calibrator":
        """Another table may lack a feature's cause, such as the users."""
        return replace(self, features={name: values for name, values in self.features.items() if name in names})

    @cached_property
    def _table(self) -> Floats:
        return np.column_stack(list(self.features.values()))

    def confidence(self, features: Features) -> Floats:
        model = self._learn(np.ones(len(self.marked), bool), self.features_help)
        return model(np.column_stack([features[name] for name in self.features]))

    @property
    def features_help(self) -> bool:
        """Otherwise every object gets the constant. With objects in just one fold there is no telling."""
        return self.forecasts.confidence is not self.forecasts.constant if self.forecasts else bool(len(self.marked))

    @cached_property
    def forecasts(self) -> Forecasts | None:
        if len(np.unique(self.folds)) < 2:
            return None
        confidence, constant = self._out_of_fold(with_features=True), self._out_of_fold(with_features=False)
        found = Forecasts(confidence, constant, self.marked, np.full(len(constant), 1 / self.orders), self.images)
        return found if found.brier(confidence) < found.brier(constant) else found._replace(confidence=constant)

    def _out_of_fold(self, with_features: bool) -> Floats:
        predictions = np.empty(len(self.marked))
        for fold in np.unique(self.folds):
            inside = self.folds == fold
            predictions[inside] = self._learn(~inside, with_features)(self._table[inside])
        return predictions

    def _learn(self, rows: Flags, with_features: bool) -> Callable[[Floats], Floats]:
        """One more object, average and half marked, keeps the answer short of 1 where every object matches."""
        known, marked = self._table[rows], np.append(self.marked[rows], 0.5)
        if not with_features:
            return lambda table: np.full(len(table), marked.mean())
        centre, varies = known.mean(axis=0), known.std(axis=0) > 1e-9 * np.abs(known).max(axis=0)
        scale = np.where(varies, known.std(axis=0), np.inf)
        coefficients = fit_logistic((np.vstack([known, centre]) - centre) / scale, marked)
        return lambda table: probability((table - centre) / scale, coefficients)


def _eagerness(marks: Marks, like: Marks) -> Floats:
    """For each of the viewers of `marks`, how much more often that volunteer is a viewer of `like`."""
    there = dict(zip(like.user_names, np.bincount(like.viewers.users).tolist(), strict=False))
    users, views = marks.viewers.users, np.array([there.get(name, 0) for name in marks.user_names])
    return np.asarray(views[users] / np.bincount(users)[users] + _STRANGER)


def best_forecasts(sweep: FinishedSweep) -> Forecasts | None:
    """What `apply --confidence` would find for the best row. None against counts, or with too few objects."""
    if sweep.study.counts is not None:
        return None
    return Calibrator.of(sweep, sweep.evaluator.score, sweep.best_objects).forecasts
