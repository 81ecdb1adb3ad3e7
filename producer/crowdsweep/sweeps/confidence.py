"""Confidence: the probability that the expert would have marked an object, and what a cut on it keeps.

It is a logistic regression on what the volunteers' marks say of each object, learned from the expert's images of a
sweep. The report and `apply` both take it from here. It is always checked on images that it was not fitted to.
"""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.matches import NONE, find_matches
from crowdsweep.sweeps.tables import SHOWN_DECIMALS
from crowdsweep.sweeps.validation import held_out_interval
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.consensus_grouping import batches_of
from crowdsweep_common.clustering.given import scores_of
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.evaluator import Evaluator, Scorer
from crowdsweep_common.grid import Combination, ranges_of
from crowdsweep_common.scoring.objects import NOISE, Objects
from crowdsweep_common.scoring.scores import AGAINST_MARKS
from crowdsweep_common.study.turns import first_viewers, random_turns

Features = dict[str, Floats]

_BINS = 10
_MARKS_AT_ONCE = 200_000
# Images are cut to fewer viewers in one order after another, until about so many expert marks have been seen.
_ENOUGH_MARKS = 3000
_MOST_ORDERS = 5
# The eagerness of a volunteer who saw none of the images that are to be rated.
_STRANGER = 0.01
_PRECISION = next(score for score in AGAINST_MARKS.scores if score.name == "precision")


def describe_objects(objects: Objects) -> Features:
    """All the features that these marks allow, each with a value for every object."""
    marks = objects.marks
    largest = np.zeros(len(marks.names))
    np.maximum.at(largest, objects.images, objects.sizes)
    features = {
        "marks": np.log(objects.sizes),
        "marks_against_the_largest": np.log(objects.sizes / largest[objects.images]),
        "scatter": _scatter(objects),
    }
    if marks.users_are_known:
        features["volunteers"] = np.log(objects.volunteers)
        if marks.viewers.counts[objects.images].all():
            features["share"] = objects.share
            features["log_share"] = np.log(objects.share)
    if marks.scores is not None:
        features["score"] = scores_of(objects)
    if objects.classes is not None:
        features["class_share"] = objects.class_vote.shares
    return features


def _scatter(objects: Objects) -> Floats:
    """The mean distance of each object's marks from it. Batch by batch, so that no array has a row for every mark."""
    marks = objects.marks
    totals = np.zeros(len(objects))
    for images in batches_of(marks.starts, range(len(marks.names)), _MARKS_AT_ONCE):
        rows = slice(marks.starts[images.start], marks.starts[images.stop])
        labels = objects.labels[rows]
        firsts = np.repeat(objects.starts[images.start : images.stop], marks.sizes[images.start : images.stop])
        owners = (firsts + labels)[labels != NOISE]
        distances = marks.shape.distance(marks.geometry[rows][labels != NOISE], objects.geometry[owners])
        np.add.at(totals, owners, distances)
    return np.asarray(totals / objects.sizes)


@dataclass(frozen=True)
class Calibration:
    """How good the confidence is on held-out images."""

    objects: int
    brier: float
    # That of giving every object the share of the other folds' objects that match.
    constant_brier: float
    # The reliability curve: for each bin of objects, its mean confidence, the share that match, and its size.
    predicted: list[float]
    observed: list[float]
    sizes: list[int]


