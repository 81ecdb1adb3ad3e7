"""The review of a scene that was cut into tiles."""

import re
from functools import partial

import pandas as pd
import pytest
from PIL import Image

import crowdsweep
from tests.review.small_study import SETTING, crowd
from tests.support.reviews import serving

# Two tiles of 100 by 40 pixels that share 40, so they part at 80 on the map. In the scene, y runs north.
TILES = pd.DataFrame({"file_rad": ["a", "b"], "scene": "marsh", "width": 100, "height": 40})
TILES = TILES.assign(left=[0, 30], right=[50, 80], top=20, bottom=0)
# The objects at 70 and 90 on the map are on both.
MARKS = pd.concat([crowd(10, 70, 90).head(9), crowd(10, 30, 80).head(9).assign(file_rad="b")]).assign(y=10)


@pytest.fixture
def review(out, tmp_path):
    for name in "ab":
        Image.new("RGB", (100, 40), "white").save(tmp_path / f"{name}.png")
    return partial(serving, MARKS, out, images=tmp_path, **SETTING)


def test_nothing_is_asked_about_what_another_tile_owns_and_the_map_has_each_object_once(review, out):
    with review(tiles=TILES) as ask:
        assert ask("image/0")["ownedByOthers"] == [pytest.approx([80, 0, 100, 40], abs=0.4)]
        assert ask("image/1")["ownedByOthers"] == [pytest.approx([0, 0, 20, 40], abs=0.4)]
        asked = [ask(f"questions?start={start}")["questions"][0]["group"] for start in range(4)]
        assert (sorted(asked), ask("questions")["groups"]) == ([0, 1, 4, 5], 4)
        ask("verdict", {"image": 1, "group": 5, "verdict": "no"})
        ask("add", {"image": 0, "figure": [40, 30]})
        scene = ask("scene/0")
        assert sorted(each["place"] for each in scene["objects"]) == [[10, 10], [40, 30], [70, 10], [90, 10]]
        assert scene["tiles"][1]["corners"] == [[60, 0], [160, 0], [160, 40], [60, 40]]
        assert [image["objects"] for image in ask("images?order=name")["images"]] == [3, 1]
        assert len(crowdsweep.apply(MARKS, tiles=TILES, corrections=out, **SETTING)) == scene["count"]
        ask("marking/0", {"revision": 0, "objects": [], "signedOff": []})
    for without_tiles in (
        lambda: review().__enter__(),
        lambda: crowdsweep.apply(MARKS, corrections=out, **SETTING),
        lambda: crowdsweep.total(MARKS, out, **SETTING),
    ):
        with pytest.raises(crowdsweep.InputError, match="Give the same --tiles"):
            without_tiles()


def test_a_click_on_the_map_opens_the_tile_with_its_shade(review, user):
    with review(tiles=TILES) as ask:
        user.page.goto(ask.url + "#browse")
        user.sees(map_objects="4", map_tiles="2")
        assert user.colour_at("#layers", (140, 10))[3] > 0
        user.clicks((90, 30))
        user.sees(browse_name="b", browse_objects="2", browse_map="Map of marsh")
        assert [user.colour_at("#layers", (x, 30))[3] > 0 for x in (15, 25)] == [True, False]
        user.clicks((10, 10))
        user.sees(browse_others=re.compile("Another tile"))
        assert not user.page.is_visible("#browse-yes")
        user.page.click("#browse-map")
        user.page.wait_for_selector("#map-objects")
