"""A finished sweep's tables and report."""

import html
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crowdsweep.executors.executor import Job
from crowdsweep.store.folder import Kept, SweepFolder
from crowdsweep.store.journal import Outcomes
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.statistics import Findings, recall_or_analyse, write_findings
from crowdsweep.sweeps.summary import frontier_lines, summary_lines
from crowdsweep.sweeps.tables import all_table, as_frame, interval_table, ranked_table
from crowdsweep.writing.files import together, write_json
from crowdsweep.writing.tables import write_columns
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.log import log

# What a finished sweep gives back.

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


class SweepResult(Kept):
    """A finished sweep, as `sweep`, `collect` and `load` return it. Its tables are those of its folder.

    Attributes
    ----------
    best : dict
        The axes of the best row.
    all, results, pareto, intervals, classes : DataFrame
    validation : dict
        The content of validation.json.
    folder : Path
        None if the sweep was not kept.

    Examples
    --------
    >>> result = crowdsweep.sweep(volunteers, experts, min_samples=4, epsilon=[2, 12], shape_weight=1)
    >>> result.best
    {'min_samples': 4, 'epsilon': 12, 'shape_weight': 1.0}
    """

    def __init__(self, sweep: FinishedSweep, findings: Findings, folder: Path | None) -> None:
        # A copy, to let go of what the analysis has cached, which can be large.
        self._sweep, self._findings, self.folder = replace(sweep, warm=None), findings, folder
        self.validation: dict[str, Any] = findings.validation

    @property
    def best(self) -> dict[str, float]:
        """The axes of the best row, whether or not it passes the filter."""
        return self._sweep.best

    @cached_property
    def all(self) -> "pd.DataFrame":
        """Every combination in grid order, unrounded."""
        return as_frame(all_table(self._sweep.ranking))

    @cached_property
    def results(self) -> "pd.DataFrame":
        """The combinations that pass the filter, best first."""
        return as_frame(ranked_table(self._sweep.ranking, self._sweep.ranking.passing))

    @cached_property
    def pareto(self) -> "pd.DataFrame":
        """The rows of `results` that no other row beats on both of its scores."""
        return as_frame(ranked_table(self._sweep.ranking, self._sweep.ranking.frontier))

    @cached_property
    def intervals(self) -> "pd.DataFrame | None":
        """The frontier's 95% bootstrap intervals; None if there are too few images."""
        uncertainty = self._findings.uncertainty
        return as_frame(interval_table(self._sweep.ranking, uncertainty)) if uncertainty else None

    @cached_property
    def classes(self) -> "pd.DataFrame | None":
        """Each class's precision, recall and F1 under the best row; None unless both tables have classes."""
        return as_frame(self._findings.classes) if self._findings.classes else None

    def plot(self) -> "Figure":
        """The trade-off between the two scores, with a dot for each combination.

        Returns
        -------
        plotly.graph_objects.Figure

        Examples
        --------
        >>> figure = crowdsweep.sweep(volunteers, experts, shape_weight=1).plot()
        >>> figure.layout.yaxis.title.text
        'F1'
        """
        from plotly.graph_objects import Figure

        from crowdsweep.sweeps.sections.search import trade_off_figure

        return Figure(trade_off_figure(self._sweep.ranking))

    def __str__(self) -> str:
        return "\n".join(summary_lines(self._sweep, self._findings) + frontier_lines(self._sweep, self._findings))

    def __repr__(self) -> str:
        return "\n  ".join(["SweepResult", *summary_lines(self._sweep, self._findings)])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, summary_lines(self._sweep, self._findings) + self._findings.notes))
        frontier = self.pareto if self.intervals is None else self.intervals
        return f"<p>{lines}</p>{frontier.to_html(index=False, max_rows=10)}"


def conclude_sweep(folder: SweepFolder, job: Job, outcomes: Outcomes) -> SweepResult:
    warm = job.warm if isinstance(job.warm, Evaluator) else None
    return write_outputs(folder, FinishedSweep(job.manifest, job.study, outcomes, warm))


def write_outputs(folder: SweepFolder, sweep: FinishedSweep) -> SweepResult:
    ranking, findings = sweep.ranking, recall_or_analyse(sweep, folder.statistics)
    if findings.validation["doubts"]:
        log.warning("The scores are in doubt. The summary says why, and so does `doubts` in validation.json.")
    for note in findings.notes:
        log.warning(note)
    tables = all_table(ranking), ranked_table(ranking, ranking.passing), ranked_table(ranking, ranking.frontier)
    with together(folder.derived):
        for path, columns in zip(folder.tables, tables, strict=True):
            write_columns(path, columns)
        write_findings(folder.statistics, sweep, findings)
        write_json(folder.validation, findings.validation)
        if findings.uncertainty:
            write_columns(folder.intervals, interval_table(ranking, findings.uncertainty))
        if findings.classes:
            write_columns(folder.classes, findings.classes)
        if sweep.manifest.presentation.report:
            from crowdsweep.sweeps.page import write_page

            write_page(folder.report, sweep, findings)
    return SweepResult(sweep, findings, folder.path)
