"""Finds an image's picture, and reads it so that it shows. The report and the review page both draw on this."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageStat

from crowdsweep_common.arrays import Floats
from crowdsweep_common.errors import counted

_CONTRAST_PERCENTILES = 0.5, 99.5
# However bright a few spots are, the rest of the picture keeps this much of the shades.
_LEAST_SHADES = 1 / 3
# What is drawn on a clear ground is shown on white, unless it is on average brighter than this.
_BRIGHT = 200
# Volunteers mark a little past the edge, and a few marks land anywhere. These are shares of the size and of the marks.
_OVERHANG, _STRAYS = 0.02, 0.03
_DEEP_COLOUR = re.compile("RGB[AX]?;16[BLN]")
# Big-endian, little-endian and native.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class NoPictureError(Exception):
    """Its message says why, and the image is drawn without one."""


class Pictures:
    """Names are looked up in the folder's listing, so none can point outside it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._by_name, suffixes = folder, dict[str, list[str]](), Image.registered_extensions()
        for parent, _, files in os.walk(folder):
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
            for file in files:
                stem, dot, suffix = file.rpartition(".")
                if dot + suffix.lower() in suffixes:
                    names = {file, stem, stem.removesuffix(".ome")}
                    for name in names | {prefix + name for name in names}:
                        self._by_name.setdefault(name, []).append(prefix + file)

    def __contains__(self, image: str) -> bool:
        return len(self._by_name.get(image, ())) == 1

    def read(self, image: str) -> Image.Image:
        """In RGB, with a pixel for each unit of the marks."""
        found = self._by_name.get(image, [])
        if len(found) != 1:
            raise NoPictureError(
                f"{self._folder} has {len(found) or 'no'} pictures named {image!r}, so it is drawn without one."
            )
        try:
            return _read(self._folder / found[0])
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise NoPictureError(f"Cannot read the picture {self._folder / found[0]}: {error}") from error


def misfit(image: str, size: tuple[int, int], centres: Floats) -> str | None:
    """A warning, if marks lie beyond a picture of this size."""
    beyond = np.count_nonzero((centres / size > 1 + _OVERHANG).any(axis=1))
    if beyond <= _STRAYS * len(centres):
        return None
    return (
        f"The picture of {image!r} is {size[0]:,} by {size[1]:,} pixels, with {counted(int(beyond), 'mark')} of "
        f"{len(centres):,} beyond it. It may be scaled or cropped: use the pictures that the volunteers saw."
    )


def _read(path: Path) -> Image.Image:
    """Microscopes and telescopes write more than 8 bits, of which a plain conversion would show black or white."""
    with Image.open(path) as stored:
        has_deep_colour = any(_DEEP_COLOUR.search(str(tile.args)) for tile in stored.tile)
        picture = ImageOps.exif_transpose(stored)  # Turned as volunteers' browsers turned it.
    if has_deep_colour:
        return _stretched((256 * np.asarray(picture, np.float32) + _low_bytes(path))[..., :3])
    if picture.mode.startswith(("I", "F")):
        return _stretched(np.asarray(picture, np.float32))
    return _on_a_ground(picture.convert("RGBA")) if picture.has_transparency_data else picture.convert("RGB")


def _on_a_ground(picture: Image.Image) -> Image.Image:
    drawn = ImageStat.Stat(picture.convert("L"), picture.getchannel("A"))
    ground = Image.new("RGB", picture.size, "dimgrey" if drawn.sum[0] > _BRIGHT * drawn.count[0] else "white")
    ground.paste(picture, mask=picture)
    return ground


def _low_bytes(path: Path) -> NDArray[np.uint8]:
    """Of 16-bit colour Pillow keeps the high bytes. Told that they come in the other order, it keeps the low ones."""
    with Image.open(path) as stored:
        stored.tile = [tile._replace(args=_in_other_order(tile.args)) for tile in stored.tile]
        return np.asarray(ImageOps.exif_transpose(stored))


def _in_other_order(arguments: Any) -> Any:
    """A decoder's arguments are its raw mode, such as RGB;16L, or start with it."""
    if not isinstance(arguments, str):
        return _in_other_order(arguments[0]), *arguments[1:]
    return arguments[:-1] + _OTHER_ORDER[arguments[-1]]


def _stretched(values: NDArray[np.float32]) -> Image.Image:
    """Evenly between percentiles, and by the logarithm from there to the brightest spot. A hot pixel is no spot."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, _CONTRAST_PERCENTILES) if known.size else (0, 0)
    if low == high:  # Nearly all of it is one value, so the few others are what there is to see.
        low, high = known.min(initial=low), known.max(initial=high)
    levels = np.nan_to_num((values - np.float32(low)) / np.float32(high - low or 1), posinf=0).clip(min=0)
    pairs = np.minimum(levels[1:], levels[:-1])
    above = float(np.log(np.minimum(pairs[:, 1:], pairs[:, :-1]).max(initial=1)))
    even = max(1 / (1 + above), _LEAST_SHADES)
    shares = even * levels.clip(max=1) + (1 - even) / (above or 1) * np.log(levels.clip(min=1))
    return Image.fromarray((255 * shares.clip(max=1)).astype(np.uint8)).convert("RGB")
