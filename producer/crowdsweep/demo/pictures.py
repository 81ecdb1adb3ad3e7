"""Pictures for a simulated study: seals on a beach, seen from above, among rocks that look a little like them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from crowdsweep.writing.files import replacing
from crowdsweep_common.arrays import Floats

# A little more than the simulator's, whose marks scatter.
_WIDTH = 1060
_HEIGHT = 440
# From the sea to the dunes: a height, and the colour there.
_SHORE = {
    -0.6: (18, 62, 84),
    -0.12: (58, 130, 138),
    -0.02: (132, 178, 170),
    0.0: (232, 238, 232),
    0.03: (150, 136, 110),
    0.3: (196, 178, 142),
    1.3: (214, 198, 164),
    1.7: (132, 142, 96),
}
_SEAL = (62, 58, 62)
_ROCK = (112, 104, 94)
# A body is a chain of balls: each one's place along it, and its radius.
_SEAL_BODY = np.column_stack([np.linspace(-13, 13, 14), [2.2, 3, 3, 3.2, 4.2, 5, 5.4, 5.4, 5, 4.3, 3.3, 2.2, 1.6, 2.8]])
# Each thing is painted on a square patch. The beach has a margin of half a patch, for whatever lies on its edge.
_HALF_PATCH = 22
_PATCH = 2 * _HALF_PATCH
_BEACH_LENGTH = 5 * _WIDTH
_PEBBLES = 200


def painter(folder: Path) -> Callable[[str, Floats, Floats], None]:
    """For `simulate_study`: writes each image's picture in this folder."""
    coast = _Coast()

    def paint(image: str, seals: Floats, rocks: Floats) -> None:
        with replacing(folder / f"{image}.jpg", "wb") as file:
            coast.picture(seals, rocks).save(file, "JPEG", quality=88)

    return paint


class _Coast:
    """One long beach, of which each picture shows a stretch. That is far quicker than a beach for each."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._beach = _beach(_BEACH_LENGTH + _PATCH, _HEIGHT + _PATCH, self._random)
        pebbles = self._random.uniform((0, 0.25 * _HEIGHT, 1), (_BEACH_LENGTH, _HEIGHT, 2.4), (_PEBBLES, 3))
        for x, y, radius in pebbles:
            _paint_balls(self._beach, x, y, np.array([[0, 0, radius]]), _ROCK, 0.7)

    def picture(self, seals: Floats, rocks: Floats) -> Image.Image:
        """Each has an x, a y and a visibility from 0 to 1. A faint seal is covered in sand."""
        left = self._random.integers(_BEACH_LENGTH - _WIDTH)
        canvas = self._beach[:, left : left + _WIDTH + _PATCH].copy()
        for x, y, visibility in rocks:
            _paint_balls(canvas, x, y, self._rock(visibility), _ROCK, 0.9)
        for x, y, visibility in seals:
            _paint_balls(canvas, x, y, self._seal(), _SEAL, 0.3 + 0.7 * visibility)
        inside = slice(_HALF_PATCH, -_HALF_PATCH)
        picture = Image.fromarray(canvas[inside, inside].astype(np.uint8))
        ImageDraw.Draw(picture).text((6, 4), "simulated", fill="white")
        return picture

    def _rock(self, likeness: float) -> Floats:
        """A heap of balls. The longer it is, the more it looks like a seal."""
        centres = self._random.normal(0, (1.6, 1.5 + 9 * likeness), (6, 2))
        return np.column_stack([centres, self._random.uniform(2, 5, 6)])

    def _seal(self) -> Floats:
        """A chain of balls, a little bent, that faces the sea or the dunes."""
        along, radii = _SEAL_BODY.T
        heading = self._random.normal(self._random.choice([0, np.pi]), 0.35)
        angles = heading + self._random.normal(0, 0.02) * along
        return np.column_stack([along * np.sin(angles), along * np.cos(angles), radii])


def _beach(width: int, height: int, random: np.random.Generator) -> Floats:
    """The colours of a shore that rises, unevenly, from the top of the picture to the bottom."""

    def noise(across: int, down: int) -> Floats:
        """Smooth, with bumps of about this size."""
        coarse = random.standard_normal((height // down + 2, width // across + 2), np.float32)
        return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))

    slope = np.linspace(-0.4, 1.5, height, dtype=np.float32)[:, None]
    levels = slope + 0.07 * noise(260, 200) + 0.012 * noise(30, 12)
    # Looking colours up in a palette is quicker than interpolating for each pixel.
    palette_levels = np.linspace(-1, 2, 1024)
    channels = np.array(list(_SHORE.values())).T
    palette = np.column_stack([np.interp(palette_levels, list(_SHORE), channel) for channel in channels])
    colours = palette.astype(np.float32)[((levels + 1) * 341).astype(np.int16).clip(0, 1023)]
    grain = 1 + 0.012 * noise(40, 9) + 0.018 * noise(2, 2)
    return np.asarray(colours * grain[..., None]).clip(max=255)


def _paint_balls(canvas: Floats, x: float, y: float, balls: Floats, colour: tuple[int, ...], opacity: float) -> None:
    """Paint one body, lit from the top left. `balls` has an x, a y and a radius for each, about the place."""
    left = int(x)
    top = int(y)
    patch = canvas[max(top, 0) : top + _PATCH, max(left, 0) : left + _PATCH]
    if patch.shape[:2] != (_PATCH, _PATCH):
        return
    ball_x, ball_y, radii = balls.T
    down, across = np.ogrid[-_HALF_PATCH:_HALF_PATCH, -_HALF_PATCH:_HALF_PATCH]
    gaps = np.hypot(across[..., None] - ball_x, down[..., None] - ball_y)
    cover = (radii - gaps + 0.5).max(axis=2)
    heights = np.sqrt((radii**2 - gaps**2).max(axis=2).clip(min=0))
    slope_down, slope_across = np.gradient(heights)
    light = (1 + 0.3 * (slope_down + slope_across)).clip(0.6, 1.7)
    shadow = np.roll(cover / 2 + 0.4, (2, 2), (0, 1)).clip(0, 1)
    patch *= 1 - 0.4 * opacity * shadow[..., None]
    patch += opacity * cover.clip(0, 1)[..., None] * (light[..., None] * colour - patch)
