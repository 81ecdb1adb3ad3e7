"""How objects are matched with the experts' marks, and how the scores are validated and ranked."""

from typing import Annotated

from crowdsweep.options.declaring import Option, group
from crowdsweep.options.tables import ExpertOptions, GroupingOptions
from crowdsweep_common.plan import MAX_FOLDS, Plan
from crowdsweep_common.scoring.matching import MATCHINGS
from crowdsweep_common.scoring.scores import OBJECTIVES

DEFAULT_MIN_F1 = 0.5


@group("The experts")
class MatchingOptions(ExpertOptions):
    max_distance: Annotated[
        float | None, Option("The longest match of points.", "DISTANCE", otherwise=Plan.max_distance)
    ] = None
    min_iou: Annotated[float | None, Option("The least overlap of a match.", "IOU", otherwise=Plan.min_iou)] = None
    matching: Annotated[
        str | None, Option("Closest pair first, or the most pairs.", choices=MATCHINGS, otherwise=Plan.matching)
    ] = None


@group("Validation")
class ValidationOptions(GroupingOptions):
    folds: Annotated[int, Option(f"For the held-out score: 2 to {MAX_FOLDS}.", "N")] = Plan.folds
    seed: Annotated[int, Option("For all that is drawn at random.", "N")] = Plan.seed


@group("Ranking")
class RankingOptions:
    objective: Annotated[
        str | None, Option("The score that ranks the rows.", "SCORE", OBJECTIVES, "the first that suits the study")
    ] = None
    min_f1: Annotated[
        float | None,
        Option("results.csv keeps the rows whose objective is above this.", "SCORE", otherwise=DEFAULT_MIN_F1),
    ] = None
