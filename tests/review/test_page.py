"""The review page in a real browser."""

import json
import re
import resource
import signal

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image
from playwright.sync_api import expect

import crowdsweep
from crowdsweep_common.shapes.box import Box
from crowdsweep_common.shapes.registry import SHAPES
from tests.review.small_study import SETTING, crowd
from tests.support.reviews import serving
from tests.support.studies import flags

expect.set_options(timeout=60_000)

MARKUP = '<img src=x onerror="alert(1)">'
_PIXEL_OF = """async (point) => {
  const { stage } = await import("./stage/stage.js");
  const { left, top } = document.getElementById("surface").getBoundingClientRect();
  const [x, y] = stage.camera.pixelOf(point);
  return [left + x, top + y];
}"""


class Reviewer:
    """Points are in the marks' coordinates."""

    def __init__(self, page):
        self.page = page

    def sees(self, **texts):
        for name, text in texts.items():
            expect(self.page.locator("#" + name.replace("_", "-"))).to_have_text(text, use_inner_text=True)
        expect(self.page.locator("[inert], [aria-busy=true]")).to_have_count(0)

    def opens(self, view):
        self.page.get_by_role("link", name=view).click()
        expect(self.page.locator("body")).to_have_attribute("data-view", view.lower())
        self.sees()

    def presses(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def pixel_of(self, point):
        return self.page.evaluate(_PIXEL_OF, list(point))

    def clicks(self, *points, **options):
        for point in points:
            self.page.mouse.click(*self.pixel_of(point), **options)

    def drags(self, *points):
        start, *rest = map(self.pixel_of, points)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        for pixel in rest:
            self.page.mouse.move(*pixel)
        self.page.mouse.up()

    def colour_at(self, canvas, point):
        self.page.evaluate("new Promise(requestAnimationFrame)")
        box, (x, y) = self.page.locator("#surface").bounding_box(), self.pixel_of(point)
        script = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
        return self.page.locator(canvas).evaluate(script, [x - box["x"], y - box["y"]])


def test_a_review_outlives_a_full_disk_and_a_kill_and_serves_apply_and_a_sweep(page, lab, out, tmp_path):
    marks = pd.concat([crowd(10, 30, 50, lone=[70]), crowd(20, label="tern").head(3).assign(file_rad=MARKUP)])
    marks.assign(y=marks.y + 20, user=marks.user.replace("u1", MARKUP)).to_csv(
        volunteers := tmp_path / "v.csv", index=False
    )
    (pictures := tmp_path / "pictures").mkdir()
    for name in ("a", "b", MARKUP):
        Image.new("RGB", (100, 50), (0, 90, 0)).save(pictures / f"{name}.png")
    options, user = SETTING | {"class_column": "class"}, Reviewer(page)

    def start():
        server = lab.crowdsweep("review", volunteers, "--out", out, "--images", pictures, *flags(options))
        server.says("http://")
        page.goto(re.search(r"http://\S+", server.output)[0])
        return server

    server = start()
    user.sees(browse_name="a", browse_objects="3", browse_misses="1", images_found="3 images")
    assert user.colour_at("#picture", (90, 40)) == [0, 90, 0, 255]
    user.clicks((30, 20))
    user.sees(browse_who=re.compile(rf"u0\s+{re.escape(MARKUP)}\s+u2"), browse_support=re.compile("3 of 3 viewers"))
    page.fill("#search", "ONERROR")
    user.sees(images_found="1 image")
    user.presses("Enter")
    user.sees(browse_name=MARKUP)
    user.presses("a")
    user.clicks((80, 10))
    user.sees(browse_objects="2", saved="Saved")

    user.opens("Check")
    for done, key in enumerate("yn2sy"):
        user.presses(key)
        user.sees(check_done=str([1, 2, 3, 3, 4][done]))
    user.presses("u")
    user.sees(check_done="3", check_changes="3 of the latest 4 changed the catalogue.")
    assert page.problems == []

    saved, unlimited = (out / "corrections.csv").read_bytes(), resource.RLIM_INFINITY
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (len(saved) + 9, unlimited))
    user.presses("y")
    user.sees(saved="Not saved", check_done="3", problem_text=re.compile("cannot be written: File too large"))
    assert (out / "corrections.csv").read_bytes() == saved
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    user.presses("y")
    user.sees(saved="Saved", check_done="4")

    user.opens("Mark")
    user.sees(mark_name=MARKUP, mark_sample=re.compile("they are a fair sample"))
    user.presses("j")
    user.sees(mark_name="b", mark_facts=re.compile("^0 objects"))
    user.presses("j")
    user.sees(mark_name="a", mark_facts=re.compile("^3 objects"))
    user.drags((50, 20), (50, 30))
    user.sees(saved="Saved")
    server.send_signal(signal.SIGKILL)
    server.wait()
    user.presses("x")
    user.sees(saved="Not saved", mark_facts=re.compile("^3 objects"), problem_text=re.compile("does not answer"))

    server = start()
    user.opens("Check")
    user.sees(check_done="4")
    user.opens("Mark")
    for done in "123":
        shown = page.inner_text("#mark-name")
        user.presses("o")
        user.sees(mark_done=done)
        if done != "3":
            expect(page.locator("#mark-name")).not_to_have_text(shown)
    server.send_signal(signal.SIGINT)
    assert "5 verdicts and 3 signed-off images" in server.ends_with(0)
    assert f"--corrections {out} --out" in server.output

    found = crowdsweep.apply(volunteers, corrections=out, **options).round()
    assert found[["file_rad", "x", "y", "class", "checked"]].to_numpy().tolist() == [
        [MARKUP, 20, 20, "tern", "yes"],
        [MARKUP, 80, 10, "gull", "added"],
        ["a", 30, 20, "tern", "yes"],
        ["a", 70, 20, "gull", "yes"],
        ["a", 50, 30, "gull", "added"],
    ]
    swept = crowdsweep.sweep(
        volunteers, out / "experts.csv", max_distance=2, shape_weight=1, min_f1=0, jobs=1, **options
    )
    assert swept.all.pooled_F1.tolist() == pytest.approx([2 * 1 / (4 + 5)])


