"""The review folder, whose tables are users' files: what it keeps, what it survives, and what it refuses."""

import json
import shutil
import stat
from functools import partial

import pandas as pd
import pytest
from PIL import Image

import crowdsweep
from crowdsweep.review.synced_table import SyncedTable
from crowdsweep.store.review_folder import ReviewFolder
from tests.review.small_study import SETTING, crowd
from tests.support.reviews import serving
from tests.support.studies import CHECKOUT, SHARED, contents, needs_shared

STUDY = crowd(10, 30, 50, lone=[70])


@pytest.fixture
def review(out, tmp_path):
    for name in "ab":
        Image.new("RGB", (100, 10)).save(tmp_path / f"{name}.png")
    return partial(serving, out=out, images=tmp_path, reviewer="=r1", **SETTING)


def say(ask, group, verdict, status=200):
    return ask("verdict", {"image": 0, "group": group, "verdict": verdict}, status=status)


def marked(ask, name):
    return next(each for place in (0, 1) if (each := ask(f"marking/{place}"))["image"] == "ab".index(name))


def mark(ask, name, *places, label="", then="sign off"):
    objects = [{"figure": [x, 0], "class": label} for x in places]
    signed_off = {"sign off": {"signedOff": objects}, "withdraw": {"signedOff": None}, "leave": {}}[then]
    earlier = marked(ask, name)
    return ask(f"marking/{earlier['place']}", {"revision": earlier["revision"], "objects": objects} | signed_off)


def objects(ask, name):
    return [(each["figure"][0], each["class"]) for each in marked(ask, name)["objects"]]


def catalogue(marks, out, **options):
    found = crowdsweep.apply(marks, corrections=out, **SETTING | options)
    return list(zip(found.file_rad, found.x, found.checked, strict=True))


def rewrite(path, change):
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *change(rows)]) + "\n")


def test_an_image_is_kept_as_a_draft_and_then_as_an_expert_table(review, out, caplog):
    marks = STUDY.rename(columns={"class": "species"})
    with review(marks, class_column="species", blind=False) as ask:
        say(ask, 0, "no")
        assert objects(ask, "a") == [(30, "gull"), (50, "gull")]
        place = mark(ask, "a", 30, 90, label="tern", then="leave")["place"]
        assert "Another tab" in ask(f"marking/{place}", {"revision": 0, "objects": []}, status=400)["error"]
    for source, cause in (out, "no expert table yet"), (out / "corrections.csv", "is no expert table"):
        with pytest.raises(crowdsweep.InputError, match=cause):
            crowdsweep.evaluate(marks, source, **SETTING)

    with review(marks, blind=True) as ask:
        assert objects(ask, "a") == [(30, "tern"), (90, "tern")]
        mark(ask, "b", 5)
        assert mark(ask, "b", 5, then="withdraw")["done"] == 0
        assert json.loads((out / "review.json").read_text())["sign_offs"] == {}
        mark(ask, "a", 30, 90, 90, label="tern")
        assert mark(ask, "b")["next"] is None
        assert ask("questions")["questions"] == []
        assert "signed off" in say(ask, 1, "no", status=400)["error"]
    assert (out / "experts.csv").read_text().splitlines() == [
        "file_rad,x,y,species,user",
        *(f"a,{x},0.0,tern,'=r1" for x in (30.0, 90.0, 90.0)),
        "b,,,,'=r1",
    ]
    assert ReviewFolder(out).read_record().led == ["a"]
    assert catalogue(marks, out) == [("a", 30, "yes"), ("a", 90, "added"), ("a", 90, "added")]
    assert crowdsweep.evaluate(marks, out, **SETTING).experts.tolist() == [3, 0]
    assert f"1 image of {out} began from the crowd's objects" in caplog.text


def test_a_review_is_blind_and_private_unless_it_began_otherwise(review, out, tmp_path):
    two_classes = pd.concat([STUDY, crowd(90, label="tern")])
    with review(two_classes) as ask:
        assert (objects(ask, "a"), ask("study")["classes"]) == ([], ["gull", "tern"])
    assert stat.S_IMODE(out.stat().st_mode) == 0o700

    with review(STUDY, out=tmp_path / "led", blind=False):
        pass
    with review(two_classes, out=tmp_path / "led") as ask:
        assert (len(objects(ask, "a")), ask("study")["classes"]) == (4, [])


