"""The result of a finished sweep: its tables, its statistics and its findings."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from crowdsweep.executors.executor import Job
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.frontier import Ranking
from crowdsweep.sweeps.statistics import Statistics, analyse, read_statistics, write_statistics
from crowdsweep.sweeps.stored import StoredResult, parse_table, read_files
from crowdsweep.sweeps.summary import frontier_lines, summary_lines
from crowdsweep.sweeps.tables import all_table, interval_table, ranked_table, ranking_from_table
from crowdsweep.sweeps.viewers import UsualViewers
from crowdsweep.writing.files import replacing
from crowdsweep.writing.tables import csv_lines
from crowdsweep_common.errors import IncompleteSweepError
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.grid import Combination

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


class SweepResult(StoredResult):
    """A finished sweep, as `sweep`, `collect` and `load` return it. Its tables are those of its folder.

    Attributes
    ----------
    best : dict
        The axes of the best row.
    all, results, pareto, intervals, classes : DataFrame
    validation : dict
        The content of validation.json.
    findings : list
        The doubts, warnings and notes, each with its `severity` and `text`.
    folder : Path
        None if the sweep was not kept.

    Examples
    --------
    >>> result = crowdsweep.sweep(volunteers, experts, min_samples=4, epsilon=[2, 12], shape_weight=1)
    >>> result.best
    {'min_samples': 4, 'epsilon': 12, 'shape_weight': 1.0}
    """

    def __init__(
        self, folder: Path, manifest: Manifest, ranking: Ranking, statistics: Statistics, tables: dict[str, bytes]
    ) -> None:
        self.folder = folder
        self.manifest = manifest
        self.ranking = ranking
        self.statistics = statistics
        self.findings = statistics.findings
        # The content of each CSV file, by its name.
        self._tables = tables
        # Only a sweep that has just run has its study and rows at hand. For others they are in the folder.
        self._finished: FinishedSweep | None = None
        # The same, with the objects that the statistics were made from, until the report has been drawn from them.
        self._with_caches: FinishedSweep | None = None

    @classmethod
    def work_out(cls, folder: SweepFolder, job: Job, outcomes: Outcomes) -> Self:
        warm = job.warm if isinstance(job.warm, Evaluator) else None
        sweep = FinishedSweep(job.manifest, job.study, outcomes, warm, folder.kept_labels(job.manifest))
        ranking = sweep.ranking
        statistics = analyse(sweep)
        tables = {
            "all.csv": all_table(ranking),
            "results.csv": ranked_table(ranking, ranking.passing),
            "pareto.csv": ranked_table(ranking, ranking.frontier),
        }
        if statistics.uncertainty:
            tables["intervals.csv"] = interval_table(ranking, statistics.uncertainty)
        if statistics.classes:
            tables["classes.csv"] = statistics.classes
        contents = {name: b"".join(csv_lines(columns)) for name, columns in tables.items()}
        result = cls(folder.path, job.manifest, ranking, statistics, contents)
        result._finished = replace(sweep, warm=None)
        result._with_caches = sweep
        return result

    @classmethod
    def read(cls, folder: SweepFolder, manifest: Manifest) -> Self | None:
        tables = read_files([*folder.tables, folder.intervals, folder.classes])
        ranking = ranking_from_table(manifest, tables.get("all.csv", b""))
        statistics = read_statistics(folder)
        if ranking is None or statistics is None:
            return None
        result = cls(folder.path, manifest, ranking, statistics, tables)
        expected = [*folder.tables, folder.validation]
        if statistics.uncertainty:
            expected.append(folder.intervals)
        if statistics.classes:
            expected.append(folder.classes)
        result.is_whole = statistics.is_whole and all(path.exists() for path in expected)
        return result

    def write(self, folder: SweepFolder) -> None:
        for name, content in self._tables.items():
            with replacing(folder.path / name, "wb") as file:
                file.write(content)
        write_statistics(folder, self.statistics)

    def write_page(self, path: Path) -> None:
        from crowdsweep.sweeps.page import write_page

        write_page(path, self._with_caches or self.reopen(), self.statistics)

    def drop_caches(self) -> None:
        self._with_caches = None

    def reopen(self) -> FinishedSweep:
        """The sweep's study and rows. What the caller caches in them is let go with them."""
        if self._finished:
            return replace(self._finished, manifest=self.manifest)
        folder = SweepFolder(self)
        study = folder.read_study(self.manifest)
        outcomes = folder.read_finished(self.manifest)
        return FinishedSweep(self.manifest, study, outcomes, labels=folder.kept_labels(self.manifest))

    def add_missing_statistics(self) -> None:
        """Release 1.0 stored no intervals and raised no doubts. They are worked out here, if its rows are today's."""
        if "doubts" not in self.validation and not self.is_outdated:
            self.statistics = analyse(self.reopen())
            self.findings = self.statistics.findings

    @cached_property
    def is_outdated(self) -> bool:
        """Whether the algorithm has been corrected since the rows were computed, and may now find other objects."""
        if self._finished:
            return self._finished.is_outdated
        return SweepFolder(self).read_outcomes(self.manifest).version != self.manifest.scoring_version

    @property
    def best(self) -> Combination:
        """The axes of the best row, whether or not it passes the filter."""
        return self.manifest.grid[self.ranking.best]

    @property
    def validation(self) -> dict[str, Any]:
        return self.statistics.validation

    @property
    def usual_viewers(self) -> UsualViewers | None:
        """How many viewers the images had that the sweep was tuned on. None if that is unknown."""
        return self.statistics.viewers

    @cached_property
    def all(self) -> "pd.DataFrame":
        """Every combination in grid order, unrounded."""
        return self._table("all.csv")

    @cached_property
    def results(self) -> "pd.DataFrame":
        """The combinations that pass the filter, best first."""
        return self._table("results.csv")

    @cached_property
    def pareto(self) -> "pd.DataFrame":
        """The rows of `results` that no other row beats on both of its scores."""
        return self._table("pareto.csv")

    @cached_property
    def intervals(self) -> "pd.DataFrame | None":
        """The frontier's 95% bootstrap intervals; None if there are too few images."""
        return self._table("intervals.csv") if "intervals.csv" in self._tables else None

    @cached_property
    def classes(self) -> "pd.DataFrame | None":
        """Each class's precision, recall and F1 under the best row; None unless both tables have classes."""
        if "classes.csv" not in self._tables:
            return None
        return self._table("classes.csv", text_columns=("class",))

    def _table(self, name: str, text_columns: tuple[str, ...] = ()) -> "pd.DataFrame":
        content = self._tables.get(name, b"")
        header = content.partition(b"\n")[0]
        if b"," not in header:  # As when a spreadsheet has saved it with semicolons.
            raise IncompleteSweepError(
                f"{name} in {self.folder} is missing, or was changed. Write it again with: "
                f"{SweepFolder(self).collect_command} --recompute"
            )
        return parse_table(content, text_columns)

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

        return Figure(trade_off_figure(self.ranking))

    def summary_lines(self) -> list[str]:
        return summary_lines(self.ranking, self.statistics)

    def __str__(self) -> str:
        return "\n".join(self.summary_lines() + frontier_lines(self.ranking, self.statistics))

    def _repr_html_(self) -> str:
        return self.html_with(self.pareto if self.intervals is None else self.intervals)