class Forecasts(NamedTuple):
    """An entry for each object on the expert's images, predicted from the other folds."""

    confidence: Floats
    constant: Floats
    # The share of the image's experts who marked the object.
    marked: Floats
    weights: Floats
    images: Integers

    @classmethod
    def mixed(cls, parts: Sequence[tuple["Forecasts", float]]) -> "Forecasts":
        """All these forecasts together, each counting by its share."""
        weighted = [part._replace(weights=part.weights * share) for part, share in parts]
        return cls(*map(np.concatenate, zip(*weighted, strict=True)))

    def brier(self, predictions: Floats) -> float:
        """The mean squared error of these predictions, against each of an image's experts in turn."""
        errors = self.marked * (1 - predictions) ** 2 + (1 - self.marked) * predictions**2
        return float(np.average(errors, weights=self.weights))

    def calibration(self) -> Calibration:
        tenths = np.minimum((self.confidence * _BINS).astype(int), _BINS - 1)
        _, bins = np.unique(tenths, return_inverse=True)
        sizes = np.bincount(bins, self.weights)
        whole_sizes = np.ceil(sizes).astype(int).tolist()
        return Calibration(
            objects=sum(whole_sizes),
            brier=self.brier(self.confidence),
            constant_brier=self.brier(self.constant),
            predicted=(np.bincount(bins, self.confidence * self.weights) / sizes).tolist(),
            observed=(np.bincount(bins, self.marked * self.weights) / sizes).tolist(),
            sizes=whole_sizes,
        )


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Learns the confidence from the objects on the expert's images. Each array has an entry for each of those."""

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
        return cls(describe_objects(objects), marked, objects.images, _folds_of(sweep)[objects.images])

    @classmethod
    def with_fewer_viewers(
        cls, sweep: FinishedSweep, combination: Combination, viewers: int, views_by_name: dict[str, int]
    ) -> "Calibrator":
        """From the expert's images cut to so many viewers, in a few random orders.

        Volunteers differ, so those with the most views of the images that are to be rated are the first to be kept.
        """
        study = sweep.study.aligned
        plan = sweep.evaluator.plan
        everyone = study.volunteers.viewers
        views_there = np.array([views_by_name.get(name, 0) for name in study.volunteers.user_names])
        eagerness = views_there[everyone.users] / np.bincount(everyone.users)[everyone.users] + _STRANGER
        random = np.random.default_rng(plan.seed)
        orders = min(math.ceil(_ENOUGH_MARKS / (len(study.experts) + 1)), _MOST_ORDERS)
        parts = []
        for _ in range(orders):
            marks = first_viewers(study.volunteers, random_turns(everyone, random, eagerness), viewers)
            cut = replace(study, volunteers=marks, fitted=fit(marks, plan, sweep.manifest.grid.axes))
            evaluator = Evaluator(cut, plan, ranges_of(combination))
            parts.append(cls.of(sweep, evaluator.score, evaluator.objects(combination)))
        return cls(
            features={name: np.concatenate([part.features[name] for part in parts]) for name in parts[0].features},
            marked=np.concatenate([part.marked for part in parts]),
            images=np.concatenate([part.images for part in parts]),
            folds=np.concatenate([part.folds for part in parts]),
            orders=orders,
        )

    def within(self, names: Container[str]) -> "Calibrator":
        """With only these features. Another table may lack a feature's cause, such as the users."""
        return replace(self, features={name: values for name, values in self.features.items() if name in names})

    def confidence(self, features: Features) -> Floats:
        """Of any objects, as learned from all the expert's images."""
        predict = self._learn(np.ones(len(self.marked), bool), self.features_help)
        return predict(np.column_stack([features[name] for name in self.features]))

    @property
    def features_help(self) -> bool:
        """Otherwise every object gets the constant. With objects in just one fold there is no telling."""
        if self.forecasts is None:
            return len(self.marked) > 0
        return self.forecasts.confidence is not self.forecasts.constant

    @cached_property
    def forecasts(self) -> Forecasts | None:
        """None if the objects are all in one fold."""
        if len(np.unique(self.folds)) < 2:
            return None
        confidence = self._out_of_fold(with_features=True)
        constant = self._out_of_fold(with_features=False)
        forecasts = Forecasts(confidence, constant, self.marked, np.full(len(constant), 1 / self.orders), self.images)
        if forecasts.brier(confidence) < forecasts.brier(constant):
            return forecasts
        return forecasts._replace(confidence=constant)

    @cached_property
    def _table(self) -> Floats:
        return np.column_stack(list(self.features.values()))

    def _out_of_fold(self, with_features: bool) -> Floats:
        predictions = np.empty(len(self.marked))
        for fold in np.unique(self.folds):
            inside = self.folds == fold
            predictions[inside] = self._learn(~inside, with_features)(self._table[inside])
        return predictions

    def _learn(self, rows: Flags, with_features: bool) -> Callable[[Floats], Floats]:
        """A function from a table of features to the confidence, fitted to these rows."""
        # One more object, average and half marked, keeps the answer short of 1 where every object matches.
        marked = np.append(self.marked[rows], 0.5)
        if not with_features:
            return lambda table: np.full(len(table), marked.mean())
        from sklearn.linear_model import LogisticRegression

        known = self._table[rows]
        centre = known.mean(axis=0)
        varies = known.std(axis=0) > 1e-9 * np.abs(known).max(axis=0)
        scale = np.where(varies, known.std(axis=0), np.inf)
        standard = (np.vstack([known, centre]) - centre) / scale
        # An object that a share of the experts marked is there twice: as marked by that share, and as not by the rest.
        model = LogisticRegression(tol=1e-6, max_iter=1000)
        model.fit(np.vstack([standard, standard]), np.repeat([1, 0], len(marked)), np.append(marked, 1 - marked))

        def predict(table: Floats) -> Floats:
            if not len(table):
                return np.empty(0)
            return np.asarray(model.predict_proba((table - centre) / scale)[:, 1])

        return predict


