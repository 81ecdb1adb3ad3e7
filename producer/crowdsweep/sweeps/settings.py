"""The keyword arguments of a verb, sorted by what they concern, and checked against each other."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.store.manifest import Presentation
from crowdsweep.writing.files import PathLike
from crowdsweep_common.errors import InputError, option_name, require_choice
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.scores import OBJECTIVES, yardstick_for
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.registry import find_shape
from crowdsweep_common.space import Space, all_axes

_ABOUT_MATCHES = "matching", "max_distance", "min_iou", "min_f1", "matches"


class Options:
    """Takes a verb's `locals()`, in which `axes` holds those of algorithms that the signature does not name.

    An argument that is None is not given.
    """

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        known, further = all_axes(), arguments.get("axes", {})
        if unknown := [name for name in further if name not in known]:
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        self.given = {name: value for name, value in {**arguments, **further}.items() if value is not None}
        self.axes = {name: value for name, value in self.given.items() if name in known}

    def among(self, kind: type) -> dict[str, Any]:
        """Those that are fields of this dataclass."""
        return {each.name: self.given[each.name] for each in fields(kind) if each.name in self.given}

    def reading(self, inherited: ReadOptions | None = None) -> ReadOptions:
        return replace(inherited or ReadOptions(), **self.among(ReadOptions))

    def plan(self, reading: ReadOptions) -> Plan:
        plan = Plan(**self.among(Plan))
        self._refuse_with_counts(reading)
        if plan.classes == "separate" and not reading.class_column:
            raise InputError("--classes separate needs --class-column, to say where the classes are.")
        if reading.shape == POINT.name and "min_iou" in self.given:
            raise InputError("--min-iou needs --shape box or --shape circle. Points match within --max-distance.")
        if reading.shape != POINT.name and "max_distance" in self.given:
            raise InputError(f"--max-distance concerns points. With --shape {reading.shape}, give --min-iou.")
        return plan

    def presentation(self, reading: ReadOptions, inherited: Presentation | None = None) -> Presentation:
        self._refuse_with_counts(reading)
        yardstick = yardstick_for(counts=reading.count_column is not None)
        inherited = inherited or Presentation(yardstick.usual_objective.name)
        objective = self.given.get("objective", inherited.objective)
        if objective in OBJECTIVES.keys() - yardstick.objectives.keys():
            having = "With" if reading.count_column else "Without"
            raise InputError(
                f"--objective {objective} cannot be worked out from the experts' {yardstick.reference}. "
                f"{having} --count-column, it must be one of {', '.join(yardstick.objectives)}."
            )
        require_choice("--objective", objective, yardstick.objectives)
        pictures = picture_folder(self.given.get("images")) or inherited.images
        return replace(replace(inherited, **self.among(Presentation)), images=pictures)

    def _refuse_with_counts(self, reading: ReadOptions) -> None:
        if reading.count_column and (senseless := [name for name in _ABOUT_MATCHES if name in self.given]):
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