class Tile(Box):
    """A shape that the page has no module for."""

    name = "tile"


# The crowd's one object; a handle once that has moved 10 to the right, where it is pulled, and what that gives;
# and what a drag from (110, 20) to (150, 50) draws.
EDITS = {
    "point": ([40, 40], None, [50, 40], None),
    "tile": ([40, 40, 40, 40], None, [50, 40, 40, 40], None),
    "box": ([40, 40, 40, 40], [(70, 60), (90, 70)], [60, 45, 60, 50], [130, 35, 40, 30]),
    "circle": ([40, 40, 20], [(70, 40), (80, 40)], [50, 40, 30], [130, 35, 25]),
    "ellipse": ([40, 40, 20, 10, 0], [(70, 40), (80, 70)], [50, 40, 42.4, 10, 45], [130, 35, 25, 12.5, 36.9]),
    "rotated-box": ([40, 40, 40, 20, 0], [(70, 40), (80, 70)], [50, 40, 40, 20, 45], [130, 35, 50, 25, 36.9]),
    "line": ([20, 40, 60, 40], [(70, 40), (80, 70)], [30, 40, 80, 70], [110, 20, 150, 50]),
}


@pytest.fixture(scope="module")
def small_page(browser):
    """One for all the shapes, as a new page costs more than a test."""
    with browser.new_page(viewport={"width": 800, "height": 450}) as page:
        page.problems = []
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        yield page


def one_object(shape, cells, tmp_path):
    """The arguments of a review of one image."""
    Image.new("RGB", (200, 100)).save(tmp_path / "a.png")
    marks = pd.DataFrame([cells] * 2, columns=SHAPES[shape].columns).assign(file_rad="a", user=["u1", "u2"])
    return (
        {"volunteers": marks, "out": tmp_path / "run", "images": tmp_path, "shape": shape}
        | SETTING
        | {"min_samples": 2, "epsilon": 0.5}
    )


def signed_off(user, tmp_path):
    user.presses("o")
    user.sees(mark_done="1", saved="Saved")
    assert user.page.problems == []
    return pd.read_csv(tmp_path / "run" / "experts.csv").drop(columns=["file_rad", "user"]).to_numpy()


