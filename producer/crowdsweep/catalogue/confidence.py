"""`apply --confidence`: each object's confidence, learned from the sweep that gave the setting."""

import logging
from typing import Any

from crowdsweep.analysis.confidence import Calibrator, describe_objects
from crowdsweep.analysis.logistic import fit_by_sklearn
from crowdsweep.analysis.tables import SHOWN_DECIMALS
from crowdsweep.catalogue.setting import Setting
from crowdsweep.sweeps.loading import finished_sweep
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.writing.files import PathLike
from crowdsweep_common.arrays import Floats
from crowdsweep_common.errors import InputError, counted
from crowdsweep_common.scoring.objects import Objects

log = logging.getLogger("crowdsweep")


def calibrator_for(source: PathLike | SweepResult | None, setting: Setting) -> Calibrator:
    if source is None:
        raise InputError("--confidence is learned from the expert's images of a sweep, so it needs --from.")
    sweep = finished_sweep(source)
    if sweep.study.counts is not None:
        raise InputError("--confidence needs the expert's marks, and this sweep has only counts (--count-column).")
    objects = sweep.evaluator.objects({name: value for name, (value,) in setting.values.items()})
    if not len(objects):
        raise InputError("--confidence has nothing to learn from: this setting finds no object on the expert's images.")
    return Calibrator.of(sweep, objects, fit_by_sklearn)


def rate_objects(calibrator: Calibrator, objects: Objects) -> tuple[dict[str, Floats], dict[str, Any]]:
    """What the catalogue gains, and what its record does."""
    features = describe_objects(objects)
    calibrator = calibrator.within(features)
    calibration, learned = calibrator.calibration, f"Confidence, from {counted(len(calibrator.marked), 'object')}"
    if calibration is None:
        log.warning(f"{learned} on the expert's images, cannot be checked: all are in one fold.")
    else:
        log.info(
            f"{learned} on the expert's images: out-of-fold Brier score {calibration.brier:.4f}, "
            f"against {calibration.constant_brier:.4f} for a constant."
        )
    if not calibrator.features_help:
        log.warning("The marks do not tell which objects the expert marked, so all objects get the same confidence.")
    record = {"features": list(calibrator.features) if calibrator.features_help else []}
    column = calibrator.confidence(features).round(SHOWN_DECIMALS)
    return {"confidence": column}, {"confidence": record | (vars(calibration) if calibration else {})}
