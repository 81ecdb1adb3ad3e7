"""What a cut on confidence keeps: how pure the catalogue becomes, and how complete it stays."""

from typing import NamedTuple

import numpy as np

from crowdsweep.analysis.confidence.forecasts import Forecasts
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.held_out import held_out_interval
from crowdsweep.analysis.tables import SHOWN_DECIMALS
from crowdsweep_common.scoring.scores import AGAINST_MARKS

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
