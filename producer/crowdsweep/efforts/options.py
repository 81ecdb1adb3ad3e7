"""The options of `effort`."""

from typing import TYPE_CHECKING, Annotated

from crowdsweep.options import Option, arguments, group
from crowdsweep.reading.options import ColumnOptions, CrowdMarkOptions, NoClassOptions, OnVolunteers
from crowdsweep.shared_options import ClassOptions, EngineOptions, ExecutorOptions, MatchingOptions, ValidationOptions
from crowdsweep.sweeps.options import FolderOptions

if TYPE_CHECKING:
    from crowdsweep.reading.tables import Source

# In F1, and as a share of the error of counts.
TOLERANCE = 0.01
TOLERANCE_OF_COUNTS = 0.05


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
    CrowdMarkOptions,
    NoClassOptions,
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
    auto: Annotated[bool, Option("Measure --max-distance in the study even where 100 would suit it.")] = False
