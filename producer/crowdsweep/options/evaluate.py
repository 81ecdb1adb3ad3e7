"""The options of `evaluate`."""

from typing import Annotated, Literal

from crowdsweep.options.clustering import SettingOptions
from crowdsweep.options.declaring import Option, group
from crowdsweep.options.running import EngineOptions
from crowdsweep.options.scoring import MatchingOptions
from crowdsweep.options.tables import ColumnOptions, MarkOptions, OnStudy
from crowdsweep.writing.files import PathLike


@group()
class EvaluateOptions(OnStudy, SettingOptions, MatchingOptions, MarkOptions, ColumnOptions, EngineOptions):
    matches: Annotated[
        PathLike | None, Option("Also write each match, false object and missed expert mark.", "FILE")
    ] = None
    returns: Annotated[Literal["images", "matches"], Option("Which table to return.", python_only=True)] = "images"
