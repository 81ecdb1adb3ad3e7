"""Trigonometry that every CPU rounds alike, as a library's does not. Angles run from +x towards +y."""

from typing import Any

import numpy as np

from crowdsweep_common.arrays import Floats


def arcsine(sine: Any, cosine: Any) -> Any:
    """To the last bits, up to a right angle: at an eighth of it, twelve terms of the arctangent's series suffice."""
    tangent = sine / (1 + cosine)
    for _ in range(2):
        tangent = tangent / (1 + np.sqrt(1 + tangent * tangent))
    series = 0.0
    for odd in range(23, 0, -2):
        series = 1 / odd - tangent * tangent * series
    return 8 * tangent * series


RIGHT_ANGLE = float(arcsine(1.0, 0.0))


def direction(degrees: Floats) -> Floats:
    """The cosine and the sine, along a last axis. They are exact at right angles."""
    quarters = np.rint(degrees / 90)
    rest = (degrees - 90 * quarters) * (RIGHT_ANGLE / 90)
    cosine = sine = np.ones_like(rest)
    for even in range(18, 0, -2):
        cosine, sine = 1 - cosine * rest * rest / (even * (even - 1)), 1 - sine * rest * rest / (even * (even + 1))
    sine, turns = sine * rest, [quarters % 4 == turn for turn in range(3)]
    return np.stack(
        [np.select(turns, [cosine, -sine, -cosine], sine), np.select(turns, [sine, cosine, -sine], -cosine)], -1
    )


def length_of(vectors: Floats) -> Floats:
    x, y = vectors[..., 0], vectors[..., 1]
    return np.asarray(np.sqrt(x * x + y * y))


def angle_of(vectors: Floats) -> Floats:
    """In degrees, above -180 and up to 180. It is 0 where there is no length."""
    lengths = length_of(vectors)
    cosine, sine = vectors.T / np.where(lengths > 0, lengths, 1)
    angles = arcsine(sine, np.abs(cosine)) * (90 / RIGHT_ANGLE)
    return np.asarray(np.where(cosine < 0, np.where(sine < 0, -180, 180) - angles, angles))


# Enough that the overlap of two such outlines is within 0.002 of the ellipses' own.
UNIT_CIRCLE = direction(np.linspace(0, 360, 65))
