"""Whether the objects lie steadily to one side of the expert's marks, and the --shift that would mend it."""

import math
from dataclasses import dataclass

import numpy as np

from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.matches import NONE
from crowdsweep.sweeps.units import add_by_unit, widening
from crowdsweep_common.arrays import Floats, Integers

_FEWEST_PAIRS, _FEWEST_UNITS = 10, 5
_STANDARD_ERRORS = 3
# A smaller offset, as a share of the median distance that it leaves, is not worth a second sweep.
_WORTH_MENDING = 0.5
_DIGITS = 3


@dataclass(frozen=True)
class Offset:
    """Object minus expert mark, over the best combination's matches."""

    pairs: int
    mean: list[float]
    # The value for --shift, any that was given included. None unless the offset is clear.
    shift: str | None

    @property
    def advice(self) -> str | None:
        if self.shift is None:
            return None
        dx, dy = shift_text(np.array(self.mean), None).split(",")
        return (
            f"The objects lie a steady {dx} in x and {dy} in y from the expert's marks. "
            f"To move the volunteers' marks onto them, sweep into a new folder with --shift={self.shift}"
        )


def shift_text(further: Floats, given: tuple[float, float] | None) -> str:
    """Both numbers are rounded alike, to the leading digits of the further move."""
    decimals = max(_DIGITS - 1 - math.floor(math.log10(np.abs(further).max() or 1)), 0)
    total = (further + (given or (0, 0))).round(decimals) + 0.0
    return ",".join(np.format_float_positional(value, decimals, trim="-") for value in total)


def matched_offsets(sweep: FinishedSweep) -> tuple[Floats, Integers]:
    """Of shape (matches, 2), and the image of each. The reference must be marks."""
    objects, references = sweep.best_objects, sweep.study.aligned.references
    partners = sweep.evaluator.score.match(objects).partners
    matched = partners != NONE
    images = references.images[references.marks.image_of_mark()[matched]]
    centres = objects.marks.shape.centres(objects.geometry[objects.starts[images] + partners[matched]])
    return centres - references.marks.xy[matched], images


def find_offset(sweep: FinishedSweep, doubted: bool) -> Offset | None:
    offsets, images = matched_offsets(sweep)
    if not len(offsets):
        return None
    mean = offsets.mean(axis=0)
    clear = not doubted and _is_clear(mean, offsets - mean, sweep.units[images])
    return Offset(len(offsets), mean.tolist(), shift_text(-mean, sweep.manifest.reading.shift) if clear else None)


def _is_clear(mean: Floats, residuals: Floats, units: Integers) -> bool:
    """An image's matches may all err alike, so they count as one, unless the images are too few to tell."""
    if len(residuals) < _FEWEST_PAIRS:
        return False
    if (count := len(np.unique(units))) < _FEWEST_UNITS:
        units = np.arange(count := len(residuals))
    error = math.sqrt(sum((add_by_unit(column, units) ** 2).sum() for column in residuals.T)) / len(residuals)
    left = float(np.median(np.hypot(*residuals.T)))
    return math.hypot(*mean) > max(_STANDARD_ERRORS * widening(count) * error, _WORTH_MENDING * left)
