"""`apply --confidence`: each object's confidence, learned from the sweep that gave the setting."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdsweep.analysis.confidence import Calibrator, describe_objects
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.reliability import Forecasts
from crowdsweep.analysis.tables import SHOWN_DECIMALS
from crowdsweep.analysis.viewers import UNCUT, UsualViewers
from crowdsweep.catalogue.setting import Setting
from crowdsweep.sweeps.loading import finished_sweep
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.writing.files import PathLike
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError, counted
from crowdsweep_common.grid import Combination
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import Marks

log = logging.getLogger("crowdsweep")


@dataclass(frozen=True)
class Teacher:
    """A sweep, and what its expert's images say of one setting's objects."""

    sweep: FinishedSweep
    combination: Combination
    uncut: Calibrator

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


def teacher_for(source: PathLike | SweepResult | None, setting: Setting) -> Teacher:
    if source is None:
        raise InputError("--confidence is learned from the expert's images of a sweep, so it needs --from.")
    sweep = finished_sweep(source)
    if sweep.study.counts is not None:
        raise InputError("--confidence needs the expert's marks, and this sweep has only counts (--count-column).")
    combination = {name: value for name, (value,) in setting.values.items()}
    if not len(objects := sweep.evaluator.objects(combination)):
        raise InputError("--confidence has nothing to learn from: this setting finds no object on the expert's images.")
    return Teacher(sweep, combination, Calibrator.of(sweep, sweep.evaluator.score, objects))


def rate_objects(teacher: Teacher, objects: Objects) -> tuple[dict[str, Floats], dict[str, Any]]:
    """What the catalogue gains, and what its record does."""
    features, level_of_image = describe_objects(objects), teacher.levels(objects.marks)
    levels, images = np.unique(level_of_image[objects.marks.sizes > 0] if len(objects) else UNCUT, return_counts=True)
    calibrators = [teacher.calibrator(level, objects.marks).within(features) for level in levels.tolist()]
    confidence = np.empty(len(objects))
    for level, calibrator in zip(levels, calibrators, strict=True):
        rows = level_of_image[objects.images] == level
        confidence[rows] = calibrator.confidence({name: values[rows] for name, values in features.items()})

    helpful = [calibrator for calibrator in calibrators if calibrator.features_help]
    record: dict[str, Any] = {"features": list(helpful[0].features) if helpful else []}
    if cut := levels[levels != UNCUT].tolist():
        log.info(
            f"{counted(images[levels != UNCUT].sum(), 'image')} had fewer viewers than the expert's. Their confidence "
            f"is learned from the expert's images cut to as few: {', '.join(map(str, cut))}."
        )
        record["cut_to_viewers"] = cut
    shares = images / images.sum()
    checked = [(each.forecasts, share) for each, share in zip(calibrators, shares, strict=True) if each.forecasts]
    if checked:
        found = Forecasts.mixed(checked).calibration()
        log.info(
            f"Confidence, from {counted(found.objects, 'object')} on the expert's images: out-of-fold Brier score "
            f"{found.brier:.4f}, against {found.constant_brier:.4f} for a constant."
        )
        record |= vars(found)
    else:
        log.warning("Confidence cannot be checked, as the objects on the expert's images are all in one fold.")
    if not helpful:
        log.warning("The marks do not tell which objects the expert marked, so all objects get the same confidence.")
    return {"confidence": confidence.round(SHOWN_DECIMALS)}, {"confidence": record}
