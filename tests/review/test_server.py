"""What the review's server refuses, and what it answers."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import crowdsweep
from crowdsweep.store.review_folder import ReviewFolder
from tests.review.small_study import SETTING, crowd
from tests.support.reviews import serving

STUDY = crowd(10, 30, 50, lone=[70])


@pytest.fixture
def review(out):
    return partial(serving, out=out, reviewer="=r1", **SETTING)


def said(group, verdict, **more):
    return {"image": 0, "group": group, "verdict": verdict} | more


def verdicts(ask):
    return [(group["verdict"], group["class"]) for group in ask("image/0")["groups"]]


def catalogue(marks, out, **options):
    found = crowdsweep.apply(marks, corrections=out, **SETTING | options)
    return list(zip(found.file_rad, found.x, found.checked, strict=True))


def named(names):
    return pd.concat(crowd(10).head(3).assign(file_rad=name) for name in names)


def test_only_the_page_itself_is_answered(review, out):
    with review(STUDY) as ask:
        assert ask.url.startswith("http://127.0.0.1:")
        for path in "", "main.js", "api/study":
            assert ask.request(path)[0] == 200
        for path in "/", "/wrong/", "/wrong/api/study", "/wrong/main.js":
            assert ask.request(path)[0] == 403
        for path in "../server.py", "%2e%2e/server.py", "views/../../session.py":
            assert ask.request(path)[0] == 404
        assert ask.request("api/study", Host="example.org", Origin=None)[0] == 403
        for origin in ("http://example.org", "http://127.0.0.1:1", "null", None):
            assert ask.request("api/verdict", said(0, "no"), Origin=origin)[0] == 403
        for bad in (said(9, "no"), said(0, "maybe"), said(0, "no", image=5), []):
            assert ask("verdict", bad, status=400)["error"]
        assert ask("add", {"image": 0, "figure": [1, None]}, status=400)["error"]
        assert ask("undo", {"change": 0}, status=400)["error"]
        assert len(pd.read_csv(out / "corrections.csv")) == 0
        through_a_tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
        assert ask.request("api/verdict", said(0, "no"), **through_a_tunnel)[0] == 200


def test_only_the_pictures_of_the_study_are_served_and_in_patches(review, tmp_path):
    for name in ("a", "private"):
        Image.new("RGB", (1100, 40), "red").save(tmp_path / f"{name}.png")
    with review(STUDY, images=tmp_path) as ask:
        assert "a picture for only 1 of 2 images" in ask("study")["findings"][-1]["text"]
        assert ask("study")["lackingPictures"] == 1
        assert ask("image/0")["picture"] == {"width": 1100, "height": 40, "levels": 3, "patch": 512}
        for place, size in ("0/2", (76, 40)), ("2/0", (275, 10)):
            patch = Image.open(io.BytesIO(ask.request(f"picture/0/{place}/0")[1]))
            assert (patch.size, patch.getpixel((0, 0))) == (size, (255, 0, 0))
        for place, status in ("0/0/3", 400), ("1/0/0", 400), ("2/0/0", 400), ("private/0/0", 404):
            assert ask.request(f"picture/{place}/0")[0] == status
        assert ask("marking/next")["images"] == 1
    Image.new("RGB", (20, 20)).save(tmp_path / "a.png")
    with review(STUDY, images=tmp_path) as ask:
        assert ask("image/0")["frame"] == [0, 0, 70, 20]
        assert ask("image/0?crowd=false")["frame"] == [0, 0, 20, 20]
        assert "may be scaled" in ask("image/0")["notice"]


def test_what_cannot_be_seen_is_not_signed_off(review, out, tmp_path):
    empty = {"revision": 0, "objects": [], "signedOff": []}
    with review(STUDY) as ask:
        assert "without its picture" in ask("marking/0", empty, status=400)["error"]
    (tmp_path / "a.png").write_text("no picture")
    with review(STUDY, images=tmp_path) as ask:
        assert "Cannot read the picture" in ask("marking/0", empty, status=400)["error"]
        assert ask("marking/0")["next"] is None
        assert ask("questions")["questions"] == []
    assert not (out / "experts.csv").exists()


def test_verdicts_resume_on_a_newer_export_and_can_be_changed_there(review, out):
    with review(STUDY) as ask:
        ask("verdict", said(0, "no"))
        ask("verdict", said(1, "yes"))
        ask("verdict", said(3, "yes"))
        mistake = ask("verdict", said(1, "no"))
        assert ask("questions")["latest"] == [True, True, True]
        ask("undo", {"change": mistake["change"]})
        assert ask("questions")["latest"] == [True, False, True]
    assert pd.read_csv(out / "corrections.csv").reviewer.tolist() == ["'=r1"] * 3

    later = crowd(2).head(3), STUDY, crowd(lone=[10.5, 30.5]).head(2).assign(user="u3")
    newer = pd.concat(later)
    with review(newer) as ask:
        assert [verdict for verdict, _ in verdicts(ask)] == ["", "no", "yes", "", "yes"]
        assert [question["group"] for question in ask("questions")["questions"]] == [0, 3]
        ask("verdict", said(2, "no"))
        assert ask("images?order=most")["images"][0]["objects"] == 3
    assert catalogue(newer, out) == [("a", 2, ""), ("a", 50, ""), ("a", 70, "yes")]


def test_a_no_to_a_duplicate_that_has_since_merged_is_set_aside_and_asked_first(review, out):
    earlier = crowd(10, 30, lone=[32.5, 70])
    with review(earlier) as ask:
        assert ask("image/0")["groups"][2]["figure"] == [32.5, 0]
        ask("verdict", said(2, "no"))
    merged = pd.concat([earlier, crowd(lone=[31.6]).head(1).assign(user="u3")])
    with review(merged) as ask:
        found = ask("questions")
        assert (found["checked"], found["setAside"]) == (0, 1)
        assert found["questions"][0] == {"rank": 0, "image": 0, "group": 1, "isAskedAgain": True}
        assert len(catalogue(merged, out)) == 2
        ask("verdict", said(1, "yes"))
        assert ask("questions")["setAside"] == 0


def test_a_yes_on_another_export_is_saved_where_it_was_shown(review, out):
    with review(crowd(10, 30, 50, lone=[70, 71.5])) as ask:
        ask("verdict", said(3, "no"))
    newer = crowd(10, 30, 50, lone=[70, 71.9])
    with review(newer) as ask:
        ask("verdict", said(4, "yes"))
    assert catalogue(newer, out)[-1] == ("a", 71.9, "yes")


def test_among_crowded_groups_each_verdict_stays_on_its_own_after_a_restart(review):
    random = np.random.default_rng(0)
    marks = pd.concat([crowd(10, 30, 50), crowd(lone=70 + random.uniform(0, 6, 40))])
    setting = {"min_samples": 1, "epsilon": 0.01, "min_volunteers": 2}
    with review(marks, **setting) as ask:
        expected = verdicts(ask)
        for group in random.integers(len(expected), size=60).tolist():
            expected[group] = str(random.choice(["yes", "no"])), ""
            ask("verdict", said(group, expected[group][0]))
        assert verdicts(ask) == expected
    with review(marks, **setting) as ask:
        assert verdicts(ask) == expected
        # A review never stops for a doubt, but shows it.
        assert "doubt" in [finding["severity"] for finding in ask("study")["findings"]]


def test_a_class_outlasts_other_verdicts_and_clearing_leaves_none(review):
    with review(STUDY, class_column="class") as ask:
        ask("verdict", said(0, "yes", **{"class": "tern"}))
        ask("verdict", said(0, "no"))
        row = ask("verdict", said(0, "yes"))["row"]
        assert verdicts(ask)[0] == ("yes", "tern")
        assert ask("verdict", said(0, "yes"))["change"] is None
        cleared = ask("clear", {"image": 0, "row": row})
        assert verdicts(ask)[0] == ("", "gull")
        ask("undo", {"change": cleared["change"]})
        assert verdicts(ask)[0] == ("yes", "tern")
        assert ask("study")["classes"] == ["gull", "tern"]


def test_an_object_that_is_added_beside_a_group_changes_only_itself(review, out):
    with review(STUDY, class_column="class") as ask:
        row = ask("add", {"image": 0, "figure": [10.5, 0], "class": "gull"})["row"]
        row = ask("reclassify", {"image": 0, "row": row, "class": "tern"})["row"]
        assert verdicts(ask) == [("", "gull")] * 4 + [("yes", "tern")]
        assert catalogue(STUDY, out)[::3] == [("a", 10, ""), ("a", 10.5, "added")]
        ask("clear", {"image": 0, "row": row})
        assert verdicts(ask) == [("", "gull")] * 4


def test_images_are_found_by_their_names_and_sorted_as_people_count(review):
    with review(named([*(f"img{number}" for number in range(1, 121)), "x20860263", "20860263"])) as ask:

        def found(query):
            return [image["name"] for image in ask(f"images?{query}")["images"]]

        assert found("order=name")[:4] == ["20860263", "img1", "img2", "img3"]
        assert found("name=IMG1")[:3] == ["img1", "img10", "img11"]
        assert found("name=20860263.jpg") == ["20860263", "x20860263"]


def test_the_random_order_is_seeded_and_a_newer_export_only_adds_to_it(tmp_path):
    def order(images, seed):
        marks = named(f"{number:02}" for number in range(images))
        with serving(marks, tmp_path / str(seed), seed=seed, **SETTING) as ask:
            marked = [ask(f"marking/{place}") for place in range(images)]
        assert all(each["objects"] == [] for each in marked)
        return [each["image"] for each in marked]

    first = order(8, seed=0)
    assert sorted(first) == list(range(8)) != first != order(8, seed=1)
    assert [image for image in order(12, seed=0) if image < 8] == first


def test_a_new_review_draws_its_images_by_the_crowds_count(review, out):
    with review(STUDY):
        folder = ReviewFolder(out)
        assert folder.read_draw(folder.read_record()).weights == {"a": 3, "b": 1}
