"""Pictures for a simulated study: seals on a beach, seen from above, among rocks that look a little like them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from crowdsweep.writing.files import replacing
from crowdsweep_common.arrays import Floats

# A little more than the simulator's, whose marks scatter.
_SIZE = 1060, 440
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
_SEAL, _ROCK = (62, 58, 62), (112, 104, 94)
# A body is a chain of balls: each one's place along it, and its radius.
_SEAL_BODY = np.column_stack([np.linspace(-13, 13, 14), [2.2, 3, 3, 3.2, 4.2, 5, 5.4, 5.4, 5, 4.3, 3.3, 2.2, 1.6, 2.8]])
_HALF_PATCH, _STRETCHES, _PEBBLES = 22, 5, 200


def painter(folder: Path) -> Callable[[str, Floats, Floats], None]:
    """For `simulate_study`: writes each image's picture in this folder."""
    coast = _Coast(_SIZE)

    def paint(image: str, seals: Floats, rocks: Floats) -> None:
        with replacing(folder / f"{image}.jpg", "wb") as file:
            coast.picture(seals, rocks).save(file, "JPEG", quality=88)

    return paint


class _Coast:
    """One long beach, of which each picture shows a stretch. That is far quicker than a beach for each."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._width, self._random = size[0] + 2 * _HALF_PATCH, np.random.default_rng(0)
        length = _STRETCHES * size[0]
        self._beach = _beach((length, size[1]), self._random)
        for x, y, radius in self._random.uniform((0, 0.25 * size[1], 1), (length, size[1], 2.4), (_PEBBLES, 3)):
            _place(self._beach, x, y, np.array([[0, 0, radius]]), _ROCK, 0.7)

    def picture(self, seals: Floats, rocks: Floats) -> Image.Image:
        """Each has an x, a y and a visibility from 0 to 1. A faint seal is covered in sand."""
        left = self._random.integers(self._beach.shape[1] - self._width)
        canvas = self._beach[:, left : left + self._width].copy()
        for x, y, visibility in rocks:
            lumps = self._random.normal(0, (1.6, 1.5 + 9 * visibility), (6, 2))
            _place(canvas, x, y, np.column_stack([lumps, self._random.uniform(2, 5, 6)]), _ROCK, 0.9)
        for x, y, visibility in seals:
            (along, radii), heading = _SEAL_BODY.T, self._random.normal(self._random.choice([0, np.pi]), 0.35)
            bent = heading + self._random.normal(0, 0.02) * along
            balls = np.column_stack([along * np.sin(bent), along * np.cos(bent), radii])
            _place(canvas, x, y, balls, _SEAL, 0.3 + 0.7 * visibility)
        inside = slice(_HALF_PATCH, -_HALF_PATCH)
        picture = Image.fromarray(canvas[inside, inside].astype(np.uint8))
        ImageDraw.Draw(picture).text((6, 4), "simulated", fill="white")
        return picture


def _beach(size: tuple[int, int], random: np.random.Generator) -> Floats:
    """With a margin, for whatever lies on the edge."""
    width, height = size[0] + 2 * _HALF_PATCH, size[1] + 2 * _HALF_PATCH

    def noise(across: int, down: int) -> Floats:
        coarse = random.standard_normal((height // down + 2, width // across + 2), np.float32)
        return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))

    level = np.linspace(-0.4, 1.5, height, dtype=np.float32)[:, None] + 0.07 * noise(260, 200) + 0.012 * noise(30, 12)
    heights, colours = np.linspace(-1, 2, 1024), np.array(list(_SHORE.values())).T
    palette = np.column_stack([np.interp(heights, list(_SHORE), each) for each in colours]).astype(np.float32)
    grain = 1 + 0.012 * noise(40, 9) + 0.018 * noise(2, 2)
    return np.asarray(palette[((level + 1) * 341).astype(np.int16).clip(0, 1023)] * grain[..., None]).clip(max=255)


def _place(canvas: Floats, x: float, y: float, balls: Floats, colour: tuple[int, ...], opacity: float) -> None:
    """Lit from the top left. `balls` has an x, a y and a radius for each, about the place."""
    left, top, side = int(x), int(y), 2 * _HALF_PATCH
    patch = canvas[max(top, 0) : top + side, max(left, 0) : left + side]
    if patch.shape[:2] != (side, side):
        return
    down, across = np.ogrid[-_HALF_PATCH:_HALF_PATCH, -_HALF_PATCH:_HALF_PATCH]
    gaps = np.hypot(across[..., None] - balls[:, 0], down[..., None] - balls[:, 1])
    cover = (balls[:, 2] - gaps + 0.5).max(axis=2)
    slopes = np.gradient(np.sqrt((balls[:, 2] ** 2 - gaps**2).max(axis=2).clip(min=0)))
    light = (1 + 0.3 * (slopes[0] + slopes[1])).clip(0.6, 1.7)
    patch *= 1 - 0.4 * opacity * np.roll(cover / 2 + 0.4, (2, 2), (0, 1)).clip(0, 1)[..., None]
    patch += opacity * cover.clip(0, 1)[..., None] * (light[..., None] * colour - patch)
