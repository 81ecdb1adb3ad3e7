"""`apply --confidence`: each object's confidence, learned from the sweep that gave the setting."""

from dataclasses import dataclass, replace
from typing import Any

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
from crowdsweep_common.grid import Combination
from crowdsweep_common.log import log
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import Marks


@dataclass(frozen=True)
class Teacher:
    """A sweep, and what its expert's images say of one setting's objects."""

    sweep: FinishedSweep
    combination: Combination
    uncut: Calibrator
    # The precision that is wanted, if the objects are to be cut on their confidence.
    purity: float | None = None

    def calibrator(self, level: int, marks: Marks) -> Calibrator:
        if level == UNCUT:
            return self.uncut
        like = marks.take(np.flatnonzero(self.levels(marks) == level))
        return Calibrator.with_fewer_viewers(self.sweep, self.combination, level, like)

    def levels(self, marks: Marks) -> Integers:
        """For each image. The expert's images can be cut only if it is known who made each mark."""
        own = self.sweep.study.aligned.volunteers
        usual = UsualViewers.of(own) if own.users_are_known and UsualViewers.of(marks) else None
        return usual.levels(marks.viewers.counts) if usual else np.full(len(marks.names), UNCUT)


def teacher_for(source: PathLike | None, setting: Setting, purity: float | None = None) -> Teacher:
    option = "--confidence" if purity is None else "--purity"
    if purity is not None:
        purity = require_number("purity", purity, 0, 1)
    if source is None:
        raise InputError(f"{option} is learned from the expert's images of a sweep, so it needs --from.")
    sweep = finished_sweep(source)
    if sweep.study.counts is not None:
        raise InputError(f"{option} needs the expert's marks, and this sweep has only counts (--count-column).")
    combination = {name: value for name, (value,) in setting.values.items()}
    if not len(objects := sweep.evaluator.objects(combination)):
        raise InputError(f"{option} has nothing to learn from: this setting finds no object on the expert's images.")
    return Teacher(sweep, combination, Calibrator.of(sweep, sweep.evaluator.score, objects), purity)


def with_rater(catalogue: Catalogue, source: PathLike | None) -> Catalogue:
    """So that doubt comes from the confidence, wherever the sweep gives one that tells groups apart."""
    try:
        teacher = teacher_for(source, catalogue.setting)
    except InputError:
        return catalogue
    if not teacher.uncut.features_help:
        return catalogue
    return replace(catalogue, rater=lambda groups: _rate(teacher, groups)[0])


def _rate(teacher: Teacher, objects: Objects) -> tuple[Floats, list[Calibrator], Integers, Integers]:
    """The confidence; then for each level of viewers, its calibrator, the level itself and its number of images."""
    features, level_of_image = describe_objects(objects), teacher.levels(objects.marks)
    levels, images = np.unique(level_of_image[objects.marks.sizes > 0] if len(objects) else UNCUT, return_counts=True)
    calibrators = [teacher.calibrator(level, objects.marks).within(features) for level in levels.tolist()]
    confidence = np.empty(len(objects))
    for level, calibrator in zip(levels, calibrators, strict=True):
        rows = level_of_image[objects.images] == level
        confidence[rows] = calibrator.confidence({name: values[rows] for name, values in features.items()})
    return confidence, calibrators, levels, images


def with_confidence(catalogue: Catalogue, teacher: Teacher) -> Catalogue:
    """If the teacher has a purity, with only the objects that reach it."""
    confidence, calibrators, levels, images = _rate(teacher, catalogue.objects)
    helpful = [calibrator for calibrator in calibrators if calibrator.features_help]
    record: dict[str, Any] = {"features": list(helpful[0].features) if helpful else []}
    if fewer := levels[levels != UNCUT].tolist():
        log.info(
            f"{counted(images[levels != UNCUT].sum(), 'image')} had fewer viewers than the expert's. Their confidence "
            f"is learned from the expert's images cut to as few: {', '.join(map(str, fewer))}."
        )
        record["cut_to_viewers"] = fewer
    shares = images / images.sum()
    checked = [(each.forecasts, share) for each, share in zip(calibrators, shares, strict=True) if each.forecasts]
    if forecasts := Forecasts.mixed(checked) if checked else None:
        found = forecasts.calibration()
        log.info(
            f"Confidence, from {counted(found.objects, 'object')} on the expert's images: out-of-fold Brier score "
            f"{found.brier:.4f}, against {found.constant_brier:.4f} for a constant."
        )
        record |= vars(found)
    else:
        log.warning("Confidence cannot be checked, as the objects on the expert's images are all in one fold.")
    if not helpful:
        log.warning("The marks do not tell which objects the expert marked, so all objects get the same confidence.")
    confidence = confidence.round(SHOWN_DECIMALS)
    if teacher.purity is not None:
        cut = _cut_for(teacher.purity, teacher.sweep, forecasts)
        record["cut"], kept = cut._asdict() | {"for_purity": teacher.purity}, confidence >= cut.confidence
        catalogue, confidence = replace(catalogue, objects=catalogue.objects.keeping(kept)), confidence[kept]
    return catalogue.adding({"confidence": confidence}, {"confidence": record})


def _cut_for(purity: float, sweep: FinishedSweep, forecasts: Forecasts | None) -> Cut:
    if forecasts is None:
        raise InputError("--purity is chosen on held-out images, and the objects on the expert's are all in one fold.")
    curve = PurityCurve(forecasts, sweep)
    if (cut := curve.cut_for(purity)) is None:
        raise InputError(
            f"--purity {purity:g} cannot be reached. On held-out images the best cut gives {curve.purest.purity:.3f}, "
            f"with a completeness of {curve.purest.completeness:.3f}. Ask for less, check the doubtful objects by eye, "
            "or sweep on more of the expert's images."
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
        log.warning("That purity may be far off: it rests on just one of the expert's images, or groups of images.")
    return cut
