"""From a verb's options to the settings that a sweep stores, checked against each other."""

from dataclasses import replace
from pathlib import Path

from crowdsweep.options import Options
from crowdsweep.reading.options import ReadOptions
from crowdsweep.store.manifest import Presentation
from crowdsweep.writing.files import PathLike
from crowdsweep_common.clustering.given import GIVEN
from crowdsweep_common.errors import InputError, option_name, require_choice
from crowdsweep_common.plan import Plan, Space
from crowdsweep_common.scoring.scores import OBJECTIVES, yardstick_for
from crowdsweep_common.shapes.registry import SHAPES, find_shape

_ABOUT_MATCHES = "matching", "max_distance", "min_iou", "min_f1", "matches"


def reading_of(options: Options, inherited: ReadOptions | None = None) -> ReadOptions:
    return replace(inherited or ReadOptions(), **options.among(ReadOptions))


def plan_of(options: Options, reading: ReadOptions) -> Plan:
    plan, shape = Plan(**options.among(Plan)), find_shape(reading.shape)
    _refuse_with_counts(options, reading)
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


def presentation_of(options: Options, reading: ReadOptions, inherited: Presentation | None = None) -> Presentation:
    _refuse_with_counts(options, reading)
    shape = find_shape(reading.shape)
    yardstick = yardstick_for(counts=reading.count_column is not None, shape=shape)
    inherited = inherited or Presentation(yardstick.usual_objective.name if reading.count_column else shape.objective)
    objective = options.given.get("objective", inherited.objective)
    if objective == "PQ" and not shape.has_area:
        raise InputError(f"--objective PQ measures overlap, and {shape.plural} have no area.")
    if objective in OBJECTIVES.keys() - yardstick.objectives.keys():
        having = "With" if reading.count_column else "Without"
        raise InputError(
            f"--objective {objective} cannot be worked out from the experts' {yardstick.reference}. "
            f"{having} --count-column, it must be one of {', '.join(yardstick.objectives)}."
        )
    require_choice("--objective", objective, yardstick.objectives)
    pictures = picture_folder(options.given.get("images")) or inherited.images
    return replace(replace(inherited, **options.among(Presentation)), images=pictures)


def _refuse_with_counts(options: Options, reading: ReadOptions) -> None:
    if reading.count_column and (senseless := [name for name in _ABOUT_MATCHES if name in options.given]):
        raise InputError(
            f"{option_name(senseless[0])} concerns matches with the experts' marks, and with --count-column "
            "there are none."
        )


def space_of(plan: Plan, reading: ReadOptions) -> Space:
    return Space(plan.algorithm, find_shape(reading.shape))


def picture_folder(images: PathLike | None) -> str | None:
    if images is None:
        return None
    try:
        next(Path(images).iterdir(), None)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"--images: {images} is not a folder.") from None
    except OSError as error:
        raise InputError(f"--images: cannot read {images}: {error.strerror or error}.") from None
    return str(Path(images).resolve())
