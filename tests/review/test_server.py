"""What the review's server refuses, and what its folder keeps."""

import io
import json
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import crowdsweep
from tests.review.small_study import SETTING, crowd
from tests.support.reviews import serving
from tests.support.studies import CHECKOUT, contents

STUDY = crowd(10, 30, 50, lone=[70])


@pytest.fixture
def review(out):
    return partial(serving, out=out, reviewer="=r1", **SETTING)


def said(group, verdict, **more):
    return {"image": 0, "group": group, "verdict": verdict} | more


def change(action, revision, *places, label=""):
    return {"action": action, "revision": revision, "objects": [{"figure": [x, 0], "class": label} for x in places]}


def place_of(ask, name):
    return next(place for place in (0, 1) if ask(f"sheet/{place}")["image"] == "ab".index(name))


def catalogue(marks, out, **options):
    found = crowdsweep.apply(marks, corrections=out, **SETTING | options)
    return list(zip(found.file_rad, found.x, found.checked, strict=True))


def test_only_the_page_itself_is_answered(review, out):
    with review(STUDY) as ask:
        assert ask.url.startswith("http://127.0.0.1:")
        assert [ask.request(path)[0] for path in ("", "main.js", "api/study")] == [200] * 3
        assert [ask.request(path)[0] for path in ("/", "/wrong/", "/wrong/api/study", "/wrong/main.js")] == [403] * 4
        assert [ask.request(path)[0] for path in ("../server.py", "%2e%2e/server.py", "views/../../desk.py")] == [
            404
        ] * 3
        assert ask.request("api/study", Host="example.org", Origin=None)[0] == 403
        for origin in ("http://example.org", "http://127.0.0.1:1", "null", None):
            assert ask.request("api/verdict", said(0, "no"), Origin=origin)[0] == 403
        for bad in (said(9, "no"), said(0, "maybe"), said(0, "no", image=5), said(None, "yes", figure=[1, None]), []):
            assert ask("verdict", bad, status=400)["error"]
        assert len(pd.read_csv(out / "corrections.csv")) == 0
        through_a_tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
        assert ask.request("api/verdict", said(0, "no"), **through_a_tunnel)[0] == 200


def test_only_the_pictures_of_the_study_are_served_and_in_tiles(review, tmp_path, caplog):
    for name in ("a", "private"):
        Image.new("RGB", (1100, 40), "red").save(tmp_path / f"{name}.png")
    with review(STUDY, images=tmp_path) as ask:
        assert "a picture for only 1 of 2 images" in caplog.text
        assert ask("study")["lackingPictures"] == 1
        assert ask("scene/0")["picture"] == {"width": 1100, "height": 40, "levels": 3, "tile": 512}
        tiles = [Image.open(io.BytesIO(ask.request(f"tile/0/{at}/0")[1])) for at in ("0/2", "2/0")]
        assert [(tile.size, tile.getpixel((0, 0))) for tile in tiles] == [
            (size, (255, 0, 0)) for size in ((76, 40), (275, 10))
        ]
        assert [ask.request(f"tile/{at}/0")[0] for at in ("0/0/3", "1/0/0", "2/0/0", "private/0/0")] == [
            400,
            400,
            400,
            404,
        ]
        assert ask("sheet/next")["images"] == 1
    Image.new("RGB", (20, 20)).save(tmp_path / "a.png")
    with review(STUDY, images=tmp_path) as ask:
        assert ask("scene/0")["frame"] == [0, 0, 70, 20]
        assert "may be scaled" in ask("scene/0")["notice"]


