"""The page in Chromium."""

import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import crowdsweep
from tests.report.pages import ONE_SETTING
from tests.report.test_pictures import write_deep_tiff
from tests.support.studies import simulated, table

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)>{{7*7}}"
MARKUP = '<b>x</b><a href="a">&lt;'


@pytest.fixture
def show(page):
    """Opens a folder's report, and afterwards checks that it made no request and no error."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("dialog", lambda dialog: page.problems.append(dialog.message))

    def open_report(folder, drawn="body"):
        page.goto((folder / "report.html").as_uri())
        page.wait_for_selector(f"{drawn}[data-drawn]")
        return page

    yield open_report
    assert page.problems == []
    assert len([url for url in requests if not url.startswith(("data:", "blob:"))]) == 1


def place_of(page, figure, x, y):
    """Where a point of a figure is in the window."""
    page.locator(f"#{figure}").scroll_into_view_if_needed()
    frame = page.locator(f"#{figure} .nsewdrag").bounding_box()
    (left, right), (bottom, top) = view_of(page, figure)
    across, down = (x - left) / (right - left), (y - top) / (bottom - top)
    return frame["x"] + across * frame["width"], frame["y"] + down * frame["height"]


def view_of(page, figure):
    return page.locator(f"#{figure} .plot").evaluate("plot => [plot.layout.xaxis.range, plot.layout.yaxis.range]")


def hover(page, figure, x, y, off_centre=0):
    page.mouse.move(0, 0)
    page.wait_for_selector(f"#{figure} .hovertext", state="detached")
    across, down = place_of(page, figure, x, y)
    page.mouse.move(across + off_centre, down)
    page.wait_for_selector(f"#{figure} .hovertext")
    return page.locator(f"#{figure} .hovertext .line").all_text_contents()


def download(page, figure):
    with page.expect_download() as started:
        page.click(f"#{figure} .download")
    return started.value.suggested_filename, started.value.path().read_text()


def test_the_frontier_fills_its_chart_and_each_of_its_points_answers_for_itself(show, out):
    result = crowdsweep.sweep(*simulated(images=120), out=out)
    page, frontier = show(out, "#trade-off"), result.pareto.drop_duplicates(["F1", "delta"])
    opening = view_of(page, "trade-off")
    assert (np.ptp(frontier[["delta", "F1"]], axis=0) / np.ptp(opening, axis=1) > 0.5).all()
    assert len(frontier) >= 8
    for row in frontier.to_dict("records"):
        shown = row | {"F1": f"{row['F1']:.3f}", "delta": f"{row['delta']:.2f}"}
        assert hover(page, "trade-off", row["delta"], row["F1"]) == [f"{name} {value}" for name, value in shown.items()]

    page.click("#trade-off .whole")
    assert view_of(page, "trade-off")[0][1] > result.all.delta.max()
    page.click("#trade-off .reset")
    assert view_of(page, "trade-off") == opening

    few = [int(row) - 1 for row in page.locator("#frontier tr:visible td:first-child").all_inner_texts()]
    last_like_best = result.intervals.index[result.intervals.like_best][-1]
    assert {0, last_like_best, len(result.pareto) - 1} < set(few)
    assert len(few) <= 8 < len(result.pareto)
    page.click("section:has(#frontier) .more")
    assert page.locator("#frontier tbody tr:visible").count() == len(result.pareto)

    page.click("#frontier th:has-text('delta')")
    deltas = [float(cell) for cell in page.locator("#frontier td:nth-child(4)").all_inner_texts()]
    assert deltas == sorted(result.pareto.delta.round(2)) != result.pareto.delta.round(2).tolist()


def test_errors_answer_for_themselves_and_figures_download_as_vectors(show, out):
    volunteers = table(crater_7=[(0, 0), (1, 1), (100, 50), (101, 50), (100.5, 51), (200, 100)])
    crowdsweep.sweep(volunteers, table(crater_7=[(0, 1), (200, 100)]), out=out, **ONE_SETTING | {"epsilon": "3:5"})
    page = show(out)
    for off_centre in (0, 6):
        assert hover(page, "worst-0", 200, 100, off_centre)[0] == "missed"
        assert hover(page, "worst-0", 100.5, 50.33, off_centre)[0] == "false object"

    assert download(page, "worst-0")[0] == "crater_7.svg"
    name, svg = download(page, "heat-map-0")
    assert (name, "<image" in svg, svg.count('class="point"')) == ("F1-epsilon.svg", False, 3 + 1)
    assert ">F1</text>" in svg.partition('class="cbtitle')[2]


@pytest.mark.parametrize(("classes", "shown", "hidden"), [(5, "confusion", "mistakes"), (9, "mistakes", "confusion")])
def test_a_phone_shows_the_confused_classes_without_scrolling(show, page, out, classes, shown, hidden):
    crowdsweep.sweep(*simulated(classes=classes), out=out, class_column="class", **ONE_SETTING)
    page.set_viewport_size({"width": 360, "height": 740})
    box = show(out).locator(f"#{shown}").bounding_box()
    assert box["x"] + box["width"] <= 360
    assert not page.locator(f"#{hidden}").is_visible()
    if shown == "mistakes":
        page.click(".narrow .more")
        assert page.locator("#confusion").is_visible()
        commonest = max(map(int, page.locator("#confusion .wrong").all_inner_texts()))
        assert page.locator("#mistakes td:last-child").first.inner_text() == str(commonest)


def test_names_stay_text(show, out):
    marks = table(**{HOSTILE: [(50, 50)] * 2 + [(90, 90)] * 2}).assign(kind=[MARKUP] * 2 + [HOSTILE] * 2)
    crowdsweep.sweep(marks, marks[::2], out=out, class_column="kind", **ONE_SETTING)
    page = show(out)
    assert page.locator("figcaption b").all_inner_texts() == [HOSTILE]
    for cells in ("#classes .name", "#confusion thead .name"):
        assert page.locator(cells).all_inner_texts() == [HOSTILE, MARKUP]
    assert page.locator("#worst-0 .legendtext").all_text_contents()[-2:] == [HOSTILE[:23] + "…", MARKUP]
    assert hover(page, "worst-0", 50, 50)[0] == f"expert mark: {MARKUP}"


def test_deep_pictures_have_contrast_and_marks_show_on_any_ground(show, out, tmp_path):
    ramp = np.tile(np.arange(200, dtype=np.uint16) + 30, (100, 1))
    hot = ramp.copy()
    hot[3, 3] = 65535
    Image.fromarray(hot).save(tmp_path / "hot.tif")
    write_deep_tiff(tmp_path / "twelve_bits.tif", np.dstack([ramp] * 3))
    for ground in ("white", "black"):
        Image.new("RGB", (200, 100), ground).save(tmp_path / f"{ground}.png")
    names = "black", "hot", "twelve_bits", "white"
    volunteers, experts = (table(**dict.fromkeys(names, marks)) for marks in ([(96, 50)] * 2, [(104, 50)]))
    crowdsweep.sweep(volunteers, experts, out=out, images=tmp_path, **ONE_SETTING)
    page = show(out)

    def greys(name, x, y):
        figure = page.locator(f"figure[data-file={name}]").get_attribute("id")
        across, down = place_of(page, figure, x, y)
        patch = page.screenshot(clip={"x": across - 2, "y": down - 10, "width": 4, "height": 6})
        return np.asarray(Image.open(io.BytesIO(patch)).convert("L"))

    for name in ("hot", "twelve_bits"):
        assert [greys(name, x, 80).mean() for x in (20, 100, 180)] == pytest.approx([25, 128, 230], abs=10)
    for ground in ("white", "black"):
        assert np.ptp(greys(ground, 104, 50)) > 150


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="no Poppler on PATH")
@pytest.mark.parametrize("window", [390, 1280])
def test_everything_fits_a4_and_no_heading_is_stranded(show, page, out, tmp_path, window):
    grid = {"min_samples": "3,4", "epsilon": "8,12", "shape_weight": 1, "min_volunteers": 2, "min_share": 0.1}
    crowdsweep.sweep(*simulated(images=5, classes=9), out=out, class_column="class", min_f1=0, **grid)
    page.set_viewport_size({"width": window, "height": 800})
    show(out, "#trade-off").pdf(path=tmp_path / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    # These lie at the right edges of the widest tables, of the first chart, and of the last.
    assert re.search(r"recall\s+like the best", text)
    assert re.search(r"class_9\s+missed\n\s*class_1", text)
    assert (
        len(re.findall(r"noise\s+clustered", text))
        == page.locator("figure[id^=worst], figure[id^=typical]").count()
        > 2
    )
    introductions = page.locator("h2, h2 + p:not(:last-child)").all_text_contents()
    for sheet in text.split("\f")[:-1]:
        last_line = " ".join(sheet.strip().splitlines()[-1].split())
        assert not [
            words for words in introductions if len(last_line) > 8 and " ".join(words.split()).endswith(last_line)
        ]

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    edges = "all => all.map(each => Math.round(each.getBoundingClientRect().right))"
    [paper] = page.locator("main").evaluate_all(edges)
    assert max(page.locator("table, .main-svg").evaluate_all(edges)) == pytest.approx(paper, abs=1)


def test_on_a_phone_a_swipe_scrolls_and_a_zoom_can_be_undone(browser, out):
    crowdsweep.sweep(*simulated(images=2), out=out, **ONE_SETTING)
    with browser.new_page(viewport={"width": 390, "height": 500}, has_touch=True, is_mobile=True) as page:
        page.set_default_timeout(90_000)
        page.goto((out / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        finger, opening = page.context.new_cdp_session(page), view_of(page, "worst-0")
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        def swipe():
            across, down = place_of(page, "worst-0", *np.mean(opening, axis=1))
            top = page.evaluate("scrollY")
            for kind, step in (("touchStart", 0), *(("touchMove", step) for step in (15, 30, 45))):
                touch = {"x": across + step / 2, "y": down + step}
                finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [touch]})
            finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
            return top

        page.wait_for_function("top => scrollY < top", arg=swipe())
        assert view_of(page, "worst-0") == opening
        assert page.is_hidden("#worst-0 .reset")
        page.tap("#worst-0 .zoom")
        swipe()
        assert view_of(page, "worst-0") != opening
        page.tap("#worst-0 .reset")
        page.wait_for_selector("#worst-0 .reset", state="hidden")
        assert view_of(page, "worst-0") == opening
