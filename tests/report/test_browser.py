"""The page in Chromium."""

import numpy as np
import pytest

import crowdsweep
from tests.support.studies import simulated, table

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)>{{7*7}}"
MARKUP = '<b>x</b><a href="a">&lt;'
ONE_SETTING = {"min_samples": 2, "epsilon": 5, "shape_weight": 1, "max_distance": 10, "min_f1": 0}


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
    return frame["x"] + frame["width"] * (x - left) / (right - left), frame["y"] + frame["height"] * (y - top) / (
        bottom - top
    )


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
        assert hover(page, "trade-off", row["delta"], row["F1"]) == [f"{name} {value}" for name, value in row.items()]

    page.click("#trade-off .whole")
    assert view_of(page, "trade-off")[0][1] > result.all.delta.max()
    page.click("#trade-off .reset")
    assert view_of(page, "trade-off") == opening

    page.click("#frontier th:has-text('delta')")
    deltas = [float(cell) for cell in page.locator("#frontier td:nth-child(4)").all_inner_texts()]
    assert deltas == sorted(result.pareto.delta) != result.pareto.delta.tolist()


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


def test_names_stay_text(show, out):
    marks = table(**{HOSTILE: [(50, 50)] * 2 + [(90, 90)] * 2}).assign(kind=[MARKUP] * 2 + [HOSTILE] * 2)
    crowdsweep.sweep(marks, marks[::2], out=out, class_column="kind", **ONE_SETTING)
    page = show(out)
    assert page.locator("figcaption b").all_inner_texts() == [HOSTILE]
    for cells in ("#classes .name", "#confusion thead .name"):
        assert page.locator(cells).all_inner_texts() == [HOSTILE, MARKUP]
    assert page.locator("#worst-0 .legendtext").all_text_contents()[-2:] == [HOSTILE[:23] + "…", MARKUP]
    assert hover(page, "worst-0", 50, 50)[0] == f"expert mark: {MARKUP}"
