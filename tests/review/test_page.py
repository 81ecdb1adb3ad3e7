"""The review page in a real browser."""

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
from crowdsweep.store.review_folder import ReviewFolder
from crowdsweep_common.shapes.box import Box
from crowdsweep_common.shapes.registry import SHAPES
from tests.review.reviewer import Reviewer, one_object
from tests.review.small_study import SETTING, crowd
from tests.support.reviews import serving
from tests.support.studies import flags

MARKUP = '<img src=x onerror="alert(1)">'
SQUARE = "POLYGON ((20 20, 80 20, 80 80, 20 80, 20 20))"


def test_a_review_outlives_a_full_disk_a_hang_and_a_kill_and_serves_apply(page, lab, out, tmp_path):
    marks = pd.concat([crowd(10, 30, 50, lone=[70]), crowd(20, label="tern").head(3).assign(file_rad=MARKUP)])
    volunteers = tmp_path / "v.csv"
    marks.assign(y=marks.y + 20, user=marks.user.replace("u1", MARKUP)).to_csv(volunteers, index=False)
    pictures = tmp_path / "pictures"
    pictures.mkdir()
    for name in ("a", "b", MARKUP):
        Image.new("RGB", (100, 50), (0, 90, 0)).save(pictures / f"{name}.png")
    user = Reviewer(page)

    def start(*options):
        server = lab.crowdsweep("review", volunteers, "--out", out, "--images", pictures, *flags(SETTING), *options)
        server.says("http://")
        page.goto(re.search(r"http://\S+", server.output)[0])
        return server

    server = start("--no-blind")
    user.sees(browse_name="a", browse_objects="3", browse_misses="1", images_found="3 images")
    assert user.colour_at("#picture", (90, 40)) == [0, 90, 0, 255]
    user.clicks((30, 20))
    user.sees(browse_who=re.compile(rf"u0\s+{re.escape(MARKUP)}\s+u2"), browse_support=re.compile("3 of 3 viewers"))
    page.fill("#search", "ONERROR")
    user.presses("Enter")
    user.sees(browse_name=MARKUP, images_found="1 image")
    user.presses("a")
    user.clicks((80, 10))
    user.sees(browse_objects="2", saved="Saved")

    user.opens("Check")
    for key in "yn2sy":
        user.answers(key)
    user.sees(check_done="4")
    user.presses("u")
    user.sees(check_done="3", check_changes="3 of the latest 4 changed the catalogue.")
    assert page.problems == []

    saved = (out / "corrections.csv").read_bytes()
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (len(saved) + 9, unlimited))
    user.answers("y")
    user.sees(saved="Not saved", check_done="3", problem_text=re.compile("cannot be written: File too large"))
    assert (out / "corrections.csv").read_bytes() == saved
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))

    user.looks()
    server.send_signal(signal.SIGSTOP)
    user.presses("y")
    expect(page.locator("#waiting")).to_be_visible()
    server.send_signal(signal.SIGCONT)
    user.sees(saved="Saved", check_done="4")
    expect(page.locator("#waiting")).to_be_hidden()

    user.opens("Mark")
    while page.inner_text("#mark-name") != "a":
        shown = page.inner_text("#mark-name")
        user.presses("j")
        expect(page.locator("#mark-name")).not_to_have_text(shown)
    user.sees(mark_facts=re.compile("^3 objects"), mark_sample=re.compile("they are a fair sample"))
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
        user.answers("o")
        user.sees(mark_done=done)
    user.sees(mark_finished=re.compile(r"Every image is signed off.*crowdsweep apply.*crowdsweep total", re.S))
    server.send_signal(signal.SIGINT)
    assert "5 verdicts and 3 signed-off images" in server.ends_with(0)
    assert f"--corrections {out} --out" in server.output

    found = crowdsweep.apply(volunteers, corrections=out, **SETTING).round()
    assert found[["file_rad", "x", "y", "class", "checked"]].to_numpy().tolist() == [
        [MARKUP, 20, 20, "tern", "yes"],
        [MARKUP, 80, 10, "gull", "added"],
        ["a", 30, 20, "tern", "yes"],
        ["a", 70, 20, "gull", "yes"],
        ["a", 50, 30, "gull", "added"],
    ]


