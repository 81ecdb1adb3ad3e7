"""The options that several verbs share: the algorithm, the scoring, and where the work runs."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Annotated, Any, Generic, TypeVar

from crowdsweep.options import Option, Options, Repeated, group
from crowdsweep.reading.options import ExpertOptions, GroupingOptions
from crowdsweep_common.clustering.given import GIVEN
from crowdsweep_common.clustering.own import split_parameters
from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import Axis, AxisValues
from crowdsweep_common.plan import CLASS_MODES, ENGINES, MAX_FOLDS, Plan, all_axes
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.scoring.matching import MATCHINGS
from crowdsweep_common.scoring.scores import OBJECTIVES

# How marks become objects: the algorithm, and a grid or one setting of its axes.

Value = TypeVar("Value")
_USUAL_ALGORITHM = "consensus"
_ALGORITHM_HELP = (
    f"How marks become objects: {', '.join(ALGORITHMS)}, or MODULE:NAME for an estimator or a function of your own."
)


@group()
class ClassOptions:
    classes: Annotated[str, Option("Group the classes together, or apart.", choices=CLASS_MODES)] = Plan.classes


@group()
class AlgorithmOptions(ClassOptions, Options, Generic[Value]):
    algorithm: Annotated[str | Any, Option(_ALGORITHM_HELP)] = Plan.algorithm
    # The algorithms, filters and shapes declare these. They are named here for editors, which cannot read a registry.
    min_samples: Value | None = None
    epsilon: Value | None = None
    shape_weight: Value | None = None
    min_cluster_size: Value | None = None
    cluster_selection_epsilon: Value | None = None
    radius: Value | None = None
    skill: Value | None = None
    min_score: Value | None = None
    min_volunteers: Value | None = None
    min_share: Value | None = None
    outline_share: Value | None = None
    axes: Repeated = None

    @property
    def given_axes(self) -> dict[str, Any]:
        """The values of each axis that is given: by its own option, by --axis, or by an estimator's parameters."""
        given = {name: getattr(self, name) for name in all_axes() if getattr(self, name, None) is not None}
        for name, values in self._named_axes():
            if name in given:
                raise InputError(f"The axis {name} is given twice. Give all its values at once, with commas.")
            given[name] = values
        _, parameters = split_parameters(self.algorithm)
        return parameters | given

    def _named_axes(self) -> Iterator[tuple[str, Any]]:
        if isinstance(self.axes, Mapping):
            for name, values in self.axes.items():
                yield str(name), [None] if values is None else values
            return
        for text in self.axes or ():
            name, equals, values = text.partition("=")
            if not (equals and name.strip().isidentifier()):
                raise InputError(f"--axis takes NAME=VALUES, as in --axis bandwidth=5:20:5; got {text!r}.")
            yield name.strip(), values


def _help_of(axis: Axis) -> str:
    """Its meaning and, if only some algorithms have it, their names."""
    having = []
    for name, algorithm in ALGORITHMS.items():
        if any(own.name == axis.name for own in chain(*algorithm.axes)):
            having.append(name)
    if axis.name in FILTERS or len(having) in (0, len(ALGORITHMS)):
        return f"{axis.meaning}."
    return f"{axis.meaning} ({', '.join(having)})."


def _axis_options(*, grid: bool) -> dict[str, Any]:
    """An option for each axis in the registries. For a grid it takes several values, and for a setting one."""
    declared: dict[str, Any] = {}
    for name, axis in all_axes().items():
        if grid:
            is_swept_by_default = isinstance(axis.default, str) and name not in FILTERS
            default = axis.default if is_swept_by_default else None
            declared[name] = Annotated[AxisValues | None, Option(_help_of(axis), "VALUES", otherwise=default)]
        else:
            declared[name] = Annotated[float | str | None, Option(_help_of(axis), "VALUE")]
    own = Option("A parameter of your own algorithm: numbers, words, True or False.", "NAME=VALUES", flag="--axis")
    return declared | {"axes": Annotated[Repeated, own]}


@group("The grid (each axis a value, a comma list, or start:stop[:step])", _axis_options(grid=True))
class GridOptions(AlgorithmOptions[AxisValues]):
    pass


@group("The setting", _axis_options(grid=False))
class SettingOptions(AlgorithmOptions[float]):
    algorithm: Annotated[str | Any, Option(_ALGORITHM_HELP, otherwise=_USUAL_ALGORITHM)] = None


@group("The setting")
class IncludeOptions:
    include: Annotated[
        Repeated, Option("Import this module, which has the algorithm of your own that was swept.", "MODULE")
    ] = ()


def choose_algorithm(options: SettingOptions) -> dict[str, str]:
    """For one setting: consensus, unless an option belongs to another algorithm. Empty if the user named one."""
    given = options.given
    if "algorithm" in given:
        return {}
    if "score_column" in given:
        return {"algorithm": GIVEN.name}
    of_any_algorithm = {axis.name for each in ALGORITHMS.values() for axis in each.axes.lengths}
    axes = options.given_axes.keys() & (of_any_algorithm - FILTERS.keys())
    for name in (_USUAL_ALGORITHM, *ALGORITHMS):
        if axes <= {axis.name for axis in ALGORITHMS[name].axes.lengths}:
            return {"algorithm": name}
    return {"algorithm": Plan.algorithm}  # Which then names the axis that it lacks.


# How objects are matched with the experts' marks, and how the scores are validated and ranked.

DEFAULT_MIN_F1 = 0.5


@group("The experts")
class MatchingOptions(ExpertOptions):
    max_distance: Annotated[
        float | None,
        Option("The longest match of points or lines.", "DISTANCE", otherwise=f"{Plan.max_distance:g}, or measured"),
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


@group()
class DoubtOptions:
    despite_doubts: Annotated[bool, Option("Write the result even if it is probably wrong.")] = False


# Where and how the work is done. None of it changes a result.

DEFAULT_TIME_LIMIT = 3600
_HEADING = "Where it runs"


@group()
class ProgressOptions:
    progress: Annotated[bool, Option("Show progress bars.", python_only=True)] = False


@group(_HEADING)
class EngineOptions:
    engine: Annotated[str, Option("Compiled, or the plain definition.", choices=ENGINES)] = Plan.engine


@group(_HEADING)
class LocalOptions(ProgressOptions):
    jobs: Annotated[int | None, Option("Cores to use here.", "N", otherwise="all")] = None


@group(_HEADING)
class ExecutorOptions(LocalOptions):
    broker: Annotated[str | None, Option("A fleet's redis://HOST:PORT.", "URL", variable="CROWDSWEEP_BROKER")] = None
    detach: Annotated[bool, Option("Send every task to the fleet, and return at once.")] = False
    time_limit: Annotated[float, Option("The seconds for one task on a fleet's worker.", "SECONDS")] = (
        DEFAULT_TIME_LIMIT
    )
