import json
import os
import subprocess

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.sweeps.doubts import TOO_FEW_IMAGES
from tests.support.processes import CROWDSWEEP
from tests.support.sound_studies import KINDS, renamed, sound_study
from tests.support.studies import SHARED, flags, needs_shared, reference_files, simulated, table, write_study

GRID = {"min_samples": "3,5", "epsilon": "10,14", "shape_weight": 1}
NEAR = {"max_distance": 20, **GRID}
NOT_ABOVE_CHANCE = "is not clearly above"


def doubts_of(volunteers, experts, **options):
    return " ".join(crowdsweep.sweep(volunteers, experts, jobs=1, **options).validation["doubts"])


def scattered(experts):
    random = np.random.default_rng(0)
    return experts.assign(**{axis: random.uniform(*experts[axis].agg(["min", "max"]), len(experts)) for axis in "xy"})


def crowd_about(objects, scatter=2.0, strays=1, size=500):
    """Ten marks on each object, and some strays, from objects of shape (images, objects, 2)."""
    random, volunteers, experts = np.random.default_rng(1), [], []
    for image, own in enumerate(objects):
        marks = [*random.normal(np.repeat(own, 10, axis=0), scatter), *random.uniform(0, size, (strays, 2))]
        volunteers += [(f"{image:03}", *mark) for mark in marks]
        experts += [(f"{image:03}", *mark) for mark in random.normal(own, scatter / 2)]
    return [pd.DataFrame(rows, columns=["file_rad", "x", "y"]) for rows in (volunteers, experts)]


def anywhere(images, objects, low=0, high=500):
    return np.random.default_rng(0).uniform(low, high, (images, objects, 2))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda marks: marks.assign(y=400 - marks.y), "y is flipped"),
        (lambda marks: marks.assign(x=-marks.x), "x is flipped"),
        (lambda marks: marks.assign(x=marks.y, y=marks.x), "x and y are swapped"),
        (lambda marks: marks.assign(x=marks.x * 2, y=marks.y * 2), "another scale: the experts' x is 2 times"),
        (lambda marks: marks.assign(x=marks.x + 300), "different origins: try --shift=300,"),
        (renamed, "name the images alike"),
        (scattered, "name the images alike"),
    ],
)
def test_a_spoilt_table_is_doubted_and_its_cause_named(spoil, cause):
    volunteers, experts = simulated()
    doubts = doubts_of(volunteers, spoil(experts), **NEAR)
    assert NOT_ABOVE_CHANCE in doubts
    assert cause in doubts


@pytest.mark.parametrize("objective", ["F1", "pooled_F1", "pair_F"])
@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({}, {"algorithm": "consensus", "skill": 0, "max_distance": 20}),
        ({"experts": 2}, NEAR),
        ({"shape": "box", "classes": 3}, {"shape": "box", "class_column": "class", "min_samples": 3, "epsilon": 0.5}),
    ],
)
def test_every_kind_of_sweep_is_tested_against_chance(design, options, objective):
    volunteers, experts = simulated(images=6, volunteers=30, **design)
    validation = crowdsweep.sweep(volunteers, experts, objective=objective, **options).validation
    assert validation["doubts"] == []
    assert 0 <= validation["chance"] < validation["held_out"] / 2
    assert "y is flipped" in doubts_of(volunteers, experts.assign(y=400 - experts.y), objective=objective, **options)


def test_chance_is_the_share_of_the_frame_that_is_within_reach():
    validation = crowdsweep.sweep(*crowd_about(anywhere(300, 1)), max_distance=50, **GRID).validation
    assert validation["chance"] == pytest.approx(np.pi * 50**2 / 500**2, rel=0.3)


@pytest.mark.parametrize(
    "objects",
    [anywhere(40, 1), anywhere(3, 1), anywhere(1, 12), anywhere(40, 1, 240, 260), np.repeat(anywhere(1, 8), 40, 0)],
    ids=["one object an image", "three objects in all", "one image", "always near the centre", "a fixed camera"],
)
def test_an_odd_but_sound_study_raises_no_doubt(objects):
    assert doubts_of(*crowd_about(objects), max_distance=40, **GRID) == ""


def test_wrong_names_are_noticed_though_every_object_is_near_the_centre():
    volunteers, experts = crowd_about(anywhere(40, 1, 230, 270))
    assert "no nearer to the expert's marks on their own" in doubts_of(volunteers, renamed(experts), **GRID)


def test_an_offset_of_objects_on_a_line_is_not_taken_for_a_flip():
    volunteers, experts = crowd_about(anywhere(30, 2, high=(500, 0)))
    assert "different origins" in doubts_of(volunteers.assign(y=volunteers.y + 150), experts, **NEAR)


@pytest.mark.parametrize("height", [400, 500])
def test_a_flip_is_named_where_a_few_objects_lie_in_a_band(height):
    volunteers, experts = crowd_about(anywhere(40, 1, (0, 230), (2000, 270)))
    assert "y is flipped" in doubts_of(volunteers.assign(y=height - volunteers.y), experts, **GRID)


def uneven(images):
    """The crowd has missed every second image's objects."""
    volunteers, experts = crowd_about(anywhere(images, 3))
    return volunteers[volunteers.file_rad.astype(int) % 2 == 0], experts


def test_too_few_images_are_doubted_and_as_many_as_are_asked_for_will_do():
    doubt = doubts_of(*uneven(7), **NEAR)
    assert "too few images to tell a good setting from a poor one: with 7," in doubt
    assert doubts_of(*uneven(int(doubt.split("About ")[1].split()[0])), **NEAR) == ""


