import numpy as np
import pandas as pd
import pytest
from PIL import Image

import crowdsweep
from tests.support.studies import SMALL_GRID, simulated, table

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)>{{7*7}}"


@pytest.fixture
def show(page, out):
    """Opens the report, and afterwards checks that it made no request and no error."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("dialog", lambda dialog: page.problems.append(dialog.message))

    def open_report():
        page.goto((out / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open_report
    assert page.problems == []
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [(out / "report.html").as_uri()]


def test_the_page_in_a_browser(show, out, tmp_path):
    volunteers, experts = simulated()
    experts[["x", "y"]] += [5, -3]
    result = crowdsweep.sweep(volunteers, experts, out=out, **SMALL_GRID)
    page, best = show(), result.pareto.iloc[0]

    interval = pd.read_csv(out / "intervals.csv").iloc[0]
    recommendation = " ".join(page.inner_text("#recommendation").split())
    for part in (f"epsilon {best.epsilon:g}", f"{result.validation['held_out']:.3f}", f"{interval.F1_low:.3f} to"):
        assert part in recommendation
    offset = [float(part.split()[1]) for part in page.inner_text("#offset").split(",")]
    assert offset == pytest.approx([-5, 3], abs=1)
    assert "60 combinations (min_samples from 3 to 5 in steps of 1;" in page.inner_text("#methods")
    assert page.locator("#trade-off .scatterlayer .trace").first.locator(".point").count() == 60
    assert page.locator("figure[id^=heat-map] .hm image").count() == 3
    assert page.locator("figure[id^=worst] .plotly").count() == 6

    page.locator("#trade-off .scatterlayer .point").last.hover(force=True)
    page.wait_for_selector(f"#trade-off .hovertext:has-text('epsilon {best.epsilon:g}')")

    page.click("#frontier th:has-text('delta')")
    deltas = [float(cell) for cell in page.locator("#frontier td:nth-child(4)").all_inner_texts()]
    assert deltas == sorted(result.pareto.delta) != result.pareto.delta.tolist()

    with page.expect_download() as download:
        page.click("#trade-off .download")
    assert download.value.suggested_filename == "trade-off.svg"
    assert download.value.path().read_text().startswith("<svg")


def test_names_stay_text_and_pictures_are_embedded(show, out, tmp_path):
    pictures = tmp_path / "pictures"
    pictures.mkdir()
    Image.fromarray(np.arange(20_000, dtype=np.uint16).reshape(100, 200)).save(pictures / "real.tif")
    (pictures / "broken.png").write_text("not a picture")
    marks = table(**{name: [(50, 50)] * 3 for name in (HOSTILE, "real", "broken")})
    crowdsweep.sweep(marks, marks, out=out, images=pictures, min_f1=0, **SMALL_GRID)
    page = show()
    assert page.locator("figcaption b").all_inner_texts() == [HOSTILE, "broken", "real"]
    assert page.locator(".imagelayer image").count() == 1


@pytest.mark.parametrize("objective", ["F1", "pair_F"])
def test_when_nothing_passes_or_even_matches(show, out, objective):
    crowdsweep.sweep(table(a=[0]), table(**{name: [0] for name in "abcde"}), out=out, objective=objective, min_f1=1)
    assert show().inner_text("#recommendation").startswith("No combination passes")


def test_a_large_grid_stays_a_small_page(show, out):
    result = crowdsweep.sweep(
        *simulated(images=5), out=out, min_samples="2:6", epsilon="1:30:0.1", shape_weight="1:1.4:0.1"
    )
    page = show()
    assert len(result.all) > 7000
    assert 100 < page.locator("#trade-off .point").count() < 6000


def test_hdbscan_from_the_sweep_to_the_catalogue(show, study, out):
    axes = {"min_cluster_size": "4,6", "min_samples": 3, "shape_weight": "1,1.4"}
    result = crowdsweep.sweep(*study, out=out, algorithm="hdbscan", jobs=1, **axes)
    assert list(result.results) == ["F1", "delta", *axes]
    assert "Use HDBSCAN with min_cluster_size" in " ".join(show().inner_text("#recommendation").split())
    rows = crowdsweep.evaluate(*study, algorithm="hdbscan", engine="sklearn", **result.results.iloc[0, 2:].to_dict())
    assert rows.F1.mean() == pytest.approx(result.all.F1.max(), abs=1e-12)
    assert len(crowdsweep.apply(study[0], from_sweep=out)) == rows.clusters.sum()
