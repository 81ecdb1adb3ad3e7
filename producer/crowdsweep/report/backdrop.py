"""Embeds an image's real picture in the page."""

import base64
import io
from typing import NamedTuple

from crowdsweep.reading.pictures import NoPictureError, Pictures, misfit
from crowdsweep_common.arrays import Floats
from crowdsweep_common.log import log

_LONGEST_SIDE = 1400


class Picture(NamedTuple):
    # A data URL, and the picture's size in the marks' coordinates.
    source: str
    width: int
    height: int
    # Whether the marks lie on it.
    fits: bool


def embed(pictures: Pictures, image: str, centres: Floats) -> Picture | None:
    """`centres` are those of the image's marks."""
    try:
        picture = pictures.read(image)
    except NoPictureError as error:
        log.warning(str(error))
        return None
    width, height = picture.size
    if warning := misfit(image, picture.size, centres):
        log.warning(warning)
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return Picture(
        "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode(), width, height, not warning
    )
