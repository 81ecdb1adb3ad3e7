"""What a cut on confidence keeps: how pure the catalogue becomes, and how complete it stays."""

from typing import NamedTuple

import numpy as np

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.reliability import Forecasts
from crowdsweep.analysis.tables import SHOWN_DECIMALS
from crowdsweep_common.arrays import Floats


class Cut(NamedTuple):
    # The least confidence that is kept.
    confidence: float
    # On held-out images: the share of the kept objects that the expert marked, and of the expert's marks that are kept.
    purity: float
    completeness: float


class PurityCurve(NamedTuple):
    """The fields of each `Cut`, from the strictest to the one that keeps all."""

    confidence: Floats
    purity: Floats
    completeness: Floats

    @classmethod
    def of(cls, forecasts: Forecasts, sweep: FinishedSweep) -> "PurityCurve":
        """One more object, half marked, keeps a handful of lucky ones from proving a purity."""
        expert_marks = float(sweep.outcomes.totals["experts"][0])
        # Each fold's constant is lowest where the fold itself is best, and tells no objects apart.
        constant = np.average(forecasts.marked, weights=forecasts.weights)
        confidence = np.where(forecasts.confidence == forecasts.constant, constant, forecasts.confidence)
        falling, steps = np.unique(-confidence.round(SHOWN_DECIMALS), return_inverse=True)
        kept, marked = (np.bincount(steps, forecasts.weights * each).cumsum() for each in (1, forecasts.marked))
        return cls(np.append(-falling[:-1], 0), (marked + 0.5) / (kept + 1), marked / max(expert_marks, 1))

    def cut_for(self, purity: float) -> Cut | None:
        """The one that keeps most."""
        enough = np.flatnonzero(self.purity >= purity)
        return self._at(enough[-1]) if len(enough) else None

    @property
    def purest(self) -> Cut:
        return self._at(self.purity.argmax())

    def _at(self, place: np.intp) -> Cut:
        return Cut(*(float(values[place]) for values in self))
