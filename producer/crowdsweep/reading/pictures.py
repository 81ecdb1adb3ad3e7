"""Finds an image's picture, and reads it as its volunteers saw it. The report and the review page both draw on this.

Each format is read by a library made for it: TIFF by tifffile, FITS by astropy, PNG of 16 bits by imagecodecs, and the
rest by Pillow. Microscopes and telescopes write more than 8 bits, which are stretched so that the picture shows.
"""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageStat

from crowdsweep.reading.image_names import is_picture, matches, plain_name
from crowdsweep.reading.notes import ImageFacts
from crowdsweep_common.arrays import Floats
from crowdsweep_common.errors import counted

_TIFF = (".tif", ".tiff")
_FITS = (".fits", ".fit", ".fts")
# Pillow's own limit, past which a small file would fill the memory.
_MOST_PIXELS = 178_956_970
# The place in a PNG file of the number of bits that a sample has.
_PNG_BIT_DEPTH = 24
# What each value of the orientation tag asks for.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = (5, 6, 7, 8)

_CONTRAST_PERCENTILES = (0.5, 99.5)
# However bright a few spots are, the rest of the picture keeps this much of the shades.
_LEAST_SHADES = 1 / 3
# What is drawn on a clear ground is shown on white, unless it is on average brighter than this.
_BRIGHT = 200
# Volunteers mark a little past the edge: up to this share of the picture's size.
_OVERHANG = 0.02
# And this share of the marks may land anywhere.
_STRAYS = 0.03


class NoPictureError(Exception):
    """Its message says why, and the image is drawn without one."""


class Pictures:
    """The pictures of these images in a folder. Names are looked up in its listing, so none can point outside it."""

    def __init__(self, folder: Path, images: Collection[str], facts: ImageFacts | None = None) -> None:
        self._folder = folder
        self._facts = facts or ImageFacts()
        self._file_of = _files_of(images, _listing(folder))

    def __contains__(self, image: str) -> bool:
        return image in self._file_of

    def read(self, image: str) -> Image.Image:
        """In RGB, with a pixel for each unit of the marks."""
        if image not in self._file_of:
            raise NoPictureError(f"{self._folder} has no picture named {image!r}, or several, so it is drawn without.")
        path = self._folder / self._file_of[image]
        try:
            picture, orientation = _read(path)
        except Exception as error:  # Each library has errors of its own for a damaged file.
            raise NoPictureError(f"Cannot read the picture {path}: {error}") from error
        if orientation in _TURNS and self._was_shown_turned(image, picture.size, orientation):
            return picture.transpose(_TURNS[orientation])
        return picture

    def _was_shown_turned(self, image: str, stored_size: tuple[int, int], orientation: int) -> bool:
        """Browsers and most tools obey a photograph's orientation tag, but not all, and not in all their versions."""
        if self._facts.ignores_exif:
            return False
        width, height = stored_size
        would_show = orientation in _QUARTER_TURNS and width != height
        return not (would_show and self._facts.sizes.get(image) == stored_size)


def _listing(folder: Path) -> list[str]:
    suffixes = {*Image.registered_extensions(), *_TIFF, *_FITS}
    paths = (Path(parent, file) for parent, _, files in os.walk(folder) for file in files)
    return [path.relative_to(folder).as_posix() for path in paths if path.suffix.lower() in suffixes]


def _files_of(images: Collection[str], files: list[str]) -> dict[str, str]:
    found = matches(images, files)
    # A converter may add its suffix to the whole name, as in `slide.tif.png`.
    taken = set(found.values())
    converted = {file.rpartition(".")[0]: file for file in files if file not in taken}
    for image in images:
        if image not in found and is_picture(image) and image in converted:
            found[image] = converted[image]
    # Label Studio's own folder of uploads keeps the digits that it put before each name.
    file_of_name = {file.rpartition("/")[2]: file for file in files}
    for image in images:
        name = image.rpartition("/")[2]
        if image not in found and name != plain_name(image).rpartition("/")[2] and name in file_of_name:
            found[image] = file_of_name[name]
    return found


def misfit(image: str, size: tuple[int, int], centres: Floats) -> str | None:
    """A warning, if marks lie beyond a picture of this size."""
    beyond = np.count_nonzero((centres / size > 1 + _OVERHANG).any(axis=1))
    if beyond <= _STRAYS * len(centres):
        return None
    return (
        f"The picture of {image!r} is {size[0]:,} by {size[1]:,} pixels, with {counted(int(beyond), 'mark')} of "
        f"{len(centres):,} beyond it. It may be scaled or cropped: use the pictures that the volunteers saw."
    )


def _read(path: Path) -> tuple[Image.Image, int]:
    """The picture in RGB as it is stored, and its orientation tag."""
    if path.suffix.lower() in _FITS:
        return _read_fits(path), 1
    if path.suffix.lower() in _TIFF:
        return _read_tiff(path)
    with Image.open(path) as stored:
        orientation = stored.getexif().get(ExifTags.Base.Orientation, 1)
        if stored.format == "PNG" and path.read_bytes()[_PNG_BIT_DEPTH] == 16:
            import imagecodecs

            return _from_samples(imagecodecs.png_decode(path.read_bytes())), orientation
        if stored.mode.startswith(("I", "F")):
            return _from_samples(np.asarray(stored)), orientation
        return _in_rgb(stored), orientation


