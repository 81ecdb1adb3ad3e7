"""From a verb's options to the settings that a sweep stores, checked against each other."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from crowdsweep.options import Options
from crowdsweep.reading.options import ReadOptions
from crowdsweep.shared_options import AlgorithmOptions
from crowdsweep.store.manifest import Presentation
from crowdsweep.writing.files import PathLike
from crowdsweep_common.clustering import own_code
from crowdsweep_common.clustering.given import GIVEN
from crowdsweep_common.clustering.own import check_call, split_parameters
from crowdsweep_common.errors import InputError, option_name, require_choice
from crowdsweep_common.plan import Plan, Space, later_axes
from crowdsweep_common.scoring.scores import OBJECTIVES, yardstick_for
from crowdsweep_common.shapes.registry import SHAPES, find_shape

_ABOUT_MATCHES = ("matching", "max_distance", "min_iou", "min_f1", "matches")


def plan_of(options: Options, reading: ReadOptions) -> Plan:
    """How objects are found and matched."""
    shape = find_shape(reading.shape)
    fields = options.among(Plan)
    algorithm = fields.get("algorithm", Plan.algorithm)
    if isinstance(options, AlgorithmOptions) and (not isinstance(algorithm, str) or own_code.is_own(algorithm)):
        code = _load_own_algorithm(algorithm, options.given_axes, reading)
        fields |= {"algorithm": code.name, "code": code.digest}
    plan = Plan(**fields)
    _refuse_matching_counts(options, reading)
    if plan.classes == "separate" and not reading.class_column:
        raise InputError("--classes separate needs --class-column, to say where the classes are.")
    if reading.score_column and plan.algorithm != GIVEN.name:
        raise InputError("--score-column rates objects that another program found, so it needs --algorithm given.")
    if not shape.has_area and "min_iou" in options.given:
        others = " or ".join(f"--shape {name}" for name, each in SHAPES.items() if each.has_area)
        raise InputError(f"--min-iou needs {others}. {shape.plural.capitalize()} match within --max-distance.")
    if shape.has_area and "max_distance" in options.given:
        others = " and ".join(each.plural for each in SHAPES.values() if not each.has_area)
        raise InputError(f"--max-distance concerns {others}. With --shape {shape.name}, give --min-iou.")
    return plan


def _load_own_algorithm(algorithm: object, axes: Collection[str], reading: ReadOptions) -> own_code.OwnCode:
    """Import a user's own algorithm, and refuse axes that it cannot take or that the tables could not show."""
    shape = find_shape(reading.shape)
    target, _ = split_parameters(algorithm)
    code = own_code.load(target)
    ours = later_axes(shape)
    check_call(code, shape, [name for name in axes if name not in ours], taken=ours.intersection(axes))
    for score in yardstick_for(counts=reading.count_column is not None, shape=shape).scores:
        if score.name in axes:
            raise InputError(f"An axis cannot be named {score.name}, as the tables have a score of that name.")
    return code


def space_of(plan: Plan, reading: ReadOptions) -> Space:
    """The axes that the plan's algorithm has for these marks."""
    return Space(plan.algorithm, find_shape(reading.shape))


def usual_objective(reading: ReadOptions) -> str:
    if reading.count_column:
        return yardstick_for(counts=True).usual_objective.name
    return find_shape(reading.shape).objective


def presentation_of(options: Options, reading: ReadOptions, inherited: Presentation | None = None) -> Presentation:
    """How rows are ranked and shown. What is not given is `inherited` from a folder, or else is the usual."""
    _refuse_matching_counts(options, reading)
    inherited = inherited or Presentation(usual_objective(reading))
    _check_objective(options.given.get("objective", inherited.objective), reading)
    pictures = picture_folder(options.given.get("images")) or inherited.images
    presentation = replace(inherited, **options.among(Presentation))
    return replace(presentation, images=pictures)


def _check_objective(objective: str, reading: ReadOptions) -> None:
    shape = find_shape(reading.shape)
    yardstick = yardstick_for(counts=reading.count_column is not None, shape=shape)
    if objective == "PQ" and not shape.has_area:
        raise InputError(f"--objective PQ measures overlap, and {shape.plural} have no area.")
    if objective in OBJECTIVES and objective not in yardstick.objectives:
        having = "With" if reading.count_column else "Without"
        raise InputError(
            f"--objective {objective} cannot be worked out from the experts' {yardstick.reference}. "
            f"{having} --count-column, it must be one of {', '.join(yardstick.objectives)}."
        )
    require_choice("--objective", objective, yardstick.objectives)


def _refuse_matching_counts(options: Options, reading: ReadOptions) -> None:
    if not reading.count_column:
        return
    for name in _ABOUT_MATCHES:
        if name in options.given:
            raise InputError(
                f"{option_name(name)} concerns matches with the experts' marks, and with --count-column there are none."
            )


def picture_folder(images: PathLike | None) -> str | None:
    """The full path of the folder that --images names, which must be readable."""
    if images is None:
        return None
    try:
        next(Path(images).iterdir(), None)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"--images: {images} is not a folder.") from None
    except OSError as error:
        raise InputError(f"--images: cannot read {images}: {error.strerror or error}.") from None
    return str(Path(images).resolve())


def even_step(values: Sequence[object]) -> Decimal | None:
    """The step between an axis's values, if they are three or more numbers at even steps."""
    if len(values) < 3 or any(isinstance(value, str | bool) for value in values):
        return None
    steps = {Decimal(str(high)) - Decimal(str(low)) for low, high in itertools.pairwise(values)}
    return steps.pop().normalize() if len(steps) == 1 else None


def values_as_text(values: Sequence[float | Decimal]) -> str:
    """An axis's rising numbers as its option takes them, such as 4:24:2 or 2,3,5."""
    numbers = [f"{Decimal(str(value)).normalize():f}" for value in values]
    step = even_step(values)
    if step is None:
        return ",".join(numbers)
    span = f"{numbers[0]}:{numbers[-1]}"
    return span if step == 1 else f"{span}:{step:f}"
