"""How marks become objects: the algorithm, and a grid or one setting of its axes."""

from typing import Annotated, Any, Generic, TypeVar

from crowdsweep.options.declaring import Option, group
from crowdsweep_common.axes import AxisValues
from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.plan import CLASS_MODES, Plan
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.space import all_axes

Value = TypeVar("Value")


@group()
class ClassOptions:
    classes: Annotated[str, Option("Group the classes together, or apart.", choices=CLASS_MODES)] = Plan.classes


@group()
class AlgorithmOptions(ClassOptions, Generic[Value]):
    algorithm: Annotated[str, Option("How marks become objects.", choices=ALGORITHMS)] = Plan.algorithm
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

    @property
    def axes(self) -> dict[str, Value]:
        """Those that are given."""
        return {name: values for name in all_axes() if (values := getattr(self, name, None)) is not None}


def _axes(*, grid: bool) -> dict[str, Any]:
    declared = {}
    for name, axis in all_axes().items():
        having = [key for key, each in ALGORITHMS.items() if any(a.name == name for a in sum(each.axes, ()))]
        only = "" if name in FILTERS or len(having) in (0, len(ALGORITHMS)) else f" ({', '.join(having)})"
        default = axis.default if grid and isinstance(axis.default, str) and name not in FILTERS else None
        option = Option(f"{axis.meaning}{only}.", "VALUES" if grid else "VALUE", otherwise=default)
        declared[name] = Annotated[AxisValues | None, option] if grid else Annotated[float | str | None, option]
    return declared


@group("The grid (each axis a value, a comma list, or start:stop[:step])", _axes(grid=True))
class GridOptions(AlgorithmOptions[AxisValues]):
    pass


@group("The setting", _axes(grid=False))
class SettingOptions(AlgorithmOptions[float]):
    pass
