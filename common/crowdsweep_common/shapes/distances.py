"""The distance between two marks. Each formula serves NumPy's arrays and the kernels' numbers alike.

They use only +, -, *, / and the square root, which every CPU rounds alike. A library's arcsine does not.
"""

from typing import Any

import numpy as np

_TINY = float(np.finfo(np.float64).tiny)


def point_distance(x1: Any, y1: Any, x2: Any, y2: Any, shape_weight: float = 1.0) -> Any:
    dx, dy = shape_weight * (x1 - x2), (2 - shape_weight) * (y1 - y2)
    return np.sqrt(dx * dx + dy * dy)


def overlap_distance(overlap: Any, first_area: Any, second_area: Any) -> Any:
    """1 - IoU. Rounding can make the overlap of equal shapes a little larger than either."""
    return 1 - np.minimum(overlap / (first_area + second_area - overlap), 1.0)


def box_distance(x1: Any, y1: Any, w1: Any, h1: Any, x2: Any, y2: Any, w2: Any, h2: Any) -> Any:
    across = np.maximum(np.minimum(x1 + w1 / 2, x2 + w2 / 2) - np.maximum(x1 - w1 / 2, x2 - w2 / 2), 0.0)
    down = np.maximum(np.minimum(y1 + h1 / 2, y2 + h2 / 2) - np.maximum(y1 - h1 / 2, y2 - h2 / 2), 0.0)
    return overlap_distance(across * down, w1 * h1, w2 * h2)


def arcsine(sine: Any, cosine: Any) -> Any:
    """To the last bits: at an eighth of the angle, twelve terms of the arctangent's series suffice."""
    tangent = sine / (1 + cosine)
    for _ in range(2):
        tangent = tangent / (1 + np.sqrt(1 + tangent * tangent))
    series = 0.0
    for odd in range(23, 0, -2):
        series = 1 / odd - tangent * tangent * series
    return 8 * tangent * series


_RIGHT_ANGLE = float(arcsine(1.0, 0.0))


def share_in_lens(gap: Any, own: Any, other: Any) -> Any:
    """How much of a circle lies beyond the chord that it shares with another: exactly 0 if apart, 1 if inside."""
    to_chord = gap * gap + (own - other) * (own + other)
    sine = to_chord / np.maximum(np.maximum(2 * gap * own, np.abs(to_chord)), _TINY)
    cosine = np.sqrt((1 - sine) * (1 + sine))
    return np.maximum(0.5 - (arcsine(sine, cosine) + sine * cosine) / (2 * _RIGHT_ANGLE), 0.0)


def circle_distance(x1: Any, y1: Any, r1: Any, x2: Any, y2: Any, r2: Any) -> Any:
    """Areas are in units of pi, so that nested circles have an exact IoU."""
    gap = point_distance(x1, y1, x2, y2, 1.0)
    lens = r1 * r1 * share_in_lens(gap, r1, r2) + r2 * r2 * share_in_lens(gap, r2, r1)
    return overlap_distance(lens, r1 * r1, r2 * r2)
