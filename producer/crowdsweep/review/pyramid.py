"""Pictures as square tiles, at sizes that halve from level 0, so that the page fetches only what it shows."""

import io

from PIL import Image

from crowdsweep.reading.pictures import NoPictureError, Pictures

TILE = 512
# Of the pictures that are kept decoded. The latest is kept whatever its size.
_MOST_PIXELS = 170_000_000
# So small a picture is looked at pixel by pixel, where JPEG's faults would show.
_MOST_PIXELS_FOR_PNG = 1_000_000


class Tiles:
    """For one thread at a time."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures, self._kept = pictures, dict[str, list[Image.Image]]()

    def levels(self, image: str) -> list[Image.Image]:
        levels = self._kept.pop(image, None) or [self._pictures.read(image)]
        while max(levels[-1].size) > TILE:
            levels.append(levels[-1].reduce(2))
        self._kept[image] = levels
        while len(self._kept) > 1 and sum(own[0].width * own[0].height for own in self._kept.values()) > _MOST_PIXELS:
            del self._kept[next(iter(self._kept))]
        return levels

    def tile(self, image: str, level: int, column: int, row: int) -> tuple[bytes, str]:
        """With its media type."""
        levels, left, top = self.levels(image), column * TILE, row * TILE
        if level >= len(levels) or left >= levels[level].width or top >= levels[level].height:
            raise NoPictureError(f"The picture of {image!r} has no such tile.")
        whole, encoded = levels[level], io.BytesIO()
        tile = whole.crop((left, top, min(left + TILE, whole.width), min(top + TILE, whole.height)))
        tile.info.clear()  # A colour profile may not suit the converted pixels.
        if levels[0].width * levels[0].height <= _MOST_PIXELS_FOR_PNG:
            tile.save(encoded, "PNG", compress_level=1)
            return encoded.getvalue(), "image/png"
        tile.save(encoded, "JPEG", quality=92, subsampling=0)
        return encoded.getvalue(), "image/jpeg"
