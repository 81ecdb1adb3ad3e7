"""Pictures as pyramids: levels that halve in size, cut into square patches, so that the page fetches what it shows."""

import io

from PIL import Image

from crowdsweep.reading.pictures import NoPictureError, Pictures

PATCH = 512
# Of the pictures that are kept decoded. The latest is kept whatever its size.
_MOST_PIXELS = 170_000_000
# So small a picture is looked at pixel by pixel, where JPEG's faults would show.
_MOST_PIXELS_FOR_PNG = 1_000_000


class Pyramids:
    """Those of the latest images, for one thread at a time."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures
        # By image, the latest used last.
        self._kept: dict[str, list[Image.Image]] = {}

    def levels(self, image: str) -> list[Image.Image]:
        """From the full size down to one that fits in a patch."""
        levels = self._kept.pop(image, None) or [self._pictures.read(image)]
        while max(levels[-1].size) > PATCH:
            levels.append(levels[-1].reduce(2))
        self._kept[image] = levels
        while len(self._kept) > 1 and self._pixels_kept() > _MOST_PIXELS:
            oldest = next(iter(self._kept))
            del self._kept[oldest]
        return levels

    def _pixels_kept(self) -> int:
        return sum(levels[0].width * levels[0].height for levels in self._kept.values())

    def patch(self, image: str, level: int, column: int, row: int) -> tuple[bytes, str]:
        """A patch as a file's bytes, and their media type."""
        levels = self.levels(image)
        left = column * PATCH
        top = row * PATCH
        if level >= len(levels) or left >= levels[level].width or top >= levels[level].height:
            raise NoPictureError(f"The picture of {image!r} has no such patch.")
        whole = levels[level]
        patch = whole.crop((left, top, min(left + PATCH, whole.width), min(top + PATCH, whole.height)))
        patch.info.clear()  # A colour profile may not suit the converted pixels.
        encoded = io.BytesIO()
        if levels[0].width * levels[0].height <= _MOST_PIXELS_FOR_PNG:
            patch.save(encoded, "PNG", compress_level=1)
            return encoded.getvalue(), "image/png"
        patch.save(encoded, "JPEG", quality=92, subsampling=0)
        return encoded.getvalue(), "image/jpeg"
