"""A finished effort's tables and report."""

import itertools
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from crowdsweep.efforts import summary as effort_words
from crowdsweep.efforts.statistics import Effort, Standing, find_standing, recall_standing
from crowdsweep.executors.executor import Job
from crowdsweep.store.folder import EffortFolder, SweepFolder
from crowdsweep.store.journal import Outcomes, write_sealed
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.stored import StoredResult
from crowdsweep.sweeps.tables import as_frame
from crowdsweep.writing.files import write_json, write_text
from crowdsweep.writing.tables import write_columns
from crowdsweep_common.effort.replay import Replayer
from crowdsweep_common.errors import InputError, name_some
from crowdsweep_common.findings import Finding, Severity, doubt, warn

# What a finished effort gives back.

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


class EffortResult(StoredResult):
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
        self.manifest = effort.manifest
        self.findings = [doubt(text) for text in effort.doubts]
        self.findings += [Finding(Severity.WARNING, text) for text in effort_words.notes(effort)]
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

        from crowdsweep.efforts.page import curve_figure

        return Figure(curve_figure(self._effort))

    @classmethod
    def work_out(cls, folder: SweepFolder, job: Job, outcomes: Outcomes) -> Self:
        return cls(Effort(job.manifest, job.study, outcomes, _standing(folder, job, outcomes)), folder.path)

    @classmethod
    def read(cls, folder: SweepFolder, manifest: Manifest) -> Self | None:
        outcomes = folder.read_outcomes(manifest)
        if not outcomes.done.all() or not all(path.exists() for path in folder.tables):
            return None
        result = cls.work_out(folder, Job(manifest, folder.read_study(manifest)), outcomes)
        result.is_whole = folder.statistics.exists()
        return result

    def write(self, folder: SweepFolder) -> None:
        own = EffortFolder(folder.path)
        effort = self._effort
        if broken := [name for name in self.settled if name.splitlines() != [name]]:
            warn(f"{own.settled.name} leaves out the names that hold a line break: {name_some(broken)}.")
        tables = effort.curve_table(), effort.stop_table(), effort.image_table()
        for path, columns in zip(own.tables, tables, strict=True):
            write_columns(path, columns)
        write_text(own.settled, "".join(f"{name}\n" for name in self.settled if name not in broken))
        write_json(own.summary, self.summary)
        write_sealed(own.statistics, vars(effort.standing))

    def write_page(self, path: Path) -> None:
        from crowdsweep.efforts.page import write_effort_page

        write_effort_page(path, self._effort)

    def summary_lines(self) -> list[str]:
        return effort_words.summary(self._effort)

    def _repr_html_(self) -> str:
        return self.html_with(self.effort)


def _standing(folder: SweepFolder, job: Job, outcomes: Outcomes) -> Standing:
    if stored := recall_standing(job.manifest, outcomes.version, folder.statistics):
        return stored
    if outcomes.version != job.manifest.scoring_version:
        raise InputError(
            f"Another release made the rows in {folder.path}, and their {folder.statistics.name} is missing or "
            "damaged. Run `crowdsweep effort` with another --out."
        )
    replayer = job.answerer()
    assert isinstance(replayer, Replayer)
    return find_standing(job.manifest, replayer)
