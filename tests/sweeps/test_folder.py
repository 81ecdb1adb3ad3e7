import contextlib
import json
import signal
import subprocess

import numpy as np
import psutil
import pytest

import crowdsweep
from crowdsweep.store.folder import SweepFolder
from tests.report.pages import Page
from tests.support.processes import wait_until
from tests.support.studies import contents, journal_lines, simulated, tables_of, write_study


def pool_children(sweep):
    found = []
    for child in psutil.Process(sweep.pid).children():
        with contextlib.suppress(psutil.NoSuchProcess):  # Libraries run brief commands as they load.
            if "popen_loky" in " ".join(child.cmdline()):
                found.append(child)
    return found


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_sweep_resumes_and_repeats_nothing(cli, lab, study, out, tmp_path, number, status):
    sweep = lab.crowdsweep("sweep", *study, "--out", out, "--engine", "sklearn", "--jobs", 2)
    wait_until(lambda: journal_lines(out) >= 5)
    children = psutil.Process(sweep.pid).children()
    sweep.signal_group(number) if number == signal.SIGINT else sweep.send_signal(number)
    sweep.ends_with(status)
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    # Ctrl-C just after a write makes the journal write that line again.
    lines = (out / "journal.jsonl").read_bytes().splitlines()
    kept = len(set(lines))
    assert not (out / "all.csv").exists()

    assert f"{kept} of 847 combinations are already finished" in cli("sweep", *study, "--out", out, "--no-report").err
    assert journal_lines(out) - len(lines) == 847 - kept
    cli("sweep", *study, "--out", tmp_path / "whole", "--no-report")
    assert tables_of(out) == tables_of(tmp_path / "whole")


def test_child_processes_leave_ctrl_c_to_the_sweep(lab, study, out):
    """A terminal signals them all, and a child may act on it before the sweep does."""
    sweep = lab.crowdsweep("sweep", *study, "--out", out, "--engine", "sklearn", "--jobs", 2)
    wait_until(lambda: journal_lines(out))
    first, second = pool_children(sweep)
    first.send_signal(signal.SIGINT)
    second.send_signal(signal.SIGINT)
    before = journal_lines(out)
    wait_until(lambda: journal_lines(out) > before + 20 or "Traceback" in sweep.output or sweep.poll() is not None)
    sweep.send_signal(signal.SIGINT)
    sweep.ends_with(130)


@pytest.mark.parametrize("ending", ["Ctrl-C", "child killed"])
def test_child_processes_that_are_still_starting_cause_no_hang(lab, tmp_path, out, ending):
    files = write_study(tmp_path, *simulated(images=100))  # More than a pipe holds.
    sweep = lab.crowdsweep("sweep", *files, "--out", out, "--engine", "sklearn", "--jobs", 2)
    child, *_ = wait_until(lambda: pool_children(sweep))
    if ending == "Ctrl-C":
        sweep.signal_group(signal.SIGINT)
        sweep.ends_with(130)
    else:
        child.kill()
        assert "was killed" in sweep.ends_with(1)


def test_numpy_numbers_are_options_like_any_other(study, out):
    numbers = {"folds": np.int64(3), "seed": np.int32(1), "max_distance": np.float32(8), "min_samples": np.arange(3, 5)}
    assert len(crowdsweep.sweep(*study, out=out, report=False, epsilon=9, **numbers).validation["folds"]) == 3
    crowdsweep.apply(study[0], from_sweep=out, row=np.int64(1), out=out / "catalogue.csv")
    assert json.loads((out / "catalogue.csv.json").read_text())["sweep"]["row"] == 1


def test_finished_rows_are_reused_by_another_grid_and_outdated_files_go(cli, small_sweep, out, undisturbed):
    cli(*small_sweep)
    cli("report", out)
    assert "60 of 144" in cli(*small_sweep, "--epsilon", "6:16:2", "--min-volunteers", "1,2").err
    assert not (out / "report.html").exists()
    assert (out / "results.csv").read_text().startswith("F1,delta,min_samples,epsilon,shape_weight,min_volunteers\n")
    cli(*small_sweep)
    assert (tables_of(out), journal_lines(out)) == (undisturbed, 144)


