import hashlib

import numpy as np
import pytest

import crowdsweep
from crowdsweep.store.draw import Draw, inclusion_chances

NAMES = [f"image {number}" for number in range(200)]
# A tenth of the images hold all the objects.
COUNTS = np.where(np.arange(200) < 20, 10, 0)


def first_drawn(seed, checks):
    draw = Draw(seed, {}).including(NAMES, COUNTS)
    return draw, {NAMES[image] for image in draw.order(NAMES)[:checks]}


def test_an_even_draw_keeps_the_order_of_stored_reviews():
    by_hash = sorted(NAMES, key=lambda name: hashlib.sha256(f"7 {name}".encode()).digest())
    assert [NAMES[image] for image in Draw(7).order(NAMES)] == by_hash


def test_chances_go_as_the_count_plus_its_mean_and_the_even_subsample_undoes_that():
    crowded = set(NAMES[:20])
    drawn = []
    even = []
    for seed in range(150):
        draw, names = first_drawn(seed, 20)
        drawn += [name in crowded for name in names]
        even += [name in crowded for name in draw.even_subsample(names)]
    assert np.mean(drawn) == pytest.approx(20 * 11 / (20 * 11 + 180), abs=0.03)
    assert np.mean(even) == pytest.approx(0.1, abs=0.025)


def test_the_even_subsample_only_grows_until_it_is_every_image():
    subsamples = [draw.even_subsample(names) for draw, names in (first_drawn(0, checks) for checks in (20, 90, 200))]
    assert subsamples[0] < subsamples[1] < subsamples[2] == set(NAMES)


def test_a_later_export_moves_no_image(tmp_path):
    earlier = Draw(1, {}).including(NAMES[:100], COUNTS[:100])
    earlier.write(tmp_path / "draw.json")
    later = Draw.read(tmp_path / "draw.json", 1).including(NAMES, COUNTS[::-1])
    assert [image for image in later.order(NAMES) if image < 100] == earlier.order(NAMES[:100])
    assert max(later.order(NAMES)[:20]) >= 100


def test_lost_weights_are_named(tmp_path):
    with pytest.raises(crowdsweep.InputError, match=r"draw\.json records how the review's images were drawn"):
        Draw.read(tmp_path / "draw.json", 0)


def test_no_chance_is_over_one():
    assert inclusion_chances(np.array([100, 1, 1, 2, 0.0]), 3).tolist() == [1, 0.5, 0.5, 1, 0]
