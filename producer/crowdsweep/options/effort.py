"""The options of `effort`."""

from typing import TYPE_CHECKING, Annotated

from crowdsweep.options.clustering import ClassOptions
from crowdsweep.options.declaring import Option, arguments, group
from crowdsweep.options.running import EngineOptions, ExecutorOptions
from crowdsweep.options.scoring import MatchingOptions, ValidationOptions
from crowdsweep.options.sweep import FolderOptions
from crowdsweep.options.tables import ColumnOptions, MarkOptions, OnVolunteers

if TYPE_CHECKING:
    from crowdsweep.reading.tables import Source

TOLERANCE, TOLERANCE_OF_COUNTS = 0.01, 0.05


@arguments
class OnAnyStudy(OnVolunteers):
    experts: Annotated[
        "Source | None", Option("The experts' marks or counts. Without them, the score is agreement with all viewers.")
    ] = None


@group()
class EffortOptions(
    OnAnyStudy,
    FolderOptions,
    ClassOptions,
    MatchingOptions,
    MarkOptions,
    ValidationOptions,
    ExecutorOptions,
    EngineOptions,
    ColumnOptions,
):
    orders: Annotated[int, Option("Orders of each image's viewers: the table's own, then random ones.", "N")] = 5
    tolerance: Annotated[
        float | None,
        Option(
            "How much of the score from all viewers may be given up.",
            "SCORE",
            otherwise=f"{TOLERANCE}; for counts, {TOLERANCE_OF_COUNTS:.0%} of that score",
        ),
    ] = None
    auto: Annotated[bool, Option("Take --max-distance, if not given, from the study.")] = False