@pytest.mark.parametrize(
    "change",
    [["--max-distance", 50], ["--folds", 3], ["--seed", 1], ["--group-by", "file_rad"], ["--algorithm", "hdbscan"]],
)
def test_another_setting_is_refused_by_name(cli, study, small_sweep, out, change):
    cli(*small_sweep)
    before = contents(out)
    assert change[0] in cli("sweep", *study, "--out", out, *change, status=2).err
    assert contents(out) == before


def test_other_data_is_refused_but_the_same_data_saved_otherwise_is_not(cli, study, small_sweep, out, tmp_path):
    cli(*small_sweep)
    other = write_study(tmp_path, *simulated(seed=1))
    assert "other data: the experts'" in cli("sweep", study[0], other[1], *small_sweep[3:], status=2).err
    other[1].write_text(study[1].read_text().replace(",", ";").replace(".", ","))
    assert "60 of 60" in cli("sweep", study[0], other[1], *small_sweep[3:]).err


def test_a_folder_keeps_only_the_images_that_the_expert_saw(tmp_path, out):
    volunteers, experts = simulated(images=60)
    few = experts[experts.file_rad < "simulated_00006"]
    files = write_study(tmp_path, volunteers, few)
    options = {"algorithm": "consensus", "min_share": [0.2, 0.3]}
    result = crowdsweep.sweep(*files, out=out, **options)
    assert "We left out 54 other images" in (out / "report.html").read_text()
    assert len(crowdsweep.load(out).reopen().study.volunteers.names) == 6

    # Consensus has still learned from all the images, and the folder alone can go on with that.
    (out / "journal.jsonl").unlink()
    assert crowdsweep.collect(out, report=False).all.equals(result.all)
    scores = crowdsweep.evaluate(*files, **result.best)
    assert scores.F1.mean() == pytest.approx(result.all.F1.max())
    with pytest.raises(crowdsweep.InputError, match="other data"):
        crowdsweep.sweep(volunteers[volunteers.file_rad < "simulated_00030"], few, out=out, **options)


def test_what_was_said_is_in_the_record_the_report_and_the_methods_also_after_collect(cli, tmp_path, out):
    volunteers, experts = simulated()
    files = write_study(tmp_path, volunteers, experts.assign(file_rad="pictures/" + experts.file_rad))
    swept = cli("sweep", *files, "--out", out, "--min-samples", "8,9", "--epsilon", 6, "--shape-weight", 1).err
    (out / "journal.jsonl").unlink()
    collected = cli("collect", out).err
    findings = json.loads((out / "validation.json").read_text())["findings"]
    assert "pictures/" in findings[0]["text"]
    assert any("at its edge" in finding["text"] for finding in findings)
    page = Page(out / "report.html")
    for finding in findings:
        for shown in (swept, collected, page.text["header"]):
            assert shown.count(finding["text"]) == 1
        assert (finding["text"] in page.text["methods"]) != finding["text"].startswith("Also try")


def test_a_stranger_s_file_is_not_overwritten(cli, small_sweep, out):
    out.mkdir()
    (out / "results.csv").write_text("mine")
    assert "results.csv would be overwritten" in cli(*small_sweep, status=2).err
    assert (out / "results.csv").read_text() == "mine"


def test_one_writer_at_a_time(cli, small_sweep, out):
    with SweepFolder(out).locked():
        assert "in use" in cli(*small_sweep, status=2).err


@pytest.fixture
def small_disk(out):
    """Mounts a disk at `out`, with a file `filler` that leaves 100 KB free."""
    out.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", out], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk")
    (out / "filler").write_bytes(bytes(2**21 - 100_000))
    yield
    subprocess.run(["umount", "--lazy", out], check=True)


@pytest.mark.parametrize("through_redis", [False, True])
def test_a_full_disk_is_named_and_the_sweep_resumes(cli, fleet, small_disk, study, out, tmp_path, through_redis):
    sweep = ["sweep", *study, "--no-report", "--out"]
    broker = ["--broker", fleet.url] if through_redis and fleet.workers() else []
    assert "journal.jsonl: No space left on device" in cli(*sweep, out, *broker, status=1).err
    assert 0 < journal_lines(out) < 847
    assert not (out / "all.csv").exists()
    (out / "filler").unlink()
    cli(*sweep, out, *broker)
    cli(*sweep, tmp_path / "whole")
    assert tables_of(out) == tables_of(tmp_path / "whole")
