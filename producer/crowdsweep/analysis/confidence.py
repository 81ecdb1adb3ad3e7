"""The probability that the expert would have marked an object, from what the volunteers' marks say of it."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdsweep.analysis.classes import class_share
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.logistic import Fit, fit_by_newton, probability
from crowdsweep.analysis.matches import NONE, find_matches
from crowdsweep.analysis.units import unit_of_image
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.scoring.folds import assign_folds
from crowdsweep_common.scoring.objects import Objects

_BINS = 10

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
    if objects.classes is not None:
        features["class_share"] = class_share(objects)
    return features


@dataclass(frozen=True)
class Calibration:
    """How good the confidence is on images that it was not fitted on."""

    objects: int
    brier: float
    # That of giving every object the share of the other folds' objects that match.
    constant_brier: float
    # The reliability curve: for each bin of objects, its mean confidence, the share that match, and its size.
    predicted: list[float]
    observed: list[float]
    sizes: list[int]


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Learns from the objects on the expert's images. Each array has an entry for each of those."""

    features: Features
    # The share of the image's experts who marked the object.
    marked: Floats
    folds: Integers
    fit: Fit

    @classmethod
    def of(cls, sweep: FinishedSweep, objects: Objects, fit: Fit) -> "Calibrator":
        matches = find_matches(sweep.evaluator.score, objects)
        found = (matches.objects != NONE) & (matches.experts != NONE)
        marked = np.bincount(matches.objects[found], matches.weights[found], len(objects)).clip(max=1)
        study, plan = sweep.study, sweep.manifest.plan
        folds = assign_folds(study, plan.folds, plan.seed) if sweep.manifest.folds_made > 1 else unit_of_image(study)
        return cls(describe_objects(objects), marked, folds[objects.images], fit)

    def within(self, names: Container[str]) -> "Calibrator":
        """Another table may lack a feature's cause, such as the users."""
        return replace(self, features={name: values for name, values in self.features.items() if name in names})

    @cached_property
    def _table(self) -> Floats:
        return np.column_stack(list(self.features.values()))

    def confidence(self, features: Features) -> Floats:
        model = self._learn(np.ones(len(self.marked), bool), self.features_help)
        return model(np.column_stack([features[name] for name in self.features]))

    @cached_property
    def features_help(self) -> bool:
        """Otherwise every object gets the constant. With objects in just one fold there is no telling."""
        return not self._can_hold_out or self._brier(self._predictions) < self._brier(self._constants)

    @cached_property
    def calibration(self) -> Calibration | None:
        if not self._can_hold_out:
            return None
        predictions = self._predictions if self.features_help else self._constants
        _, bins = np.unique(np.minimum((predictions * _BINS).astype(int), _BINS - 1), return_inverse=True)
        sizes = np.bincount(bins)
        predicted, observed = ((np.bincount(bins, values) / sizes).tolist() for values in (predictions, self.marked))
        briers = self._brier(predictions), self._brier(self._constants)
        return Calibration(len(predictions), *briers, predicted, observed, sizes.tolist())

    @property
    def _can_hold_out(self) -> bool:
        return bool(self.folds.min() < self.folds.max())

    @cached_property
    def _predictions(self) -> Floats:
        return self._out_of_fold(with_features=True)

    @cached_property
    def _constants(self) -> Floats:
        return self._out_of_fold(with_features=False)

    def _brier(self, predictions: Floats) -> float:
        """Against each of an image's experts in turn."""
        return float(np.mean(self.marked * (1 - predictions) ** 2 + (1 - self.marked) * predictions**2))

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
        coefficients = self.fit((np.vstack([known, centre]) - centre) / scale, marked)
        return lambda table: probability((table - centre) / scale, coefficients)


def calibration(sweep: FinishedSweep) -> Calibration | None:
    """What `apply --confidence` would find for the best row. None against counts, or with too few objects."""
    if sweep.study.counts is not None or not len(sweep.best_objects):
        return None
    return Calibrator.of(sweep, sweep.best_objects, fit_by_newton).calibration