@pytest.mark.parametrize("shape", EDITS)
def test_each_shape_is_drawn_moved_resized_and_added(shape, small_page, tmp_path, monkeypatch):
    monkeypatch.setitem(SHAPES, "tile", Tile())
    (cells, pull, changed, drawn), page, user = EDITS[shape], small_page, Reviewer(small_page)
    with serving(**one_object(shape, cells, tmp_path)) as server:
        page.goto(server.url + "#mark")
        user.sees(mark_facts=re.compile("^1 object"))
        if shape != "point":
            assert user.colour_at("#layers", (60, 40))[3] > 0
        user.presses(".", "x", "u")
        user.drags((40, 40), (50, 40))
        if pull:
            user.drags(*pull)
            user.presses("a")
            user.drags((110, 20), (150, 50))
        assert signed_off(user, tmp_path) == pytest.approx(np.array([changed, drawn] if drawn else [changed]), abs=0.6)


def test_a_polygon_gains_and_loses_corners_holes_and_parts(small_page, tmp_path):
    user = Reviewer(small_page)
    with serving(**one_object("polygon", ["POLYGON ((20 20, 80 20, 80 80, 20 80, 20 20))"], tmp_path)) as server:
        small_page.goto(server.url + "#mark")
        user.sees(mark_facts=re.compile("^1 object"))
        user.drags((50, 50), (60, 50))
        user.drags((60, 20), (60, 5))
        small_page.mouse.dblclick(*user.pixel_of((90, 80)))
        user.presses("p")
        user.clicks((40, 30), (60, 30), (40, 50), (40, 30))
        user.presses("p")
        user.drags((110, 10), (130, 10), (130, 30), (110, 30))
        user.presses("a")
        user.drags((150, 50), (190, 90), (190, 50), (150, 90))
        edited, crossed = shapely.from_wkt(signed_off(user, tmp_path)[:, 0])
    holed = shapely.Polygon([(30, 20), (60, 5), (90, 20), (30, 80)], [[(40, 30), (60, 30), (40, 50)]])
    assert edited.symmetric_difference(holed | shapely.box(110, 10, 130, 30)).area < 60
    assert (len(crossed.geoms), crossed.area) == (2, pytest.approx(800, abs=30))


def test_a_blind_review_by_touch_and_by_keys_alone_on_a_narrow_screen(browser, tmp_path):
    phone = {"viewport": {"width": 380, "height": 700}, "has_touch": True, "is_mobile": True}
    with (
        browser.new_page(**phone) as page,
        serving(blind=True, **one_object("box", EDITS["box"][0], tmp_path)) as server,
    ):
        page.problems, user, touches = [], Reviewer(page), page.context.new_cdp_session(page)

        def swipe(*steps):
            for kind, pixels in zip(("touchStart", "touchMove", "touchEnd"), (*steps, []), strict=True):
                points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(pixels)]
                touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        page.goto(server.url)
        user.sees(mark_facts="0 objects · marked blind")
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        assert not page.locator("#show-marks").is_visible()
        assert user.colour_at("#layers", (60, 40))[3] == 0
        before = np.subtract(user.pixel_of((1, 0)), user.pixel_of((0, 0)))[0]
        swipe([(170, 240), (210, 240)], [(150, 240), (230, 240)])
        page.tap("#mark-add")
        assert np.subtract(user.pixel_of((1, 0)), user.pixel_of((0, 0)))[0] == pytest.approx(2 * before)
        swipe([user.pixel_of((70, 30))], [user.pixel_of((90, 60))])
        user.sees(mark_facts="1 object · marked blind")
        user.presses("0", "i", "Shift+ArrowRight", "r", "Shift+ArrowUp")
        step = 10 / before
        expected = [[80, 45, 20, 30], [100 + step, 50 - step / 2, 7.2 * step, 8.2 * step]]
        assert signed_off(user, tmp_path) == pytest.approx(np.array(expected), abs=0.6)
    assert json.loads((tmp_path / "run" / "review.json").read_text())["sign_offs"]["a"][0]["blind"]