def test_verdicts_resume_on_a_newer_export_and_can_be_changed_there(review, out):
    with review(STUDY) as ask:
        ask("verdict", said(0, "no"))
        ask("verdict", said(1, "yes"))
        ask("verdict", said(3, "yes"))
        mistake = ask("verdict", said(1, "no"))
        assert mistake["progress"]["latest"] == [True, True, True]
        assert ask("withdraw", {"row": mistake["row"]})["progress"]["latest"] == [True, False, True]
    assert pd.read_csv(out / "corrections.csv").reviewer.tolist() == ["'=r1"] * 3

    newer = crowd(2, 10.5, 30.5, 50, lone=[70])
    with review(newer) as ask:
        assert [group["verdict"] for group in ask("scene/0")["groups"]] == ["", "no", "yes", "", "yes"]
        assert [question["group"] for question in ask("doubtful")["questions"]] == [0, 3]
        ask("verdict", said(2, "no"))
        assert ask("images?order=most")["images"][0]["objects"] == 3
    assert catalogue(newer, out) == [("a", 2, ""), ("a", 50, ""), ("a", 70, "yes")]


def test_among_crowded_groups_each_verdict_stays_on_its_own_after_a_restart(review):
    random = np.random.default_rng(0)
    marks = pd.concat([crowd(10, 30, 50), crowd(lone=70 + random.uniform(0, 6, 40))])
    setting, expected, rows = {"min_samples": 1, "epsilon": 0.01, "min_volunteers": 2}, {}, {}
    with review(marks, **setting) as ask:
        for group in random.integers(len(ask("scene/0")["groups"]), size=60).tolist():
            expected[group] = str(random.choice(["yes", "no"]))
            rows[group] = ask("verdict", said(group, expected[group]))["row"]
        shown = ask("scene/0")["groups"]
    with review(marks, **setting) as ask:
        assert ask("scene/0")["groups"] == shown
    assert {each["id"]: (each["verdict"], each["row"]) for each in shown if each["verdict"]} == {
        group: (verdict, rows[group]) for group, verdict in expected.items()
    }


def test_a_no_stays_off_a_neighbour_when_its_own_group_has_gone(review, out):
    with review(crowd(10, 30, 50, lone=[70, 71.5])) as ask:
        ask("verdict", said(4, "no"))
    assert [x for _, x, _ in catalogue(crowd(10, 30, 50, 70), out)] == [10, 30, 50, 70]


def test_a_sheet_is_kept_as_a_draft_and_then_as_an_expert_table(review, out, caplog):
    marks, classes = STUDY.rename(columns={"class": "species"}), {"class_column": "species"}
    with review(marks, **classes) as ask:
        a, b = place_of(ask, "a"), place_of(ask, "b")
        ask("verdict", said(0, "no"))
        assert [each["figure"][0] for each in ask(f"sheet/{a}")["objects"]] == [30, 50]
        ask(f"sheet/{a}", change("draft", 0, 30, 90, label="tern"))
        assert "Another tab" in ask(f"sheet/{a}", change("draft", 0), status=400)["error"]
    for source, cause in (out, "no expert table yet"), (out / "corrections.csv", "is no expert table"):
        with pytest.raises(crowdsweep.InputError, match=cause):
            crowdsweep.evaluate(marks, source, **SETTING)

    with review(marks, blind=True, **classes) as ask:
        assert [(each["figure"][0], each["class"]) for each in ask(f"sheet/{a}")["objects"]] == [
            (30, "tern"),
            (90, "tern"),
        ]
        ask(f"sheet/{b}", change("sign-off", 0, 5))
        assert ask(f"sheet/{b}", change("withdraw", 1, 5))["done"] == 0
        assert json.loads((out / "review.json").read_text())["sign_offs"] == {}
        ask(f"sheet/{a}", change("sign-off", 0, 30, 90, 90, label="tern"))
        assert ask(f"sheet/{b}", change("sign-off", 2))["next"] is None
        assert ask("doubtful")["questions"] == []
        assert "signed off" in ask("verdict", said(1, "no"), status=400)["error"]
    assert (out / "experts.csv").read_text().splitlines() == [
        "file_rad,x,y,species,user",
        *(f"a,{x},0.0,tern,'=r1" for x in (30.0, 90.0, 90.0)),
        "b,,,,'=r1",
    ]
    sign_offs = json.loads((out / "review.json").read_text())["sign_offs"]
    assert {name: each[0]["blind"] for name, each in sign_offs.items()} == {"a": False, "b": True}
    assert catalogue(marks, out, **classes) == [("a", 30, "yes"), ("a", 90, "added"), ("a", 90, "added")]
    assert crowdsweep.evaluate(marks, out, **SETTING).experts.tolist() == [3, 0]
    assert f"1 image of {out} began from the crowd's objects" in caplog.text