class Brick(Box):
    """A shape that the page has no module for."""

    name = "brick"


# The crowd's one object; a handle once that has moved 10 to the right, where it is pulled, and what that gives;
# and what a drag from (110, 20) to (150, 50) draws.
EDITS = {
    "point": ([40, 40], None, [50, 40], None),
    "brick": ([40, 40, 40, 40], None, [50, 40, 40, 40], None),
    "box": ([40, 40, 40, 40], [(70, 60), (90, 70)], [60, 45, 60, 50], [130, 35, 40, 30]),
    "circle": ([40, 40, 20], [(70, 40), (80, 40)], [50, 40, 30], [130, 35, 25]),
    "ellipse": ([40, 40, 20, 10, 0], [(70, 40), (80, 70)], [50, 40, 42.4, 10, 45], [130, 35, 25, 12.5, 36.9]),
    "rotated-box": ([40, 40, 40, 20, 0], [(70, 40), (80, 70)], [50, 40, 40, 20, 45], [130, 35, 50, 25, 36.9]),
    "line": ([20, 40, 60, 40], [(70, 40), (80, 70)], [30, 40, 80, 70], [110, 20, 150, 50]),
}


def signed_off(user, tmp_path):
    user.answers("o")
    user.sees(mark_done="1", saved="Saved")
    return pd.read_csv(tmp_path / "run" / "experts.csv").drop(columns=["file_rad", "user"]).to_numpy()


def has_objects(user, count):
    user.sees(mark_facts=re.compile(f"^{count} object"))


@pytest.mark.parametrize("shape", EDITS)
def test_each_shape_is_drawn_moved_resized_and_added(shape, user, tmp_path, monkeypatch):
    monkeypatch.setitem(SHAPES, "brick", Brick())
    cells, pull, changed, drawn = EDITS[shape]
    with serving(blind=False, **one_object(shape, cells, tmp_path)) as server:
        user.page.goto(server.url + "#mark")
        has_objects(user, 1)
        if shape != "point":
            assert user.colour_at("#layers", (59.8, 40))[3] > 0
        user.presses(".", "x", "u")
        user.drags((40, 40), (50, 40))
        if pull:
            user.drags(*pull)
            user.presses("a")
            user.drags((110, 20), (150, 50))
        expected = [changed, drawn] if drawn else [changed]
        assert signed_off(user, tmp_path) == pytest.approx(np.array(expected), abs=0.6)


def test_a_polygon_gains_and_loses_corners_holes_and_parts(user, tmp_path):
    with serving(blind=False, **one_object("polygon", [SQUARE], tmp_path)) as server:
        user.page.goto(server.url + "#mark")
        has_objects(user, 1)
        user.drags((50, 50), (60, 50))
        user.drags((60, 20), (60, 5))
        user.page.mouse.dblclick(*user.pixel_of((90, 80)))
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


def test_an_open_outline_is_undone_corner_by_corner_and_is_never_lost(user, tmp_path):
    with serving(**one_object("polygon", [SQUARE], tmp_path)) as server:
        user.page.goto(server.url)
        has_objects(user, 0)
        user.presses("a")
        user.clicks((100, -12), (10, 10), (50, 10))
        user.page.mouse.dblclick(*user.pixel_of((10, 50)))
        has_objects(user, 1)
        user.clicks((100, 10), (140, 10), (140, 50), (120, 70), (110, 80))
        user.presses("u", "u", "Shift+U")
        user.presses("Backspace", "Escape", "u")
        user.drags((100, 50), (101.7, 50))  # A slip of 5 pixels.
        user.answers("o")
        user.sees(mark_sign_advice="First close the outline, or drop it.", mark_done="0")
        has_objects(user, 1)
        user.presses("Enter", "u", "Shift+U")
        triangle, square = shapely.from_wkt(signed_off(user, tmp_path)[:, 0])
    assert triangle.symmetric_difference(shapely.Polygon([(10, 10), (50, 10), (10, 50)])).area < 20
    assert square.symmetric_difference(shapely.box(100, 10, 140, 50)).area < 20


