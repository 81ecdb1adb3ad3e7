"""The shapes on offer."""

from crowdsweep_common.errors import require_choice
from crowdsweep_common.shapes.box import BOX
from crowdsweep_common.shapes.circle import CIRCLE
from crowdsweep_common.shapes.ellipse import ELLIPSE
from crowdsweep_common.shapes.line import LINE
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.polygon import POLYGON
from crowdsweep_common.shapes.rotated_box import ROTATED_BOX
from crowdsweep_common.shapes.shape import Shape

SHAPES: dict[str, Shape] = {shape.name: shape for shape in (POINT, BOX, CIRCLE, POLYGON, ELLIPSE, ROTATED_BOX, LINE)}


def find_shape(name: str) -> Shape:
    require_choice("--shape", name, SHAPES)
    return SHAPES[name]