@pytest.mark.parametrize(("flags", "blind"), [([], True), (["--blind"], True), (["--no-blind"], False)])
def test_the_command_takes_both_flags(flags, blind, cli, out, tmp_path, monkeypatch):
    async def stop_at_once(session, listener, announce):
        assert session.blind == blind

    monkeypatch.setattr("crowdsweep.review.server.serve", stop_at_once)
    STUDY.to_csv(tmp_path / "v.csv", index=False)
    cli("review", tmp_path / "v.csv", "--out", out, *flags)
    assert ReviewFolder(out).read_record().blind == blind


def test_a_change_after_a_sign_off_is_named_until_it_is_signed_off_or_taken_back(review, out, caplog):
    folder = ReviewFolder(out)
    with review(STUDY) as ask:
        mark(ask, "a", 10)
        mark(ask, "b")
        assert [each["name"] for each in mark(ask, "a", 10, 30, then="leave")["changed"]] == ["a"]
        assert folder.changed_since_sign_off(folder.read_record()) == ["a"]
        crowdsweep.evaluate(STUDY, out, **SETTING)
        assert "use 'a' as signed off, without the changes made since" in caplog.text
        assert mark(ask, "a", 10, then="leave")["changed"] == []
        assert folder.changed_since_sign_off(folder.read_record()) == []


def test_two_experts_are_both_kept_and_a_total_takes_their_mean(review, out):
    with review(STUDY, reviewer="bo") as ask:
        mark(ask, "a", 10, 30)
    rewrite(out / "experts.csv", lambda rows: [*rows, *(f"a,{x},0,Ann" for x in (10, 30, 50, 70))])
    assert catalogue(STUDY, out) == [("a", 10, "yes"), ("a", 30, "yes")]
    with review(STUDY, reviewer="bo") as ask:
        assert (len(objects(ask, "a")), marked(ask, "a")["otherExperts"]) == (2, ["Ann"])
        mark(ask, "b")
        mark(ask, "a", 10, then="leave")
    with review(STUDY, reviewer="Cy") as ask:
        assert objects(ask, "a") == []
        mark(ask, "a", 10, 30, 50)
        mark(ask, "b", 5)
        mark(ask, "b", 5, then="withdraw")
    table = pd.read_csv(out / "experts.csv")
    assert table.groupby(["file_rad", "user"]).x.count().to_dict() == {
        ("a", "Ann"): 4,
        ("a", "Cy"): 3,
        ("a", "bo"): 2,
        ("b", "bo"): 0,
    }
    assert crowdsweep.total(STUDY, out, **SETTING).total.tolist() == [3]


def test_the_later_verdict_stands_however_the_table_is_sorted_or_timed(review, out):
    with review(STUDY) as ask:
        say(ask, 0, "yes")
        say(ask, 0, "no")
    typed_in = "a,30,0,,,no,,,,", "a,50,0,,,no,Ann,2999-01-01T00:00:00Z,,"
    rewrite(out / "corrections.csv", lambda rows: [*typed_in, *reversed(rows)])
    assert catalogue(STUDY, out) == []
    with review(STUDY) as ask:
        say(ask, 1, "yes")
        say(ask, 2, "yes")
    assert catalogue(STUDY, out) == [("a", 30, "yes"), ("a", 50, "yes")]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: rewrite(path, lambda rows: rows[:1]), "no row for 'a' by '=r1'"),
        (lambda path: rewrite(path, lambda rows: rows[:-1]), "2 objects for 'a' by '=r1', not 3"),
        (lambda path: rewrite(path, lambda rows: rows * 2), "6 objects for 'a' by '=r1', not 3"),
        (lambda path: path.unlink(), "is missing, though review.json lists 2 sign-offs"),
    ],
    ids=["without an image", "without an object", "pasted twice", "missing"],
)
def test_an_expert_table_that_lacks_what_was_signed_off_is_refused(review, out, damage, cause):
    with review(STUDY) as ask:
        mark(ask, "b")
        mark(ask, "a", 10, 30, 50)
    damage(out / "experts.csv")
    before = contents(out)
    for use in (
        lambda: review(STUDY).__enter__(),
        lambda: catalogue(STUDY, out),
        lambda: crowdsweep.total(STUDY, out, **SETTING),
        lambda: crowdsweep.evaluate(STUDY, out / "experts.csv", **SETTING),
    ):
        with pytest.raises(crowdsweep.InputError, match=f"experts.csv.*{cause}"):
            use()
    assert contents(out) == before


