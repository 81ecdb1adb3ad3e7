"""What a finished effort gives back."""

import html
import itertools
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crowdsweep.analysis.effort import Effort
from crowdsweep.analysis.tables import as_frame
from crowdsweep.report import effort_words
from crowdsweep.store.kept import Kept

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


class EffortResult(Kept):
    """A finished effort, as `effort`, `collect` and `load` return it. Its tables are those of its folder.

    Attributes
    ----------
    effort, stops, images : DataFrame
    settled : list of str
        The images to retire, unless the summary has doubts.
    summary : dict
        The content of effort.json.
    recommended : dict
        The row of `effort` to follow, unless the summary has doubts.
    folder : Path
        None if the effort was not kept.

    Examples
    --------
    >>> result = crowdsweep.effort(volunteers, experts, orders=1)
    >>> list(result.recommended), result.plot().layout.yaxis.title.text
    (['rule', 'limit', 'views', 'score', 'low', 'high'], 'pooled_F1')
    """

    def __init__(self, effort: Effort, folder: Path | None) -> None:
        self._effort, self.folder = effort, folder
        self.settled = list(itertools.compress(effort.study.volunteers.names, effort.settled))
        self.recommended = effort.row(effort.recommended)
        self.summary: dict[str, Any] = {
            "answer": effort_words.answer(effort),
            "score": effort.score_name,
            "tolerance": effort.tolerance,
            "recommended": self.recommended,
            "all_viewers": effort.row(effort.everyone),
            "more_would_help": effort.rising_from is not None,
            "split_half": effort.standing.split_half,
            "doubts": effort.doubts,
        }

    @cached_property
    def effort(self) -> "pd.DataFrame":
        """The mean viewers and the score under each rule and limit."""
        return as_frame(self._effort.curve_table())

    @cached_property
    def stops(self) -> "pd.DataFrame":
        """Where each image stops under each settled limit, in the table's own order."""
        return as_frame(self._effort.stop_table())

    @cached_property
    def images(self) -> "pd.DataFrame":
        """The images as they stand, the greatest gain first."""
        return as_frame(self._effort.image_table())

    def plot(self) -> "Figure":
        """The score against the viewers an image, under both rules."""
        from plotly.graph_objects import Figure

        from crowdsweep.report.effort_page import curve_figure

        return Figure(curve_figure(self._effort))

    def __str__(self) -> str:
        return "\n".join(effort_words.summary(self._effort))

    def __repr__(self) -> str:
        return "\n  ".join(["EffortResult", *effort_words.summary(self._effort)])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, effort_words.summary(self._effort) + effort_words.notes(self._effort)))
        return f"<p>{lines}</p>{self.effort.to_html(index=False)}"
