"""`apply --confidence` and `--purity`: each object's confidence, learned from the sweep that gave the setting."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.setting import Setting
from crowdsweep.sweeps.confidence import Calibrator, Cut, Forecasts, PurityCurve, describe_objects
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.loading import finished_sweep
from crowdsweep.sweeps.tables import SHOWN_DECIMALS
from crowdsweep.sweeps.viewers import UNCUT, UsualViewers
from crowdsweep.writing.files import PathLike
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError, counted, require_number
from crowdsweep_common.findings import note, warn
from crowdsweep_common.grid import Combination
from crowdsweep_common.log import log
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import Marks

# Up to a tenth of the expert's own images have unusually few viewers. A table with twice that share is unlike them.
_UNLIKE_SHARE = 0.2


class Ratings(NamedTuple):
    """The confidence of some objects, and where it came from."""

    confidence: Floats
    # By level: the number of viewers to which the expert's images were cut, or UNCUT.
    calibrators: dict[int, Calibrator]
    # The images with marks at each level.
    images: dict[int, int]

    @property
    def forecasts(self) -> Forecasts | None:
        """What the confidence is checked by. For a table like the expert's images, just what the report shows."""
        total = sum(self.images.values())
        if self.images.get(UNCUT, 0) >= (1 - _UNLIKE_SHARE) * total:
            return self.calibrators[UNCUT].forecasts
        parts = []
        for level, calibrator in self.calibrators.items():
            if calibrator.forecasts:
                parts.append((calibrator.forecasts, self.images[level] / total))
        return Forecasts.mixed(parts) if parts else None


@dataclass(frozen=True)
class ConfidenceModel:
    """Gives one setting's objects their confidence, as learned from the expert's images of a sweep."""

    sweep: FinishedSweep
    combination: Combination
    # Fitted to the expert's images with all their viewers.
    uncut: Calibrator
    # The purity that is wanted, if the objects are to be cut on their confidence.
    purity: float | None = None

    def rate(self, objects: Objects) -> Ratings:
        marks = objects.marks
        features = describe_objects(objects)
        level_of_image = self._levels(marks) if len(objects) else np.full(len(marks.names), UNCUT)
        levels, counts = np.unique(level_of_image[marks.sizes > 0], return_counts=True)
        images = dict(zip(levels.tolist(), counts.tolist(), strict=True)) or {UNCUT: 0}
        confidence = np.empty(len(objects))
        calibrators = {}
        for level in images:
            calibrator = self.uncut
            if level != UNCUT:
                views = _views_by_name(marks, np.flatnonzero(level_of_image == level))
                calibrator = Calibrator.with_fewer_viewers(self.sweep, self.combination, level, views)
            calibrators[level] = calibrator.within(features)
            rows = level_of_image[objects.images] == level
            confidence[rows] = calibrators[level].confidence({name: each[rows] for name, each in features.items()})
        return Ratings(confidence, calibrators, images)

    def _levels(self, marks: Marks) -> Integers:
        """For each image, the number of viewers to which the expert's images are cut so as to be like it, or UNCUT."""
        own = self.sweep.study.aligned.volunteers
        usual = UsualViewers.of(own)
        if not (usual and own.users_are_known and UsualViewers.of(marks)):
            return np.full(len(marks.names), UNCUT)
        levels = usual.levels(marks.viewers.counts)
        if np.mean(levels[marks.sizes > 0] != UNCUT) <= _UNLIKE_SHARE:
            # The odd image with few viewers may have them for a reason, which the expert's own such images show best.
            levels[marks.viewers.counts >= own.viewers.counts[own.sizes > 0].min()] = UNCUT
        return levels


def _views_by_name(marks: Marks, images: Integers) -> dict[str, int]:
    """How many of these images each volunteer saw."""
    views = np.bincount(marks.viewers.take(images).users, minlength=len(marks.user_names))
    return dict(zip(marks.user_names, views.tolist(), strict=True))


