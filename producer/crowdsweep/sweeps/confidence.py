"""What a cut on confidence keeps: how pure the catalogue becomes, and how complete it stays."""

import math
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.matches import NONE, find_matches
from crowdsweep.sweeps.tables import SHOWN_DECIMALS
from crowdsweep.sweeps.validation import held_out_interval
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.given import scores_of
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.errors import InputError
from crowdsweep_common.evaluator import Evaluator, Scorer
from crowdsweep_common.grid import Combination, ranges_of
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import AGAINST_MARKS
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.turns import first_viewers, random_turns

# How good the confidence is on images that it was not fitted on.

_BINS = 10


@dataclass(frozen=True)
class Calibration:
    objects: int
    brier: float
    # That of giving every object the share of the other folds' objects that match.
    constant_brier: float
    # The reliability curve: for each bin of objects, its mean confidence, the share that match, and its size.
    predicted: list[float]
    observed: list[float]
    sizes: list[int]


class Forecasts(NamedTuple):
    """An entry for each object on the expert's images, from the other folds."""

    confidence: Floats
    constant: Floats
    # The share of the image's experts who marked the object.
    marked: Floats
    weights: Floats
    images: Integers

    @classmethod
    def mixed(cls, parts: Sequence[tuple["Forecasts", float]]) -> "Forecasts":
        """Each part with its share."""
        weighted = (part._replace(weights=part.weights * share) for part, share in parts)
        return cls(*map(np.concatenate, zip(*weighted, strict=True)))

    def brier(self, predictions: Floats) -> float:
        """Against each of an image's experts in turn."""
        errors = self.marked * (1 - predictions) ** 2 + (1 - self.marked) * predictions**2
        return float(np.average(errors, weights=self.weights))

    def calibration(self) -> Calibration:
        _, bins = np.unique(np.minimum((self.confidence * _BINS).astype(int), _BINS - 1), return_inverse=True)
        sizes = np.bincount(bins, self.weights)
        predicted, observed = (
            (np.bincount(bins, values * self.weights) / sizes).tolist() for values in (self.confidence, self.marked)
        )
        briers, whole = (self.brier(self.confidence), self.brier(self.constant)), np.ceil(sizes).astype(int).tolist()
        return Calibration(sum(whole), *briers, predicted, observed, whole)


# Ridge logistic regression, equal to scikit-learn's with C = 1. Importing that would add a second to each sweep.

_TOLERANCE, _MOST_STEPS = 1e-8, 100


def probability(table: Floats, coefficients: Floats) -> Floats:
    return np.asarray((1 + np.tanh((table @ coefficients[:-1] + coefficients[-1]) / 2)) / 2)


def fit_logistic(table: Floats, positive: Floats) -> Floats:
    """From the features, and the share of each row that is positive, to the slopes and then the intercept."""
    design, ridge = np.column_stack([table, np.ones(len(table))]), np.append(np.ones(table.shape[1]), 0)
    coefficients, gained = np.zeros(len(ridge)), np.inf
    for _ in range(_MOST_STEPS):
        predicted = probability(table, coefficients)
        gradient = design.T @ (predicted - positive) + ridge * coefficients
        # Just where its newton-cholesky solver stops, or the last decimal of a confidence could differ.
        if max(np.abs(gradient).max(), gained) <= _TOLERANCE * len(table):
            break
        curvature = (design.T * (predicted * (1 - predicted))) @ design + np.diag(ridge)
        step = np.linalg.solve(curvature, gradient)
        coefficients, gained = coefficients - step, step @ gradient / 2
    return coefficients


# The probability that the expert would have marked an object, from what the volunteers' marks say of it.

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


_PRECISION = next(score for score in AGAINST_MARKS.scores if score.name == "precision")


class Cut(NamedTuple):
    # The least confidence that is kept.
    confidence: float
    # On held-out images: the share of the kept objects that the expert marked, and of the expert's marks that are kept.
    purity: float
    completeness: float
    # The purity's, at 95%. None if the kept objects are all on one image, or in one group.
    interval: list[float] | None


class PurityCurve:
    """Its arrays have the fields of each `Cut`, from the strictest to the one that keeps all."""

    def __init__(self, forecasts: Forecasts, sweep: FinishedSweep) -> None:
        self._forecasts, self._units = forecasts, sweep.units
        # Each fold's constant is lowest where the fold itself is best, and tells no objects apart.
        constant = np.average(forecasts.marked, weights=forecasts.weights)
        confidence = np.where(forecasts.confidence == forecasts.constant, constant, forecasts.confidence)
        # An object is kept by its first cut, and by all later ones.
        falling, self._first_cut = np.unique(-confidence.round(SHOWN_DECIMALS), return_inverse=True)
        kept, marked = (
            np.bincount(self._first_cut, forecasts.weights * each).cumsum() for each in (1, forecasts.marked)
        )
        self.confidence = np.append(-falling[:-1], 0)
        # One more object, half marked, keeps a handful of lucky ones from proving a purity.
        self.purity = (marked + 0.5) / (kept + 1)
        self.completeness = marked / max(float(sweep.outcomes.totals["experts"][0]), 1)

    def cut_for(self, purity: float) -> Cut | None:
        """The one that keeps most."""
        enough = np.flatnonzero(self.purity >= purity)
        return self._at(enough[-1]) if len(enough) else None

    @property
    def purest(self) -> Cut:
        return self._at(self.purity.argmax())

    def _at(self, place: np.intp) -> Cut:
        forecasts, purity = self._forecasts, float(self.purity[place])
        kept = forecasts.weights * (self._first_cut <= place)
        by_image = {
            "clusters": np.bincount(forecasts.images, kept, len(self._units)).astype(float),
            "matches": np.bincount(forecasts.images, kept * forecasts.marked, len(self._units)).astype(float),
        }
        interval = held_out_interval(by_image, self._units, _PRECISION, purity)
        return Cut(float(self.confidence[place]), purity, float(self.completeness[place]), interval)
