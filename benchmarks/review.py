"""The review page: its start beside `apply`, the time for a verdict, and panning a large picture."""

import re
import shutil
import statistics
import time

import numpy as np
import pandas as pd
import psutil
from PIL import Image

from benchmarks.measuring import Metered, fresh_path, peak_megabytes, seconds, show, side_by_side
from benchmarks.workloads import Workload
from tests.conftest import BROWSERS
from tests.support.processes import Lab, Process
from tests.support.reviews import Client
from tests.support.studies import simulated, write_study

_LONGEST_START_SECONDS = 600
_IMAGES = 750
_COPIES = 100
_EARLIER_VERDICTS = 20_000
_SETTING = "--min-samples", 2, "--epsilon", 12
_PICTURE = 7680, 5210
_OBJECTS = 5000
_VOLUNTEERS = 10
# Drags the picture a little on each frame, and gives the milliseconds between the frames.
_PAN = """async () => {
  const { stage } = await import("./stage/stage.js"), times = [];
  for (let frame = 0; frame < 180; frame++) {
    stage.nudge([6 * Math.cos(frame / 30), 6 * Math.sin(frame / 30)]);
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def started_review(lab: Lab, *arguments: object) -> tuple[Process, Client]:
    """Once it has answered all that the page asks for its first image."""
    server = lab.crowdsweep("review", *arguments)
    server.says("http://", _LONGEST_START_SECONDS)
    ask = Client(re.findall(r"http://\S+", server.output)[0])
    ask("study")
    ask(f"image/{ask('images')['images'][0]['image']}")
    return server, ask


def _started(lab: Lab, *arguments: object) -> tuple[Process, Client]:
    return started_review(lab, *arguments, *_SETTING)


def _start(lab: Lab, volunteers: object, what: str) -> None:
    """Up to the first question of Check."""
    server, ask = _started(lab, volunteers, "--out", fresh_path(lab))
    ask("questions")
    spent = sum(psutil.Process(server.pid).cpu_times()[:2])
    megabytes = peak_megabytes(server.pid)
    server.kill_all()
    apply = Metered(lab, "apply", volunteers, *_SETTING, "--out", lab.folder / "c.csv").cost()
    show(f"Starting on {what}", spent / apply.cpu_seconds, "times apply's CPU time", f"{spent:.1f} s", most=2)
    show(f"Starting on {what}", megabytes / apply.megabytes, "times apply's memory", f"{megabytes:,.0f} MB", most=1.3)


def _verdicts(lab: Lab, small: object, large: object) -> None:
    """The earlier verdicts confirm objects of the catalogue that `_start` wrote."""
    busy = fresh_path(lab)
    _started(lab, small, "--out", busy)[0].kill_all()
    earlier = pd.read_csv(lab.folder / "c.csv", nrows=_EARLIER_VERDICTS).assign(verdict="yes")
    earlier.to_csv(busy / "corrections.csv", index=False)

    def timer(volunteers: object, out: object):
        _, ask = _started(lab, volunteers, "--out", out)

        def verdict() -> float:
            question = ask("questions")["questions"][0]
            return seconds(lambda: ask("verdict", question | {"verdict": "no"}))

        return verdict

    first, later = side_by_side(200, timer(small, fresh_path(lab)), timer(large, busy))
    what = f"A verdict among {_IMAGES * _COPIES:,} images, after {_EARLIER_VERDICTS:,} others"
    show(what, later / first, f"times one among {_IMAGES} images, after none", f"{1000 * later:.1f} ms", most=1.2)


def _cpu_seconds_of_children() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def _panning(lab: Lab, browser: str) -> None:
    from playwright.sync_api import expect, sync_playwright

    random = np.random.default_rng(0)
    pictures = fresh_path(lab)
    pictures.mkdir()
    Image.effect_noise((960, 651), 40).resize(_PICTURE).convert("RGB").save(pictures / "a.jpg")
    cells = np.argwhere(np.ones((100, _OBJECTS // 100)))  # An object in each, so that no two merge.
    xy = np.tile((cells + random.uniform(0.2, 0.8, cells.shape)) * _PICTURE / (cells[-1] + 1), (_VOLUNTEERS, 1))
    marks = pd.DataFrame(random.normal(xy, 1), columns=["x", "y"]).assign(
        file_rad="a", user=np.arange(len(xy)) // _OBJECTS
    )
    marks.to_csv(lab.folder / "large.csv", index=False)
    ask = _started(lab, lab.folder / "large.csv", "--out", fresh_path(lab), "--images", pictures)[1]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(viewport={"width": 1400, "height": 850})
        page.goto(ask.url + "#browse")
        expect(page.locator("#browse-name")).to_have_text("a", timeout=60_000)
        page.check("#show-marks")
        for view, zooms in (("whole", 0), ("at full size", 6)):
            for _ in range(zooms):
                page.click("#zoom-in")
            time.sleep(1)  # For the picture.
            spent = _cpu_seconds_of_children()
            gaps = page.evaluate(_PAN)
            each = 1000 * (_cpu_seconds_of_children() - spent) / len(gaps)
            what = (
                f"Panning 40 megapixels with {page.inner_text('#browse-objects')} objects and {len(xy):,} marks, {view}"
            )
            show(what, 1000 / statistics.mean(gaps), "frames a second", f"{each:.0f} ms of CPU each", least=30)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    few = Workload("simulated", write_study(lab.folder, *simulated(images=_IMAGES, volunteers=3)))
    many = few.repeated(_COPIES, lab.folder)
    _started(lab, few.files[0], "--out", fresh_path(lab))[0].kill_all()  # Compiles the kernels.
    _start(lab, many.files[0], f"{_IMAGES * _COPIES:,} images")
    _verdicts(lab, few.files[0], many.files[0])
    if browser := next(filter(None, map(shutil.which, BROWSERS)), None):
        _panning(lab, browser)
