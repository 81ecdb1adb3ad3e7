"""The options of `sweep`, and of the verbs that take up its folder."""

from typing import TYPE_CHECKING, Annotated

from crowdsweep.options.clustering import GridOptions
from crowdsweep.options.declaring import Option, Options, arguments, group
from crowdsweep.options.running import EngineOptions, ExecutorOptions, LocalOptions
from crowdsweep.options.scoring import MatchingOptions, RankingOptions, ValidationOptions
from crowdsweep.options.tables import ColumnOptions, MarkOptions, OnStudy
from crowdsweep.writing.files import PathLike

if TYPE_CHECKING:
    from crowdsweep.sweeps.result import SweepResult

_REPORT = Option("Write report.html.", flag="--no-report")


@group()
class PictureOptions:
    images: Annotated[PathLike | None, Option("A folder of pictures to draw the marks on.", "DIR")] = None


@group()
class FolderOptions:
    out: Annotated[PathLike | None, Option("The folder that keeps the work, and resumes it.", "DIR", required=True)] = (
        None
    )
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
    auto: Annotated[bool, Option("Take --max-distance and the grid, where not given, from the study.")] = False


@arguments
class OnFolder(Options):
    folder: Annotated[PathLike, Option("The folder of a sweep or an effort.", "DIR")]


@group("Where it runs")
class OtherBrokerOptions(OnFolder):
    broker: Annotated[
        str | None, Option("In place of the sweep's own, whose password is read from CROWDSWEEP_BROKER.", "URL")
    ] = None


@group()
class CollectOptions(RankingOptions, LocalOptions, OtherBrokerOptions):
    local: Annotated[bool, Option("Compute what is missing here, and not on the sweep's fleet.")] = False
    report: Annotated[bool | None, _REPORT] = None


@arguments
class ReportOptions(Options, PictureOptions):
    sweep: Annotated["PathLike | SweepResult", Option("A finished sweep or effort.", "DIR")]
    out: Annotated[PathLike | None, Option("The page.", otherwise="the folder's report.html", python_only=True)] = None
