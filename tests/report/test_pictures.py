"""The real pictures behind the marks."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from crowdsweep.reading.pictures import Pictures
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
    return np.asarray(Pictures(folder).read("a"))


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
