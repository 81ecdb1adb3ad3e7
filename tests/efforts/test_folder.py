"""An effort is a sweep: its folder, its executors and its page."""

import copy
import shutil

import pandas as pd
import pytest

import crowdsweep
from crowdsweep_common.effort import gain
from crowdsweep_common.findings import Finding, Severity
from tests.support.efforts import FILES, OPTIONS, files_of
from tests.support.processes import SHORT_TIMERS
from tests.support.studies import CHECKOUT, contents, flags, journal_lines


@pytest.fixture
def kept(result, out):
    return shutil.copytree(result.folder, out)


def test_the_result_has_its_folder_s_tables_and_opens_again(result):
    opened = crowdsweep.load(result.folder)
    for name in ("effort", "stops", "images"):
        stored = pd.read_csv(result.folder / f"{name}.csv", engine="pyarrow")
        assert stored.equals(getattr(result, name))
        assert stored.equals(getattr(opened, name))
    settled = (result.folder / "settled.txt").read_text().splitlines()
    assert settled == result.settled == sorted(result.images.query("settled").file_rad)
    assert repr(opened) == repr(result)
    assert 0.3 < result.summary["split_half"] < result.summary["all_viewers"]["score"]


def test_it_resumes_and_takes_a_further_order_or_another_tolerance(cli, files, result, kept):
    journal, rows = kept / "journal.jsonl", len(result.effort)
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:-2]))
    (kept / "effort.json").unlink()
    assert f"Replays: {rows}\nDone: {rows - 2}\n" in cli("status", kept).out
    assert "effort in" in cli("report", kept, status=1).err
    assert f"{rows - 2} of {rows} replays are already finished" in cli("collect", kept).err
    assert files_of(kept) == files_of(result.folder)
    more = crowdsweep.effort(*files, out=kept, tolerance=1, report=False, **OPTIONS | {"orders": 2})
    assert (journal_lines(kept), more.recommended["views"]) == (2 * rows, 1)
    assert more.effort.score[0] != result.effort.score[0]
    assert not (kept / "report.html").exists()
    assert cli("report", kept).out == f"{kept / 'report.html'}\n"


@pytest.mark.parametrize("name", ["finished", "half_finished"])
def test_stored_efforts_open_and_resume(cli, out, tmp_path, name):
    stored = CHECKOUT / "tests" / "stored_folders" / "effort"
    command = ["effort", stored / "volunteers.csv", stored / "experts.csv", *flags(OPTIONS), "--no-report", "--out"]
    shutil.copytree(stored / name, out)
    if name == "finished":
        assert crowdsweep.load(out).settled == (out / "settled.txt").read_text().splitlines()
        cli("collect", out)
        cli(*command, out)
        cli("report", out)
        assert files_of(out) == files_of(stored / name)
    else:
        assert "Replays: 9\nDone: 0\n" in cli("status", out).out  # Its four rows are of an older consensus.
        for folder in (out, tmp_path / "anew"):
            cli(*command, folder)
        assert files_of(out) == files_of(tmp_path / "anew")


def test_a_finished_one_keeps_its_tables_under_a_later_gain(cli, result, kept, monkeypatch):
    monkeypatch.setattr("crowdsweep_common.kinds.GAIN_VERSION", gain.GAIN_VERSION + 1)
    monkeypatch.delattr(gain.Forecaster, "gains")
    cli("collect", kept)
    assert files_of(kept) == files_of(result.folder)


def test_the_two_kinds_of_folder_are_not_taken_for_each_other(cli, files, kept, tmp_path):
    before, objects = contents(kept), tmp_path / "objects.csv"
    for command in (["sweep", *files, "--out", kept], ["apply", files[0], "--from", kept, "--out", objects]):
        assert "made by `crowdsweep effort`" in cli(*command, status=2).err
    assert "made by `crowdsweep effort`" in cli("rank", kept, kept, status=2).err
    assert "holds an effort" in cli("collect", kept, "--min-f1", 0.2, status=2).err
    consensus = ["apply", files[0], "--algorithm", "consensus", "--out", objects]
    assert "would overwrite" in cli(*consensus, "--counts", kept / "images.csv", status=2).err
    assert "--max-distance" in cli("effort", *files, "--out", kept, "--folds", 2, status=2).err
    assert contents(kept) == before


def test_a_result_stands_for_its_folder(files, kept):
    result = crowdsweep.load(kept)
    assert crowdsweep.collect(result).summary == result.summary
    for needs_a_sweep in (
        lambda: crowdsweep.rank(result, result),
        lambda: crowdsweep.apply(files[0], from_sweep=result),
    ):
        with pytest.raises(crowdsweep.InputError, match="made by `crowdsweep effort`"):
            needs_a_sweep()
    result.folder = None
    with pytest.raises(crowdsweep.InputError, match="has no folder"):
        crowdsweep.collect(result)


def test_two_workers_give_the_same_bytes(cli, files, result, out, fleet, monkeypatch):
    for name, value in SHORT_TIMERS.items():
        monkeypatch.setenv(name, value)
    cli("effort", *files, "--out", out, *flags(OPTIONS), "--broker", fleet.url, "--detach")
    shown = [task["headers"]["kwargsrepr"] for task in fleet.queued()]
    assert (len(shown), shown[-1]) == (len(result.effort), "rule=fixed 1")
    fleet.workers(2)
    cli("collect", out)
    assert files_of(out, [*FILES, "report.html"]) == files_of(result.folder, [*FILES, "report.html"])


def test_the_page_draws_both_curves(page, result):
    page.goto((result.folder / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn=all]")
    assert page.inner_text("h1") == result.summary["answer"]
    assert page.locator("#curves .legendtext").all_text_contents()[:2] == ["a fixed number", "until settled"]
    assert page.locator("#rules tbody tr").count() == len(result.effort)
    assert "within a distance of 15" in page.inner_text("#methods")
    assert page.problems == []


def test_the_first_screen_has_the_row_to_follow_the_fixed_number_and_the_warnings(page, result, tmp_path):
    rows = result.effort.to_dict("records")
    shown = copy.copy(result)
    shown.findings = [Finding(Severity.WARNING, "Nobody has a blank row.")]
    shown.recommended = rows[-1]
    shown.summary = result.summary | {"doubts": [], "recommended": rows[-1], "fewest_fixed": rows[2] | {"limit": 3}}
    shown.write_page(tmp_path / "report.html")
    page.set_viewport_size({"width": 1280, "height": 600})
    page.goto((tmp_path / "report.html").as_uri())
    for words in f"gain below {rows[-1]['limit']:g}", "A fixed number would need 3 viewers", "Nobody has a blank row":
        box = page.locator("header").get_by_text(words).last.bounding_box()
        assert box["y"] + box["height"] < 600
