"""Finds an image's real picture, and embeds it in the page."""

import base64
import io
import logging
import re
import sys
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

log = logging.getLogger("crowdsweep")

_LONGEST_SIDE = 1400
_CONTRAST_PERCENTILES = 0.5, 99.5
_DEEP_COLOUR = re.compile("RGB[AX]?;16[BLN]")
# Big-endian, little-endian and native.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class Picture(NamedTuple):
    # A data URL, and the picture's size in the marks' coordinates.
    source: str
    width: int
    height: int


class Pictures:
    """Names are looked up in the folder's listing, so none can point outside it."""

    def __init__(self, folder: Path) -> None:
        suffixes = Image.registered_extensions()
        files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in suffixes)
        self._folder, self._by_name = folder, dict[str, list[Path]]()
        for path in files:
            relative = PurePosixPath(path.relative_to(folder).as_posix())
            for name in {str(relative), str(relative.with_suffix("")), path.name, path.stem}:
                self._by_name.setdefault(name, []).append(path)

    def embed(self, image: str) -> Picture | None:
        found = self._by_name.get(image, [])
        if len(found) != 1:
            log.warning(
                f"{self._folder} has {len(found) or 'no'} pictures named {image!r}, so it is drawn without one."
            )
            return None
        try:
            picture = _read(found[0])
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            log.warning(f"Cannot read the picture {found[0]}: {error}")
            return None
        width, height = picture.size
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=85)
        source = "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
        return Picture(source, width, height)


def _read(path: Path) -> Image.Image:
    """Microscopes and telescopes write more than 8 bits, of which a plain conversion would show black or white."""
    with Image.open(path) as stored:
        has_deep_colour = any(_DEEP_COLOUR.search(str(tile.args)) for tile in stored.tile)
        picture = ImageOps.exif_transpose(stored)  # Turned as volunteers' browsers turned it.
    if has_deep_colour:
        return _stretched((256 * np.asarray(picture, np.float32) + _low_bytes(path))[..., :3])
    if picture.mode.startswith(("I", "F")):
        return _stretched(np.asarray(picture, np.float32))
    return picture.convert("RGB")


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
    """Between percentiles, so that a hot pixel does not darken the rest."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, _CONTRAST_PERCENTILES) if known.size else (0, 0)
    if low == high:  # Nearly all of it is one value, so the few others are what there is to see.
        low, high = known.min(initial=low), known.max(initial=high)
    shares = np.nan_to_num((values - np.float32(low)) / np.float32(high - low or 1)).clip(0, 1)
    return Image.fromarray((255 * shares).astype(np.uint8)).convert("RGB")