def fit_confidence(source: PathLike | None, setting: Setting, purity: float | None = None) -> ConfidenceModel:
    """Learn from the sweep at `source`. One that has nothing to learn from is refused."""
    option = "--confidence"
    if purity is not None:
        option = "--purity"
        purity = require_number("purity", purity, 0, 1)
    if source is None:
        raise InputError(f"{option} is learned from the expert's images of a sweep, so it needs --from.")
    sweep = finished_sweep(source)
    if sweep.study.counts is not None:
        raise InputError(f"{option} needs the expert's marks, and this sweep has only counts (--count-column).")
    combination = {name: value for name, (value,) in setting.values.items()}
    objects = sweep.evaluator.objects(combination)
    if not len(objects):
        raise InputError(f"{option} has nothing to learn from: this setting finds no object on the expert's images.")
    return ConfidenceModel(sweep, combination, Calibrator.of(sweep, sweep.evaluator.score, objects), purity)


def with_rater(catalogue: Catalogue, source: PathLike | None) -> Catalogue:
    """The same catalogue, whose groups are ranked by their confidence wherever the sweep gives a useful one."""
    try:
        model = fit_confidence(source, catalogue.setting)
    except InputError:
        return catalogue
    if not model.uncut.features_help:
        return catalogue
    return replace(catalogue, rater=lambda groups: model.rate(groups).confidence)


def with_confidence(catalogue: Catalogue, model: ConfidenceModel) -> Catalogue:
    """The catalogue with a column `confidence`. If the model has a purity, with only the objects that reach it."""
    ratings = model.rate(catalogue.objects)
    record = _describe(ratings)
    confidence = ratings.confidence.round(SHOWN_DECIMALS)
    if model.purity is not None:
        cut = _cut_for(model.purity, model.sweep, ratings.forecasts)
        record["cut"] = cut._asdict() | {"for_purity": model.purity}
        kept = confidence >= cut.confidence
        catalogue = catalogue.keeping(kept)
        confidence = confidence[kept]
    return catalogue.adding({"confidence": confidence}, {"confidence": record})


def _describe(ratings: Ratings) -> dict[str, Any]:
    """Say how the confidence was learned and how good it is, and give the same for the record."""
    helpful = [calibrator for calibrator in ratings.calibrators.values() if calibrator.features_help]
    record: dict[str, Any] = {"features": list(helpful[0].features) if helpful else []}
    fewer = [level for level in ratings.images if level != UNCUT]
    if fewer:
        images = sum(ratings.images[level] for level in fewer)
        note(
            f"{counted(images, 'image')} had fewer viewers than the expert's. Their confidence is learned from the "
            f"expert's images cut to as few: {', '.join(map(str, fewer))}."
        )
        record["cut_to_viewers"] = fewer
    forecasts = ratings.forecasts
    if forecasts:
        found = forecasts.calibration()
        log.info(
            f"Confidence, from {counted(found.objects, 'object')} on the expert's images: out-of-fold Brier score "
            f"{found.brier:#.3g}, against {found.constant_brier:#.3g} for a constant."
        )
        record |= vars(found)
    else:
        warn("Confidence cannot be checked, as the objects on the expert's images are all in one fold.")
    if not helpful:
        warn("The marks do not tell which objects the expert marked, so all objects get the same confidence.")
    return record


def _cut_for(purity: float, sweep: FinishedSweep, forecasts: Forecasts | None) -> Cut:
    if forecasts is None:
        raise InputError("--purity is chosen on held-out images, and the objects on the expert's are all in one fold.")
    curve = PurityCurve(forecasts, sweep)
    cut = curve.cut_for(purity)
    if cut is None:
        purest = curve.purity.argmax()
        raise InputError(
            f"--purity {purity:g} cannot be reached. On held-out images the best cut gives {curve.purity[purest]:.3f}, "
            f"with a completeness of {curve.completeness[purest]:.3f}. Ask for less, check the doubtful objects by "
            "eye, or sweep on more of the expert's images."
        )
    kept = f"a confidence of {cut.confidence:g} or more" if cut.confidence else "any confidence"
    log.info(
        f"Kept the objects with {kept}. On held-out images that gives a purity of {cut.purity:.3f}, and leaves a "
        f"completeness of {cut.completeness:.3f}, against {curve.completeness[-1]:.3f} with no cut."
    )
    if cut.interval:
        low, high = cut.interval
        log.info(f"That purity is an estimate, with a 95% interval of {low:.3f} to {high:.3f}.")
    else:
        warn("That purity may be far off: it rests on just one of the expert's images, or groups of images.")
    return cut