def test_the_random_order_is_seeded_and_a_newer_export_only_adds_to_it(tmp_path):
    def order(images, seed):
        marks = pd.concat(crowd(10).head(3).assign(file_rad=f"{number:02}") for number in range(images))
        with serving(marks, tmp_path / str(seed), seed=seed, blind=True, **SETTING) as ask:
            sheets = [ask(f"sheet/{place}") for place in range(images)]
        assert all(sheet["objects"] == [] for sheet in sheets)
        return [sheet["image"] for sheet in sheets]

    first = order(8, seed=0)
    assert sorted(first) == list(range(8)) != first != order(8, seed=1)
    assert [image for image in order(12, seed=0) if image < 8] == first


@pytest.mark.parametrize(
    "damage",
    [lambda text: text + "a,50.0,0.0,,Tr", lambda text: "\ufeff" + text.replace(",", ";").replace(".0", ",0").rstrip()],
    ids=["a torn line", "saved by a spreadsheet"],
)
def test_a_table_that_is_not_as_it_was_left_is_kept_and_resumed(review, out, damage):
    table = out / "corrections.csv"
    with review(STUDY) as ask:
        ask("verdict", said(0, "no"))
        table.write_bytes(damaged := damage(table.read_bytes().decode()).encode())
        assert "Another program has changed" in ask("verdict", said(1, "no"), status=400)["error"]
    with review(STUDY) as ask:
        ask("verdict", said(1, "no"))
    assert [copy.read_bytes() for copy in out.glob("corrections.*.csv")] == [damaged]
    assert catalogue(STUDY, out) == [("a", 50, "")]


def test_a_folder_is_refused_to_a_second_server_and_to_another_kind_of_study(review, out, monkeypatch):
    monkeypatch.setattr("crowdsweep.store.folder._LOCK_WAIT_SECONDS", 0)
    with review(STUDY), pytest.raises(crowdsweep.InputError, match="is in use"), review(STUDY):
        pass
    before = contents(out)
    for options, cause in ({"seed": 1}, "with --seed 0"), ({"class_column": "class"}, "without --class-column"):
        with pytest.raises(crowdsweep.InputError, match=cause), review(STUDY, **options):
            pass
    with pytest.raises(crowdsweep.InputError, match="belongs to a review"):
        crowdsweep.apply(STUDY, counts=out / "experts.csv", **SETTING)
    assert contents(out) == before
    (out / "review.json").write_text('{"format_version": 3}')
    with pytest.raises(crowdsweep.InputError, match="needs a newer crowdsweep"):
        crowdsweep.apply(STUDY, corrections=out, **SETTING)
    (out / "review.json").unlink()
    with pytest.raises(crowdsweep.InputError, match="is not a review folder"), review(STUDY):
        pass


def test_a_stored_folder_of_format_1_opens_whole_and_resumes(review, out):
    shutil.copytree(CHECKOUT / "tests" / "stored_folders" / "review_1", out)
    classes = {"class_column": "class"}
    found = crowdsweep.apply(STUDY, corrections=out, **SETTING | classes)
    assert found[["file_rad", "x", "class", "checked"]].to_numpy().tolist() == [
        ["a", 30, "tern", "yes"],
        ["a", 50, "gull", ""],
        ["a", 70, "gull", "yes"],
        ["b", 5, "gull", "added"],
    ]
    with review(STUDY, blind=True, **classes) as ask:
        assert ask("doubtful")["progress"]["checked"] == 3
        draft = ask("sheet/next")
        assert (draft["done"], draft["blind"], draft["objects"]) == (1, False, [{"figure": [31, 0], "class": "tern"}])
        assert ask(f"sheet/{place_of(ask, 'b')}")["blind"]
        assert ask(f"sheet/{draft['place']}", change("sign-off", 0, 31, label="tern"))["done"] == 2
    assert catalogue(STUDY, out, **classes) == [("a", 31, "yes"), ("b", 5, "added")]