def test_a_sorted_expert_table_is_as_good_and_a_short_table_of_verdicts_is_noticed(review, out, caplog):
    with review(STUDY) as ask:
        say(ask, 0, "no")
        say(ask, 1, "no")
        mark(ask, "b", 5, 7)
    rewrite(out / "experts.csv", reversed)
    rewrite(out / "corrections.csv", lambda rows: rows[:1])
    assert catalogue(STUDY, out) == [("a", 30, ""), ("a", 50, ""), ("b", 7, "added"), ("b", 5, "added")]
    assert "had 2 verdicts when the review ended, and now has 1" in caplog.text
    (out / "corrections.csv").unlink()
    with pytest.raises(crowdsweep.InputError, match=r"corrections\.csv is missing"), review(STUDY):
        pass


@pytest.mark.parametrize(("is_written", "expected"), [(False, [5]), (True, [5, 7])])
def test_a_kill_in_the_middle_of_a_sign_off_leaves_a_folder_that_opens(is_written, expected, review, out, monkeypatch):
    killed = out.with_name("killed")

    def copy_the_folder(table, lines, replace=SyncedTable.replace):
        if is_written:
            replace(table, lines)
        shutil.copytree(out, killed)

    with review(STUDY) as ask:
        mark(ask, "b", 5)
        with monkeypatch.context() as patch:
            patch.setattr(SyncedTable, "replace", copy_the_folder)
            mark(ask, "b", 5, 7)
    with review(STUDY, out=killed) as ask:
        assert [x for x, _ in objects(ask, "b")] == expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text + "a,50.0,0.0,,Tr",
        lambda text: "\ufeff" + text.replace(",", ";").replace(".0;", ",0;").rstrip(),
    ],
    ids=["a torn line", "saved by a spreadsheet"],
)
def test_a_table_that_is_not_as_it_was_left_is_kept_and_resumed(review, out, damage):
    table = out / "corrections.csv"
    with review(STUDY) as ask:
        say(ask, 0, "no")
        damaged = damage(table.read_text()).encode()
        table.write_bytes(damaged)
        assert "Another program has changed" in say(ask, 1, "no", status=400)["error"]
    with review(STUDY) as ask:
        say(ask, 1, "no")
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


@pytest.mark.parametrize("stored", ["review_1", "review_2"])
def test_a_stored_folder_opens_whole_and_resumes(stored, review, out):
    shutil.copytree(CHECKOUT / "tests" / "stored_folders" / stored, out)
    found = crowdsweep.apply(STUDY, corrections=out, **SETTING)
    assert found[["file_rad", "x", "class", "checked"]].to_numpy().tolist() == [
        ["a", 30, "tern", "yes"],
        ["a", 50, "gull", ""],
        ["a", 70, "gull", "yes"],
        ["b", 5, "gull", "added"],
    ]
    with review(STUDY, reviewer="reviewer_1") as ask:
        assert ask("questions")["checked"] == 3
        draft = ask("marking/next")
        assert (draft["done"], draft["blind"], draft["objects"]) == (1, False, [{"figure": [31, 0], "class": "tern"}])
        assert mark(ask, "a", 31, label="tern")["done"] == 2
    assert catalogue(STUDY, out) == [("a", 31, "yes"), ("b", 5, "added")]
    assert list(out.glob("drafts/*")) == []
    assert ReviewFolder(out).read_record().draws_by_count == (stored == "review_2")


@needs_shared
@pytest.mark.parametrize("case", ["intact", "second_expert", "sorted_newest_first"])
def test_a_folder_that_was_sorted_or_shared_gives_the_same_catalogue(case):
    cases = SHARED / "cases" / "review"
    assert len(crowdsweep.apply(cases / "volunteers.csv", corrections=cases / case)) == 197
