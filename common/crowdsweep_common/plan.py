"""What all the combinations of a sweep have in common, besides the study."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.errors import require_choice, require_number
from crowdsweep_common.scoring.matching import DEFAULT_MAX_DISTANCE, MATCHINGS
from crowdsweep_common.shapes.shape import Shape

ENGINES = ("fast", "sklearn")
CLASS_MODES = ("vote", "separate")
MAX_FOLDS = 20


@dataclass(frozen=True)
class Plan:
    """Each field is an option of the same name. All but the engine decide the scores."""

    algorithm: str = "dbscan"
    engine: str = "fast"
    classes: str = "vote"
    matching: str = "greedy"
    max_distance: float = DEFAULT_MAX_DISTANCE
    min_iou: float = 0.5
    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        find_algorithm(self.algorithm)
        require_choice("--engine", self.engine, ENGINES)
        require_choice("--classes", self.classes, CLASS_MODES)
        require_choice("--matching", self.matching, MATCHINGS)
        for name, least, most, whole in (
            ("max_distance", 0, 10**15, False),
            ("min_iou", 0.001, 1, False),
            ("folds", 2, MAX_FOLDS, True),
            ("seed", 0, 2**63, True),
        ):
            object.__setattr__(self, name, require_number(name, getattr(self, name), least, most, whole))

    @property
    def compiled(self) -> bool:
        return self.engine == "fast"

    def reach(self, shape: Shape) -> float:
        """The longest distance of a match."""
        return 1 - self.min_iou if shape.has_area else self.max_distance


def decode_plan(stored: Mapping[str, Any]) -> Plan:
    """The fields' names are part of the folder's format and of the messages. One that is absent has its default."""
    return Plan(**{each.name: stored[each.name] for each in fields(Plan) if each.name in stored})
