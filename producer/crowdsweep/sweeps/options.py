"""The options of `sweep` and `evaluate`, and of the verbs that take up a sweep's folder."""

from typing import TYPE_CHECKING, Annotated, Literal

from crowdsweep.options import Option, Options, arguments, group
from crowdsweep.reading.options import ColumnOptions, MarkOptions, OnStudy
from crowdsweep.shared_options import (
    EngineOptions,
    ExecutorOptions,
    GridOptions,
    IncludeOptions,
    LocalOptions,
    MatchingOptions,
    RankingOptions,
    SettingOptions,
    ValidationOptions,
)
from crowdsweep.writing.files import PathLike

if TYPE_CHECKING:
    from crowdsweep.sweeps.result import SweepResult

_OUT = Option("The folder that keeps the work, and resumes it.", "DIR", required=True)
_REPORT = Option("Write report.html.", flag="--no-report")


@group()
class PictureOptions:
    images: Annotated[PathLike | None, Option("A folder of pictures to draw the marks on.", "DIR")] = None


@group()
class FolderOptions:
    out: Annotated[PathLike | None, _OUT] = None
    report: Annotated[bool, _REPORT] = True


@group()
class SweepOptions(
    OnStudy,
    FolderOptions,
    PictureOptions,
    GridOptions,
    MatchingOptions,
    MarkOptions,
    RankingOptions,
    ValidationOptions,
    ExecutorOptions,
    EngineOptions,
    ColumnOptions,
):
    auto: Annotated[
        bool, Option("Measure --max-distance and the grid in the study, even where the usual ones suit it.")
    ] = False


@group()
class EvaluateOptions(OnStudy, SettingOptions, MatchingOptions, MarkOptions, ColumnOptions, EngineOptions):
    matches: Annotated[
        PathLike | None, Option("Also write each match, false object and missed expert mark.", "FILE")
    ] = None
    returns: Annotated[Literal["images", "matches"], Option("Which table to return.", python_only=True)] = "images"


@arguments
class OnFolder(Options):
    folder: Annotated[PathLike, Option("The folder of a sweep or an effort.", "DIR")]


@group("Where it runs")
class OtherBrokerOptions(OnFolder):
    broker: Annotated[
        str | None, Option("In place of the sweep's own, whose password is read from CROWDSWEEP_BROKER.", "URL")
    ] = None


@group()
class CollectOptions(IncludeOptions, RankingOptions, LocalOptions, OtherBrokerOptions):
    local: Annotated[bool, Option("Compute what is missing here, and not on the sweep's fleet.")] = False
    recompute: Annotated[bool, Option("Replace a finished folder's stored results with this release's.")] = False
    report: Annotated[bool | None, _REPORT] = None


@arguments
class ReportOptions(Options, PictureOptions):
    sweep: Annotated["PathLike | SweepResult", Option("A finished sweep or effort.", "DIR")]
    out: Annotated[PathLike | None, Option("The page.", otherwise="the folder's report.html", python_only=True)] = None