def test_points_are_added_beside_each_other_and_a_swipe_beside_one_pans(user, tmp_path):
    with serving(blind=False, **one_object("point", [40, 40], tmp_path)) as server:
        user.page.goto(server.url + "#mark")
        has_objects(user, 1)
        before = user.pixel_of((40, 40))
        user.swipes((42, 40), (62, 50))
        assert user.pixel_of((20, 30)) == pytest.approx(before, abs=1)
        user.presses("0", "a")
        user.swipes((42, 40))
        user.clicks((100, -12))
        user.sees(hint="That is outside the picture.")
        user.page.mouse.dblclick(*user.pixel_of((100, 50)))
        assert signed_off(user, tmp_path) == pytest.approx(np.array([[40, 40], [42, 40], [100, 50]]), abs=0.6)


def test_an_image_whose_picture_cannot_be_read_is_passed_over(user, tmp_path):
    review = one_object("point", [40, 40], tmp_path, "ab")
    with serving(**review) as server:
        first, second = ("ab"[server(f"marking/{place}")["image"]] for place in (0, 1))
        (tmp_path / f"{first}.png").write_text("no picture")
        user.page.goto(server.url)
        user.sees(mark_name=second)
        user.presses("k")
        user.sees(mark_name=first, notice=re.compile("Cannot read"))
        user.looks()
        assert user.page.is_disabled("#mark-sign")
        assert user.page.is_disabled("#add")


def test_check_answers_only_what_was_seen_and_keeps_another_tabs_work(user, out):
    classes = [f"class {number}" for number in range(12)]
    marks = pd.concat(crowd(10 * place, label=name) for place, name in enumerate(classes))

    def said():
        return pd.read_csv(out / "corrections.csv")[["verdict", "class"]].to_numpy().tolist()

    with serving(marks, out, **SETTING) as other_tab:
        user.page.goto(other_tab.url + "#check")
        user.sees(check_status="Object: class 0")
        other_tab("verdict", {"image": 0, "group": 0, "verdict": "yes", "class": "class 5"})
        other_tab("verdict", {"image": 0, "group": 1, "verdict": "no"})
        user.looks()
        user.page.dblclick("#check-yes")
        user.presses("y")
        user.sees(check_status="Object: class 2", check_done="2")
        assert said() == [["yes", "class 5"], ["no", "class 1"]]

        user.page.locator("#check-classes").get_by_role("button", name="class 9").click()
        user.sees(check_done="3")
        user.page.locator("#check-classes input").fill("Petrel")
        user.page.click("#check-yes")
        user.sees(check_done="4")
        assert said()[2:] == [["yes", "class 9"], ["yes", "Petrel"]]
        user.presses("u", "u", "Shift+U")
        user.sees(check_status="Object: class 3", check_done="3")
        colours = user.page.locator("#check-classes .swatch").evaluate_all("all => all.map((i) => i.style.background)")
        assert len(set(colours)) == 13


def test_a_blind_review_by_touch_and_by_keys_alone_on_a_narrow_screen(browser, tmp_path):
    phone = {"viewport": {"width": 380, "height": 700}, "has_touch": True, "is_mobile": True}
    with browser.new_page(**phone) as page, serving(**one_object("box", EDITS["box"][0], tmp_path)) as server:
        user = Reviewer(page)

        def zoom():
            return np.subtract(*user.pixels_of((1, 0), (0, 0)))[0]

        page.goto(server.url)
        user.sees(mark_facts="0 objects · marked blind")
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        assert not page.locator("#show-marks").is_visible()
        assert user.colour_at("#layers", (60, 40))[3] == 0
        before = zoom()
        user.touches([(170, 240), (210, 240)], [(150, 240), (230, 240)])
        page.tap("#add")
        assert zoom() == pytest.approx(2 * before)
        user.swipes((70, 30), (90, 60))
        has_objects(user, 1)
        user.presses("0", "i", "Shift+ArrowRight", "r", "Shift+ArrowUp")
        step = 10 / before
        expected = [[80, 45, 20, 30], [100 + step, 50 - step / 2, 7.2 * step, 8.2 * step]]
        assert signed_off(user, tmp_path) == pytest.approx(np.array(expected), abs=0.6)
    assert ReviewFolder(tmp_path / "run").read_record().led == []
