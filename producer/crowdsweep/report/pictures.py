"""Finds an image's real picture, and embeds it in the page."""

import base64
import io
import logging
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

log = logging.getLogger("crowdsweep")

_LONGEST_SIDE = 1400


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
            with Image.open(found[0]) as stored:
                picture = _eight_bits(ImageOps.exif_transpose(stored))  # Turned as volunteers' browsers turned it.
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            log.warning(f"Cannot read the picture {found[0]}: {error}")
            return None
        width, height = picture.size
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=85)
        source = "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
        return Picture(source, width, height)


def _eight_bits(picture: Image.Image) -> Image.Image:
    """Microscopes and telescopes write 16 bits or floats, which a plain conversion would turn white."""
    if picture.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(picture, dtype=np.float32))
        picture = Image.fromarray((255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8))
    return picture.convert("RGB")