@pytest.mark.parametrize("images", [3, 25])
@pytest.mark.parametrize("kind", KINDS)
def test_nothing_stops_a_sound_study(kind, images):
    volunteers, experts, options = sound_study(KINDS[kind], images, seed=11)
    if not KINDS[kind].box:
        options["shape_weight"] = 1
    result = crowdsweep.sweep(volunteers, experts, jobs=1, **options)
    assert [doubt.text for doubt in result.doubts if doubt.topic != TOO_FEW_IMAGES or images > 3] == []


def test_boxes_so_alike_that_any_place_matches_get_a_warning_and_wrong_names_a_doubt():
    volunteers, experts, _ = sound_study(KINDS["one large box, centred"], 60)
    assert "A stricter --min-iou" in crowdsweep.sweep(volunteers, experts).findings[0].text
    assert "name the images alike" in doubts_of(volunteers, renamed(experts))


def test_classes_that_the_tables_name_differently_are_named_as_the_cause():
    volunteers, experts = simulated(classes=2)
    experts["class"] = experts["class"].map({"class_1": "class_2", "class_2": "class_1"})
    assert "it is their classes that differ" in doubts_of(volunteers, experts, **NEAR)
    assert doubts_of(volunteers, experts, ignore_classes=True, **NEAR) == ""


def test_a_good_total_does_not_hide_images_at_chance():
    volunteers, experts = crowd_about(anywhere(10, 20))
    experts["file_rad"] = experts.file_rad.replace({"000": "001", "001": "000"})
    assert "On 2 of the 10 images" in doubts_of(volunteers, experts, max_distance=5, **GRID)


def test_a_match_distance_that_dwarfs_the_spacing_is_doubted():
    study = crowd_about(anywhere(5, 40, high=100), scatter=0.3, size=100)
    grid = {"min_samples": 4, "epsilon": 1, "shape_weight": 1}
    assert "The match distance, 100, dwarfs" in doubts_of(*study, max_distance=100, **grid)
    assert doubts_of(*study, **grid) == ""


def test_a_grid_that_finds_nothing_is_named_as_a_cause():
    assert "finds 0 objects for 67 expert marks" in doubts_of(*simulated(), epsilon=0.001, shape_weight=1)


def test_tables_without_a_marked_image_in_common_are_doubted():
    assert "nothing could match" in doubts_of(table(a=[0, 1, 2], b=[]), table(a=[], b=[5]), **GRID)


def test_counts_are_tested_against_a_shuffle():
    volunteers, experts = simulated(images=20)
    counts = experts.groupby("file_rad").size().reset_index(name="n")
    validation = crowdsweep.sweep(volunteers, counts, count_column="n", **GRID).validation
    assert validation["doubts"] == []
    assert validation["held_out_interval"][0] < validation["held_out"] < validation["chance"]
    assert "is not clearly below" in doubts_of(volunteers, renamed(counts), count_column="n", **GRID)


def test_counts_that_are_all_one_raise_no_doubt():
    volunteers, experts = crowd_about(anywhere(10, 1))
    assert doubts_of(volunteers, experts[["file_rad"]].assign(n=1), count_column="n", **GRID) == ""


def test_a_doubt_comes_first_and_nothing_is_recommended(cli, tmp_path, out):
    volunteers, experts = simulated()
    files = write_study(tmp_path, volunteers.assign(y=400 - volunteers.y), experts)
    swept = cli("sweep", *files, "--out", out, "--no-report", "--min-f1", 0, *flags(GRID))
    doubts = json.loads((out / "validation.json").read_text())["doubts"]
    for summary in swept.out, cli("collect", out).out, str(crowdsweep.load(out)):
        assert summary.startswith(f"Do not rely on these scores. No setting is recommended.\n- {doubts[0]}")
        assert "epsilon=" not in summary
        assert "F1 by chance: 0." in summary
    assert "Try" not in swept.err
    for lost in "statistics.json", "study.npz":
        (out / lost).unlink()
        assert doubts[-1] in cli("apply", files[0], "--from", out, "--out", tmp_path / "c.csv", status=2).err


def test_validation_has_the_same_bytes_on_a_plainer_cpu(small_sweep, out, undisturbed):
    plainer = {"NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4", "OPENBLAS_CORETYPE": "Nehalem"}
    subprocess.run([*CROWDSWEEP, *map(str, small_sweep)], env=os.environ | plainer, check=True, capture_output=True)
    assert (out / "validation.json").read_bytes() == undisturbed["validation.json"]


SPOTS = {"spots_microscope": 4, "spots_dense": 4, "spots_three_experts": 10}


@needs_shared
@pytest.mark.parametrize("name", SPOTS)
def test_real_spots_are_doubted_once_spoilt(name):
    volunteers, experts = (pd.read_csv(SHARED / "data" / name / f"{role}.csv") for role in ("volunteers", "experts"))
    grid = {"min_samples": 4, "epsilon": 2.5, "shape_weight": 1}
    spoilt = {
        "y is flipped": experts.assign(y=experts.y.max() - experts.y),
        "are swapped": experts.assign(x=experts.y, y=experts.x),
        "by chance": renamed(experts),
        NOT_ABOVE_CHANCE: scattered(experts),
    }
    for words, marks in spoilt.items():
        assert words in doubts_of(volunteers, marks, max_distance=SPOTS[name], **grid)
        assert doubts_of(volunteers, marks, max_distance=100, **grid)


@needs_shared
@pytest.mark.parametrize("height", [720, 800])
def test_flipped_pedestrians_are_doubted(height):
    volunteers, experts = map(pd.read_csv, reference_files("pedestrians"))
    grid = {"min_samples": 2, "epsilon": 24, "shape_weight": 1}
    assert "y is flipped" in doubts_of(volunteers.assign(y=height - volunteers.y), experts, **grid)