def _read_tiff(path: Path) -> tuple[Image.Image, int]:
    """Its first page."""
    import tifffile

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        _require_few(page.imagewidth * page.imagelength * page.imagedepth)
        orientation = int(page.tags.valueof("Orientation", 1))
        # tifffile's five axes: samples that are stored apart, depth, rows, columns, and samples that lie together.
        samples = np.concatenate(page.asarray(squeeze=False)[:, 0], axis=-1)
        is_decoded_to_rgb = page.photometric == kinds.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
        has_alpha = any(page.extrasamples)

        if page.photometric == kinds.PALETTE:
            colours = np.asarray(page.colormap).T
            eight_bits = colours >> 8 if colours.max() > 255 else colours
            return Image.fromarray(eight_bits.astype(np.uint8)[samples[..., 0]]), orientation
        if page.photometric == kinds.SEPARATED and samples.dtype == np.uint8:
            size = (page.imagewidth, page.imagelength)
            return Image.frombytes("CMYK", size, samples[..., :4].tobytes()).convert("RGB"), orientation
        if page.photometric == kinds.RGB or is_decoded_to_rgb:
            return _from_samples(samples[..., : 3 + has_alpha]), orientation
        if page.photometric == kinds.MINISBLACK:
            return _from_samples(samples[..., : 1 + has_alpha]), orientation
        if page.photometric == kinds.MINISWHITE:
            return _from_samples(samples[..., :1]).point(lambda shade: 255 - shade), orientation
    raise ValueError("its colours are neither grey, RGB, CMYK nor a palette")


def _read_fits(path: Path) -> Image.Image:
    """The first plane of its first image, with the first row at the bottom, as astronomers show it."""
    from astropy.io import fits

    with fits.open(path, memmap=False) as units:
        for unit in units:
            if unit.is_image and len(unit.shape) >= 2:
                _require_few(unit.shape[-1] * unit.shape[-2])
                first_plane = (0,) * (len(unit.shape) - 2)
                return _from_samples(unit.section[*first_plane, :, :][::-1])
    raise ValueError("it holds no image")


def _require_few(pixels: int) -> None:
    if pixels > _MOST_PIXELS:
        raise ValueError(f"it has {pixels:,} pixels, which is past the limit of {_MOST_PIXELS:,}")


def _from_samples(samples: NDArray[Any]) -> Image.Image:
    """From rows of pixels that are each grey or RGB, with or without alpha."""
    if samples.ndim == 3 and samples.shape[2] == 1:
        samples = samples[..., 0]
    if samples.dtype in (np.uint8, bool):
        return _in_rgb(Image.fromarray(samples))
    if samples.ndim == 2 or samples.shape[2] == 3:
        return _in_rgb(Image.fromarray(_stretched(samples)))
    alpha = samples[..., -1]
    opacity = np.round(255.0 * alpha / (alpha.max() or 1)).astype(np.uint8)
    return _in_rgb(Image.fromarray(np.dstack([_stretched(samples[..., :-1]), opacity])))


def _in_rgb(picture: Image.Image) -> Image.Image:
    """What is clear gets a ground against which the rest shows."""
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    picture = picture.convert("RGBA")
    drawn = ImageStat.Stat(picture.convert("L"), picture.getchannel("A"))
    is_bright = drawn.sum[0] > _BRIGHT * drawn.count[0]
    ground = Image.new("RGB", picture.size, "dimgrey" if is_bright else "white")
    ground.paste(picture, mask=picture)
    return ground


def _stretched(samples: NDArray[Any]) -> NDArray[np.uint8]:
    """To 8 bits: evenly between two percentiles, and by the logarithm from there to the brightest spot."""
    values = samples.astype(np.float32)
    known = values[np.isfinite(values)]
    if not known.size:
        return np.zeros(values.shape, np.uint8)
    low, high = np.percentile(known, _CONTRAST_PERCENTILES)
    if low == high:  # Nearly all of it is one value, so the few others are what there is to see.
        low = known.min()
        high = known.max()
    # 0 and 1 are the two percentiles.
    levels = np.nan_to_num((values - np.float32(low)) / np.float32(high - low or 1), posinf=0).clip(min=0)
    # A spot fills a square of two by two, which a hot pixel does not.
    least_of_two = np.minimum(levels[1:], levels[:-1])
    least_of_four = np.minimum(least_of_two[:, 1:], least_of_two[:, :-1])
    log_of_brightest = float(np.log(least_of_four.max(initial=1)))
    even_share = max(1 / (1 + log_of_brightest), _LEAST_SHADES)
    shades = even_share * levels.clip(max=1)
    shades += (1 - even_share) / (log_of_brightest or 1) * np.log(levels.clip(min=1))
    return np.asarray(255 * shades.clip(max=1)).astype(np.uint8)