def _folds_of(sweep: FinishedSweep) -> Integers:
    """Each image's fold. Where there are too few images for the sweep's folds, each is one."""
    return sweep.folds if sweep.manifest.folds_made > 1 else sweep.units


def best_forecasts(sweep: FinishedSweep) -> Forecasts | None:
    """What `apply --confidence` finds for the best row. None against counts, or with too few objects."""
    if sweep.study.counts is not None:
        return None
    return Calibrator.of(sweep, sweep.evaluator.score, sweep.best_objects).forecasts


class Cut(NamedTuple):
    # The least confidence that is kept.
    confidence: float
    # On held-out images: the share of the kept objects that the expert marked, and of the expert's marks that are kept.
    purity: float
    completeness: float
    # Holds the purity on as many new images 95% of the time. None if the kept objects are on one image, or one group.
    interval: list[float] | None


class PurityCurve:
    """What each cut keeps of the held-out objects. Its arrays run from the strictest cut to the one that keeps all."""

    def __init__(self, forecasts: Forecasts, sweep: FinishedSweep) -> None:
        self._forecasts = forecasts
        self._units = sweep.units
        self._folds = _folds_of(sweep)[forecasts.images]
        # Each fold's constant is lowest where the fold itself is best, and tells no objects apart.
        constant = np.average(forecasts.marked, weights=forecasts.weights)
        confidence = np.where(forecasts.confidence == forecasts.constant, constant, forecasts.confidence)
        # An object is kept by its first cut, and by all later ones.
        falling, self._first_cut = np.unique(-confidence.round(SHOWN_DECIMALS), return_inverse=True)
        self.confidence = np.append(-falling[:-1], 0)
        self.kept, self.marked = self._totals(forecasts.weights)
        self.purity = _cautious_purity(self.kept, self.marked)
        self.completeness = self.marked / max(float(sweep.outcomes.totals["experts"][0]), 1)

    def cut_for(self, purity: float) -> Cut | None:
        """Of the cuts that reach this purity, the one that keeps most."""
        if self.purity.max() < purity:
            return None
        place = _place_for(purity, self.purity)
        return Cut(
            confidence=float(self.confidence[place]),
            purity=float(self.purity[place]),
            completeness=float(self.completeness[place]),
            interval=self._interval(purity, place),
        )

    def _totals(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each cut, the objects that it keeps, and those of them that the expert marked."""
        kept = np.bincount(self._first_cut, weights)
        marked = np.bincount(self._first_cut, weights * self._forecasts.marked)
        return kept.cumsum(), marked.cumsum()

    def _interval(self, purity: float, place: int) -> list[float] | None:
        """A cut flatters the images that it was chosen on. So here each fold's is chosen on the other folds."""
        forecasts = self._forecasts
        if len(np.unique(self._units[forecasts.images[self._first_cut <= place]])) < 2:
            return None
        kept = np.zeros(len(forecasts.weights))
        for fold in np.unique(self._folds):
            inside = self._folds == fold
            elsewhere = _cautious_purity(*self._totals(forecasts.weights * ~inside))
            kept += forecasts.weights * (inside & (self._first_cut <= _place_for(purity, elsewhere)))
        by_image = {
            "clusters": np.bincount(forecasts.images, kept, len(self._units)).astype(float),
            "matches": np.bincount(forecasts.images, kept * forecasts.marked, len(self._units)).astype(float),
        }
        found = float(self.purity[place])
        # The new images vary as much as the expert's, which doubles the variance.
        interval = held_out_interval(by_image, self._units, _PRECISION, found, variance_times=2)
        if interval is None:
            return None
        return [min(interval[0], round(found, SHOWN_DECIMALS)), max(interval[1], round(found, SHOWN_DECIMALS))]


def _cautious_purity(kept: Floats, marked: Floats) -> Floats:
    """One more object, half marked, keeps a handful of lucky ones from proving a purity."""
    return (marked + 0.5) / (kept + 1)


def _place_for(purity: float, curve: Floats) -> int:
    """The last cut that reaches the purity or, if none does, the purest."""
    return int(np.flatnonzero(curve >= min(purity, curve.max()))[-1])
