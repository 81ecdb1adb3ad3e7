"""A sweep's settings, checked."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from crowdsweep_common.clustering.labelling import ENGINES
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.errors import InputError, require_choice
from crowdsweep_common.grid import option_name
from crowdsweep_common.reference import DEFAULT_MAX_DISTANCE
from crowdsweep_common.scoring.aggregate import OBJECTIVES

MAX_FOLDS = 20
# Finished rows depend on these, so a folder keeps them for good.
FIXED = ("max_distance", "algorithm", "folds", "group_by", "seed")


def require_number(name: str, value: Any, least: float, most: float, whole: bool = False) -> float:
    """The value as a plain int or float."""
    is_number = isinstance(value, Integral if whole else Real)
    if not (is_number and least <= value <= most):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} ({option_name(name)}) must be {kind} from {least:,} to {most:,}; got {value!r}.")
    return int(value) if whole else float(value)


@dataclass(frozen=True)
class Settings:
    algorithm: str = "dbscan"
    engine: str = "fast"
    max_distance: float = DEFAULT_MAX_DISTANCE
    min_f1: float = 0.5
    objective: str = "F1"
    folds: int = 5
    group_by: str | None = None
    seed: int = 0
    time_limit: float = 3600
    report: bool = True
    # The folder of the real pictures, for the report.
    images: str | None = None

    def __post_init__(self) -> None:
        find_algorithm(self.algorithm)
        require_choice("--engine", self.engine, ENGINES)
        require_choice("--objective", self.objective, OBJECTIVES)
        for name, least, most, whole in (
            ("max_distance", 0, 10**15, False),
            ("min_f1", -1, 1, False),
            ("folds", 2, MAX_FOLDS, True),
            ("seed", 0, 2**63, True),
            ("time_limit", 0.1, 10**7, False),
        ):
            object.__setattr__(self, name, require_number(name, getattr(self, name), least, most, whole))

    def changed(self, **changes: Any) -> "Settings":
        """These settings, with those changes that are not None."""
        return replace(self, **{name: value for name, value in changes.items() if value is not None})
