"""The real pictures behind the marks."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image

import crowdsweep
from crowdsweep.reading.notes import ImageFacts
from crowdsweep.reading.pictures import NoPictureError, Pictures
from crowdsweep.review.opening import open_review
from crowdsweep.review.options import ReviewOptions
from tests.report.pages import ONE_SETTING, Page, report_of
from tests.support.studies import flags, table, write_study

RAMP = np.tile(np.arange(200, dtype=np.uint16) + 130, (40, 1))


def write_deep_tiff(path, colours, order="<", deflated=False):
    """Pillow writes no 16-bit colour."""
    pixels = colours.astype(f"{order}u2").tobytes()
    pixels = zlib.compress(pixels) if deflated else pixels
    height, width, _ = colours.shape
    tags = {256: width, 257: height, 258: 16, 259: 8 if deflated else 1, 262: 2, 273: 8, 277: 3, 279: len(pixels)}
    directory = b"".join(struct.pack(f"{order}HHII", tag, 4, 1, value) for tag, value in tags.items())
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(pixels))
    path.write_bytes(start + pixels + struct.pack(f"{order}H", len(tags)) + directory + bytes(4))


def write_deep_png(path, colours):
    height, width, _ = colours.shape
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in colours))
    chunks = b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0), b"IDAT" + rows, b"IEND"
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def shown(folder):
    return np.asarray(Pictures(folder, ["a"]).read("a"))


@pytest.mark.parametrize(
    "write",
    [
        lambda folder, colours: write_deep_tiff(folder / "a.tif", colours),
        lambda folder, colours: write_deep_tiff(folder / "a.tif", colours, order=">"),
        lambda folder, colours: write_deep_tiff(folder / "a.tif", colours, deflated=True),
        lambda folder, colours: write_deep_png(folder / "a.png", colours),
    ],
)
def test_dim_colour_of_many_bits_keeps_its_shades(tmp_path, write):
    write(tmp_path, np.dstack([RAMP, RAMP[:, ::-1], RAMP]))
    assert shown(tmp_path)[20, 50::50] == pytest.approx(np.array([[64, 191, 64], [128] * 3, [192, 63, 192]]), abs=6)


def with_a_spot(dtype=np.uint8, ground=20, spot=250):
    """200 by 120, and bright around 50,40."""
    picture = np.full((120, 200), ground, dtype)
    picture[36:45, 46:55] = spot
    return picture


def spot_in(picture):
    grey = np.asarray(picture.convert("L"))
    return np.argwhere(grey > 200).mean(axis=0)[::-1].round().tolist()


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
@pytest.mark.parametrize("colours", [1, 3])
def test_a_tiff_is_turned_by_its_tag(tmp_path, compression, colours):
    samples = np.dstack([with_a_spot()] * colours).squeeze()
    tifffile.imwrite(tmp_path / "a.tif", samples, compression=compression, extratags=[(274, "H", 1, 6)])
    assert spot_in(Pictures(tmp_path, ["a"]).read("a")) == [79, 50]


@pytest.mark.parametrize("mode", ["1", "P", "LA", "RGBA", "CMYK"])
def test_other_kinds_of_tiff(tmp_path, mode):
    Image.fromarray(with_a_spot(ground=0, spot=255)).convert("RGB").convert(mode).save(tmp_path / "a.tif")
    assert spot_in(Pictures(tmp_path, ["a"]).read("a")) == [50, 40]


def test_a_tiff_with_its_colours_apart_or_white_as_zero(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([with_a_spot()] * 3), photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "b.tif", 255 - with_a_spot(), photometric="miniswhite")
    assert [spot_in(Pictures(tmp_path, ["a", "b"]).read(name)) for name in "ab"] == [[50, 40]] * 2


@pytest.mark.parametrize(
    ("facts", "spot"),
    [
        (ImageFacts(), [79, 50]),
        (ImageFacts(sizes={"a": (120, 200)}), [79, 50]),
        (ImageFacts(sizes={"a": (200, 120)}), [50, 40]),
        (ImageFacts(ignores_exif=True), [50, 40]),
    ],
)
def test_a_photograph_is_turned_only_if_its_tool_turned_it(tmp_path, facts, spot):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(with_a_spot()).save(tmp_path / "a.jpg", exif=exif)
    assert spot_in(Pictures(tmp_path, ["a"], facts).read("a")) == spot


@pytest.mark.parametrize(("dtype", "sky", "star"), [(np.uint16, 900, 60_000), (np.int16, -300, 9000), (">f4", 0, 1e-9)])
def test_a_star_in_fits_is_bright_to_its_core(tmp_path, dtype, sky, star):
    data = with_a_spot(dtype, sky, star)[::-1]
    fits.PrimaryHDU(data).writeto(tmp_path / "a.fits")
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(np.stack([data, data * 0]))]).writeto(tmp_path / "b.fit")
    for name in "ab":
        picture = Pictures(tmp_path, ["a", "b"]).read(name)
        assert (spot_in(picture), picture.getpixel((50, 40))) == ([50, 40], (255, 255, 255))


def test_biigles_photographs_stay_as_stored_in_the_review_and_the_report(out, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(with_a_spot()).save(tmp_path / "a.jpg", exif=exif)
    report = tmp_path / "report.csv"
    rows = "".join(f'a.jpg,{user},sponge,Point,"[{49 + user},40]"\n' for user in range(3))
    report.write_text(f"filename,user_id,label_name,shape_name,points\n{rows}")
    with open_review(ReviewOptions.of(volunteers=report, out=tmp_path / "review", images=tmp_path)) as session:
        assert spot_in(session.pictures.read("a.jpg")) == [50, 40]
    crowdsweep.sweep(report, table(**{"a.jpg": [(50, 40)]}), out=out, images=tmp_path, **ONE_SETTING)
    (picture,) = Page(out / "report.html").figures["worst-0"]["layout"]["images"]
    assert (picture["sizex"], picture["sizey"]) == (200, 120)


def test_deep_grey_with_alpha(tmp_path):
    samples = np.dstack([RAMP, np.full_like(RAMP, 65_535)])
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(samples))
    tifffile.imwrite(tmp_path / "b.tif", samples, photometric="minisblack", extrasamples=["unassalpha"])
    for name in "ab":
        grey = np.asarray(Pictures(tmp_path, ["a", "b"]).read(name))[20, 50::50, 0]
        assert grey == pytest.approx([64, 128, 192], abs=4)


@pytest.mark.parametrize("name", ["a.tif", "a.fits"])
def test_a_damaged_file_is_refused(tmp_path, name):
    (tmp_path / name).write_text("not a picture")
    with pytest.raises(NoPictureError, match="Cannot read the picture"):
        shown(tmp_path)


@pytest.mark.parametrize(
    ("files", "image", "found"),
    [
        (["beach.png", "0a1b2c3d-beach.png"], "https://example.org/p/beach.png", 0),
        (["beach.png"], "/data/upload/1/0a1b2c3d-beach.png", 0),
        (["1/0a1b2c3d-beach.png", "1/4e5f6a7b-beach.png"], "/data/upload/1/4e5f6a7b-beach.png", 1),
        (["north/1.png", "south/1.png"], "survey/south/1.png", 1),
        (["north/1.png", "south/1.png"], "1.png", None),
    ],
)
def test_a_picture_is_found_under_any_spelling(tmp_path, files, image, found):
    for number, file in enumerate(files):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        Image.new("L", (1, 1), number).save(tmp_path / file)
    pictures = Pictures(tmp_path, [image])
    assert (pictures.read(image).getpixel((0, 0))[0] if image in pictures else None) == found


def test_a_converted_picture_may_keep_its_first_suffix(tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "slide.tif.png")
    assert "slide.tif" in Pictures(tmp_path, ["slide.tif"])


def test_floats_may_be_tiny_hot_or_missing(tmp_path):
    values = RAMP * np.float32(1e-9)
    values[0, :3] = np.nan, np.inf, 1e30
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert shown(tmp_path)[20, 50::50, 0] == pytest.approx([64, 128, 192], abs=4)


def test_a_few_stars_on_a_flat_sky_show(tmp_path):
    sky = np.full((100, 100), 7, np.uint16)
    sky[48:52, 48:52] = 90
    Image.fromarray(sky).save(tmp_path / "a.png")
    assert shown(tmp_path)[[10, 50], [10, 50], 0] == pytest.approx([0, 255], abs=12)


def test_a_few_bright_spots_keep_their_shades_over_a_dark_ground(tmp_path):
    slide = np.random.default_rng(0).normal(500, 20, (200, 200)).astype(np.uint16)
    slide[20:24, 20:24], slide[100:104, 100:104] = 3000, 40000
    Image.fromarray(slide).save(tmp_path / "a.png")
    grey = shown(tmp_path)[..., 0]
    assert 20 < np.median(grey) < 60
    assert np.percentile(grey, 99) + 50 < grey[21, 21] < grey[101, 101] - 50


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 105)])
def test_a_drawing_on_a_clear_ground_shows(tmp_path, ink, ground):
    drawing = Image.new("RGBA", (20, 20))
    drawing.putpixel((5, 5), (ink, ink, ink, 255))
    drawing.save(tmp_path / "a.png")
    assert shown(tmp_path)[[5, 0], [5, 0], 0].tolist() == [ink, ground]


def test_an_ome_tiff_goes_by_its_stem(tmp_path):
    Image.new("L", (3, 2), 9).save(tmp_path / "a.ome.tif")
    assert shown(tmp_path).shape == (2, 3, 3)


def test_marks_beyond_a_small_picture_are_drawn_with_a_warning(out, tmp_path, caplog):
    Image.new("RGB", (30, 20)).save(tmp_path / "a.png")
    _, page = report_of(out, table(a=[(90, 50), (91, 50)]), table(a=[(90, 50)]), images=tmp_path, **ONE_SETTING)
    layout = page.figures["worst-0"]["layout"]
    assert (layout["xaxis"]["range"], layout["yaxis"]["range"]) == ([0, 91], [50, 0])
    assert "30 by 20 pixels, with 2 marks of 2 beyond it. It may be scaled" in caplog.text
    assert "may be scaled" in (out / "report.html").read_text()


def test_eight_bits_stay_as_the_volunteers_saw_them(tmp_path):
    Image.fromarray((RAMP // 10).astype(np.uint8)).save(tmp_path / "a.png")
    assert shown(tmp_path)[20, 100] == pytest.approx([23] * 3, abs=2)


def test_a_broken_picture_is_left_out(out, tmp_path, caplog):
    (tmp_path / "a.png").write_text("not a picture")
    _, page = report_of(out, table(a=[0, 1]), table(a=[0]), images=tmp_path, **ONE_SETTING)
    assert page.figures["worst-0"]["layout"]["images"] == []
    assert "Cannot read the picture" in caplog.text


def test_the_pictures_stay_when_the_sweep_is_run_again(cli, out, tmp_path):
    Image.new("RGB", (30, 20)).save(tmp_path / "a.png")
    sweep = ["sweep", *write_study(tmp_path, table(a=[0, 1]), table(a=[0])), "--out", out, *flags(ONE_SETTING)]
    cli(*sweep)
    cli("report", out, "--images", tmp_path)
    cli(*sweep, "--epsilon", "5,6")
    page = Page(out / "report.html")
    assert "2 combinations" in page.text["header"]
    assert [picture["sizex"] for picture in page.figures["worst-0"]["layout"]["images"]] == [30]
