"""A finished effort's tables and report."""

import html
import itertools
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crowdsweep.efforts import summary as effort_words
from crowdsweep.efforts.statistics import Effort, Standing, find_standing, recall_standing
from crowdsweep.executors.executor import Job
from crowdsweep.store.folder import EffortFolder, Kept, SweepFolder
from crowdsweep.store.journal import Outcomes, write_sealed
from crowdsweep.sweeps.tables import as_frame
from crowdsweep.writing.files import together, write_json, write_text
from crowdsweep.writing.tables import write_columns
from crowdsweep_common.effort.replay import Replayer
from crowdsweep_common.errors import InputError, name_some
from crowdsweep_common.log import log

# What a finished effort gives back.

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

        from crowdsweep.efforts.page import curve_figure

        return Figure(curve_figure(self._effort))

    def __str__(self) -> str:
        return "\n".join(effort_words.summary(self._effort))

    def __repr__(self) -> str:
        return "\n  ".join(["EffortResult", *effort_words.summary(self._effort)])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, effort_words.summary(self._effort) + effort_words.notes(self._effort)))
        return f"<p>{lines}</p>{self.effort.to_html(index=False)}"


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


def open_effort(folder: SweepFolder, job: Job, outcomes: Outcomes) -> EffortResult:
    return EffortResult(Effort(job.manifest, job.study, outcomes, _standing(folder, job, outcomes)), folder.path)


def conclude_effort(folder: SweepFolder, job: Job, outcomes: Outcomes) -> EffortResult:
    result, own = open_effort(folder, job, outcomes), EffortFolder(folder.path)
    effort = result._effort
    for note in effort_words.notes(effort):
        log.warning(note)
    if effort.doubts:
        heading = f"This result is in doubt. Deal with that before you retire any image in {own.settled.name}."
        log.warning("\n".join([heading, *effort.doubts]), extra={"grave": True})
    if broken := [name for name in result.settled if name.splitlines() != [name]]:
        log.warning(f"{own.settled.name} leaves out the names that hold a line break: {name_some(broken)}.")
    tables = effort.curve_table(), effort.stop_table(), effort.image_table()
    with together([*own.derived, own.statistics]):
        for path, columns in zip(own.tables, tables, strict=True):
            write_columns(path, columns)
        write_text(own.settled, "".join(f"{name}\n" for name in result.settled if name not in broken))
        write_json(own.summary, result.summary)
        write_sealed(own.statistics, vars(effort.standing))
        if job.manifest.presentation.report:
            from crowdsweep.efforts.page import write_effort_page

            write_effort_page(own.report, effort)
    return result
