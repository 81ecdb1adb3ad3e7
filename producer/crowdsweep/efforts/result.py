"""A finished effort: worked out once from its replays, and from then on read from its folder as data."""

import json
import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from crowdsweep.efforts.statistics import Curve, cost_where_tested, find_doubts, image_table, split_half, stop_table
from crowdsweep.efforts.summary import NO_ANSWER, answer
from crowdsweep.executors.executor import Job
from crowdsweep.report.words import fixed
from crowdsweep.store.folder import EffortFolder, SweepFolder
from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.stored import StoredResult, parse_table, read_files
from crowdsweep.sweeps.tables import Columns
from crowdsweep.writing.files import replacing, write_json, write_text
from crowdsweep.writing.tables import csv_lines
from crowdsweep_common.effort.replay import SETTLED, Replayer
from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.findings import Finding, Severity, doubt, texts_of

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

# How each table begins, unless a spreadsheet has saved it in another form.
_HEADERS = {"effort.csv": b"rule,limit,", "stops.csv": b"file_rad,limit,", "images.csv": b"file_rad,viewers,"}


class EffortResult(StoredResult):
    """A finished effort, as `effort`, `collect` and `load` return it. Its tables are those of its folder.

    Attributes
    ----------
    effort, stops, images : DataFrame
    settled : list of str
        The images to retire.
    summary : dict
        The content of effort.json.
    recommended : dict
        The row of `effort` to follow, unless there are doubts.
    findings : list
        The doubts, warnings and notes, each with its `severity` and `text`.
    folder : Path
        None if the effort was not kept.

    Examples
    --------
    >>> result = crowdsweep.effort(volunteers, experts, orders=1)
    >>> list(result.recommended), result.plot().layout.yaxis.title.text
    (['rule', 'limit', 'views', 'score', 'low', 'high'], 'pooled_F1')
    """

    def __init__(self, folder: Path, manifest: Manifest, summary: dict[str, Any], tables: dict[str, bytes]) -> None:
        self.folder = folder
        self.manifest = manifest
        self.summary = summary
        self.recommended: dict[str, Any] = summary["recommended"]
        self.findings = [doubt(text) for text in summary["doubts"]]
        if "findings" in summary:  # Release 1.2 stored only the doubts.
            self.findings = msgspec.convert(summary["findings"], list[Finding])
        # The content of each CSV file, by its name.
        self._tables = tables

    @classmethod
    def work_out(cls, folder: SweepFolder, job: Job, outcomes: Outcomes) -> Self:
        replayer = job.answerer()
        assert isinstance(replayer, Replayer)
        has_expert = bool(job.study.experts.names)
        curve = Curve(job.manifest, outcomes, has_expert, lambda rule: cost_where_tested(replayer, rule))
        doubts = find_doubts(curve, replayer)
        images = image_table(curve, replayer, is_doubted=bool(doubts))
        findings = [*doubts, *job.manifest.findings, *_remarks(curve, images)]
        summary = {
            "answer": NO_ANSWER if doubts else answer(curve),
            "score": curve.score_name,
            "tolerance": curve.tolerance,
            "recommended": curve.row(curve.recommended),
            "fewest_fixed": curve.row(curve.fewest_fixed),
            "all_viewers": curve.row(curve.everyone),
            "more_would_help": curve.rising_from is not None,
            "split_half": split_half(replayer),
            "doubts": texts_of(findings, Severity.DOUBT),
            "findings": json.loads(msgspec.json.encode(findings)),
        }
        tables = {"effort.csv": curve.table(), "stops.csv": stop_table(curve, replayer), "images.csv": images}
        contents = {name: b"".join(csv_lines(columns)) for name, columns in tables.items()}
        return cls(folder.path, job.manifest, summary, contents)

    @classmethod
    def read(cls, folder: SweepFolder, manifest: Manifest) -> Self | None:
        own = EffortFolder(folder.path)
        tables = read_files(own.tables)
        if not all(tables.get(name, b"").startswith(header) for name, header in _HEADERS.items()):
            return None
        try:
            result = cls(own.path, manifest, json.loads(own.summary.read_bytes()), tables)
        except (OSError, ValueError, KeyError, TypeError):
            return None
        result.is_whole = own.settled.exists()
        return result

    def write(self, folder: SweepFolder) -> None:
        own = EffortFolder(folder.path)
        for path in own.tables:
            with replacing(path, "wb") as file:
                file.write(self._tables[path.name])
        write_text(own.settled, "".join(f"{name}\n" for name in self.settled if _is_one_line(name)))
        write_json(own.summary, self.summary)

    def write_page(self, path: Path) -> None:
        from crowdsweep.efforts.page import write_effort_page

        write_effort_page(path, self.manifest, self.summary, self.effort, self.images, self.findings, self._details())

    @cached_property
    def effort(self) -> "pd.DataFrame":
        """The mean viewers and the score under each rule and limit."""
        return parse_table(self._tables["effort.csv"])

    @cached_property
    def stops(self) -> "pd.DataFrame":
        """Where each image stops under each settled limit, in the table's own order."""
        return parse_table(self._tables["stops.csv"], ["file_rad"])

    @cached_property
    def images(self) -> "pd.DataFrame":
        """The images as they stand, the greatest gain first."""
        return parse_table(self._tables["images.csv"], ["file_rad"])

    @cached_property
    def settled(self) -> list[str]:
        return sorted(self.images["file_rad"][self.images["settled"]])

    def plot(self) -> "Figure":
        """The score against the viewers an image, under both rules."""
        from plotly.graph_objects import Figure

        from crowdsweep.efforts.page import curve_figure

        return Figure(curve_figure(self.manifest, self.summary, self.effort))

    def summary_lines(self) -> list[str]:
        return [self.summary["answer"], *self.summary["doubts"], *self._details()]

    def _details(self) -> list[str]:
        lines = []
        fewest_fixed = self.summary.get("fewest_fixed")
        if fewest_fixed and self.recommended["rule"] == SETTLED and not self.doubts:
            lines.append(f"A fixed number would need {counted(fewest_fixed['limit'], 'viewer')}.")
        lines.append(f"Two halves of the viewers agree with an F1 of {fixed(self.summary['split_half'])}.")
        if self.doubts:
            lines.append("Retire no image while the result is in doubt.")
        else:
            lines.append(f"Settled images: {len(self.settled):,} of {len(self.images):,}")
        return lines

    def _repr_html_(self) -> str:
        return self.html_with(self.effort)


def _remarks(curve: Curve, images: Columns) -> list[Finding]:
    """What a reader of the tables should know, though it is no doubt."""
    remarks = []
    if not curve.has_expert:
        text = (
            "With no expert, the score is agreement with the catalogue from all viewers, and not accuracy. It reaches "
            "1 by construction, so it cannot show that more viewers would help."
        )
        remarks.append(Finding(Severity.NOTE, text))
    if any(map(math.isnan, images["gain"])):
        text = "Some images have no gain, as no image in the other folds has marks by two volunteers."
        remarks.append(Finding(Severity.NOTE, text))
    pairs = zip(images["file_rad"], images["settled"], strict=True)
    broken = [name for name, is_settled in pairs if is_settled and not _is_one_line(name)]
    if broken:
        text = f"settled.txt leaves out the names that hold a line break: {name_some(broken)}."
        remarks.append(Finding(Severity.WARNING, text))
    return remarks


def _is_one_line(name: str) -> bool:
    return name.splitlines() == [name]
