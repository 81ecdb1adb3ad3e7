"""Trigonometry that every CPU rounds alike, as a library's does not. Angles run from +x towards +y."""

from typing import Any

import numpy as np

from crowdsweep_common.arrays import Floats


def arcsine(sine: Any, cosine: Any) -> Any:
    """In radians, exact to the last bits, up to a right angle either way.

    The angle is halved three times, after which twelve terms of the arctangent's series suffice.
    """
    tangent = sine / (1 + cosine)
    for _ in range(2):
        tangent = tangent / (1 + np.sqrt(1 + tangent * tangent))
    series = 0.0
    for odd in range(23, 0, -2):
        series = 1 / odd - tangent * tangent * series
    return 8 * tangent * series


RIGHT_ANGLE = float(arcsine(1.0, 0.0))


def direction(degrees: Floats) -> Floats:
    """The cosine and the sine, along a new last axis. They are exact at right angles."""
    quarter_turns = np.rint(degrees / 90)
    rest = (degrees - 90 * quarter_turns) * (RIGHT_ANGLE / 90)

    # Taylor's series, for what is left over from the quarter turns.
    cosine = np.ones_like(rest)
    sine = np.ones_like(rest)
    for even in range(18, 0, -2):
        cosine = 1 - cosine * rest * rest / (even * (even - 1))
        sine = 1 - sine * rest * rest / (even * (even + 1))
    sine = sine * rest

    quadrants = [quarter_turns % 4 == quadrant for quadrant in range(3)]
    x = np.select(quadrants, [cosine, -sine, -cosine], sine)
    y = np.select(quadrants, [sine, cosine, -sine], -cosine)
    return np.stack([x, y], -1)


def length_of(vectors: Floats) -> Floats:
    x = vectors[..., 0]
    y = vectors[..., 1]
    return np.asarray(np.sqrt(x * x + y * y))


def angle_of(vectors: Floats) -> Floats:
    """In degrees, above -180 and up to 180. It is 0 where there is no length."""
    lengths = length_of(vectors)
    cosine, sine = vectors.T / np.where(lengths > 0, lengths, 1)
    rightwards = arcsine(sine, np.abs(cosine)) * (90 / RIGHT_ANGLE)
    leftwards = np.where(sine < 0, -180, 180) - rightwards
    return np.asarray(np.where(cosine < 0, leftwards, rightwards))


# Closed outlines. The circle has enough vertices that the overlap of two ellipses is within 0.002 of the true one.
UNIT_CIRCLE = direction(np.linspace(0, 360, 65))
UNIT_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) / 2
