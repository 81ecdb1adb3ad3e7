"""Works the review page as a person does, with a mouse, keys and fingers."""

import pandas as pd
from PIL import Image
from playwright.sync_api import expect

from crowdsweep_common.shapes.registry import SHAPES
from tests.review.small_study import SETTING

expect.set_options(timeout=60_000)

_PIXELS_OF = """async (points) => {
  const { stage } = await import("./stage/stage.js");
  const { left, top } = document.getElementById("surface").getBoundingClientRect();
  return points.map((point) => stage.camera.pixelOf(point)).map(([x, y]) => [left + x, top + y]);
}"""


class Reviewer:
    """Points are in the marks' coordinates."""

    def __init__(self, page):
        self.page = page
        self._touches = None

    def sees(self, **texts):
        for name, text in texts.items():
            expect(self.page.locator("#" + name.replace("_", "-"))).to_have_text(text, use_inner_text=True)
        expect(self.page.locator("[inert], [data-state=saving]")).to_have_count(0)

    def looks(self):
        """Until what is asked can be answered."""
        self.page.wait_for_selector(".panel[aria-busy=false]:visible")

    def opens(self, view):
        self.page.get_by_role("link", name=view).click()
        expect(self.page.locator("body")).to_have_attribute("data-view", view.lower())
        self.sees()

    def presses(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def answers(self, key):
        self.looks()
        self.presses(key)

    def pixels_of(self, *points):
        return self.page.evaluate(_PIXELS_OF, [[float(x), float(y)] for x, y in points])

    def pixel_of(self, point):
        return self.pixels_of(point)[0]

    def clicks(self, *points, **options):
        for pixel in self.pixels_of(*points):
            self.page.mouse.click(*pixel, **options)

    def drags(self, *points, meanwhile=()):
        """`meanwhile` are keys that are pressed before the button is let go."""
        start, *rest = self.pixels_of(*points)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        for pixel in rest:
            self.page.mouse.move(*pixel)
        self.presses(*meanwhile)
        self.page.mouse.up()

    def touches(self, *steps):
        """Each step has the pixel of each finger."""
        self._touches = self._touches or self.page.context.new_cdp_session(self.page)
        kinds = ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"]
        for kind, pixels in zip(kinds, [*steps, []], strict=True):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(pixels)]
            self._touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def swipes(self, *points):
        """With one finger. One point is a tap."""
        self.touches(*([pixel] for pixel in self.pixels_of(*points)))

    def colour_at(self, canvas, point):
        self.page.evaluate("new Promise(requestAnimationFrame)")
        box = self.page.locator("#surface").bounding_box()
        x, y = self.pixel_of(point)
        script = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
        return self.page.locator(canvas).evaluate(script, [x - box["x"], y - box["y"]])


def one_object(shape, cells, tmp_path, images="a", classes=()):
    """The arguments of a review in which the crowd found this object on each image, of 200 by 100 pixels."""
    rows = []
    for name in images:
        Image.new("RGB", (200, 100), "teal").save(tmp_path / f"{name}.png")
        rows += [(*cells, name, f"u{user}") for user in range(max(2, len(classes)))]
    marks = pd.DataFrame(rows, columns=[*SHAPES[shape].columns, "file_rad", "user"])
    if classes:
        marks["class"] = list(classes) * len(images)
    setting = SETTING | {"min_samples": 2, "epsilon": 0.5}
    return {"volunteers": marks, "out": tmp_path / "run", "images": tmp_path, "shape": shape} | setting
