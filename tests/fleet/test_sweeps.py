import base64
import json
import shutil
import signal
import sys

import pytest

import crowdsweep
from crowdsweep_common.queue.celery_internals import RESULT_PREFIX
from crowdsweep_common.queue.lanes import REGISTER
from tests.support.processes import wait_until
from tests.support.studies import (
    EXPECTED_TABLES,
    SMALL_GRID,
    assert_matches_expected,
    flags,
    journal_lines,
    needs_shared,
    reference_files,
    simulated,
    tables_of,
)


@needs_shared
def test_real_points_and_boxes_through_two_workers(cli, fleet, tmp_path):
    fleet.workers(2)
    for name in ("spots_three_experts", "cell_boxes"):
        options = EXPECTED_TABLES[name, "expected.csv"]
        sweep = ["sweep", *reference_files(name), "--no-report", *flags(options)]
        cli(*sweep, "--out", tmp_path / name, "--broker", fleet.url)
        assert_matches_expected(tmp_path / name, name)
        cli(*sweep, "--out", tmp_path / f"{name} here")
        assert tables_of(tmp_path / name) == tables_of(tmp_path / f"{name} here")


def test_one_readable_task_a_combination_and_nothing_left_behind(cli, lab, fleet, small_sweep, out, undisturbed):
    for _ in range(2):
        cli(*small_sweep, "--broker", fleet.url, "--detach")
    messages = fleet.queued()
    assert len(messages) == len({message["headers"]["id"] for message in messages}) == 60
    assert messages[14]["headers"]["kwargsrepr"] == "min_samples=3, epsilon=6, shape_weight=1.0"
    assert json.loads(base64.b64decode(messages[14]["body"]))[1].items() >= {"min_samples": 3, "epsilon": 6}.items()
    assert (len(fleet.client.keys("crowdsweep:study:*")), fleet.calls("append")) == (1, 1)
    assert "Done: 0\nQueued: 60\n" in cli("status", out).out
    assert "not finished" in cli("report", out, status=1).err

    plain = [sys.executable, "-m", "celery", "-A", "crowdsweep_worker", "--broker", fleet.url, "worker", "-c", 1]
    lab.start(*plain, fork=True)
    wait_until(lambda: "Done: 60 (60 wait" in cli("status", out).out)
    assert "Live workers: 1\n  celery@" in cli("status", out).out
    result = json.loads(fleet.client.get(RESULT_PREFIX + messages[0]["headers"]["id"]))["result"]
    assert list(result)[:2] == ["F1", "delta"]
    cli("collect", out)
    assert tables_of(out) == undisturbed

    cli("collect", out, "--objective", "pair_F")
    assert fleet.calls("lpush") == 60
    lasting = [key for key in fleet.client.keys("*") if fleet.client.ttl(key) == -1]
    assert [key for key in lasting if not key.startswith(b"_kombu.binding")] == []
    assert fleet.client.keys(RESULT_PREFIX + "*") == fleet.client.keys("crowdsweep:finished:*") == []
    wait_until(lambda: not fleet.client.exists(REGISTER))


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"min_samples": 3, "epsilon": "8,9", "shape_weight": 1}, "epsilon=8"),
        ({"min_samples": 3, "epsilon": 8, "shape_weight": 1}, "min_samples=3, epsilon=8, shape_weight=1.0"),
        (
            {"algorithm": "hdbscan", "min_cluster_size": "5,10", "min_samples": "3,4", "shape_weight": "1,1.25"},
            "size=5, samples=3, weight=1.0",
        ),
    ],
)
def test_a_task_is_labelled_with_what_tells_it_apart(fleet, study, out, options, shown):
    crowdsweep.sweep(*study, out=out, broker=fleet.url, detach=True, **options)
    assert shown in [task["headers"]["kwargsrepr"] for task in fleet.queued()]


def test_an_answer_on_counts_opens_with_its_objective(fleet, out):
    volunteers, experts = simulated()
    counts = experts.groupby("file_rad").size().reset_index(name="count")
    options = {"count_column": "count", "objective": "count_mae", "min_samples": 3, "epsilon": 8, "shape_weight": 1}
    crowdsweep.sweep(volunteers, counts, out=out, broker=fleet.url, detach=True, report=False, **options)
    fleet.workers()
    (key,) = wait_until(lambda: fleet.calls("rpush") and fleet.client.keys(RESULT_PREFIX + "*"))
    (row,) = crowdsweep.sweep(volunteers, counts, **options).all.to_dict("records")
    shown = list(json.loads(fleet.client.get(key))["result"].items())[:2]
    assert shown == [(name, round(row[name], 4)) for name in ("count_mae", "count_bias")]


def test_collecting_beside_busy_workers_sends_nothing_twice(cli, fleet, scene, small_sweep, lab, out):
    fleet.workers(2, delay=0.05)
    cli(*small_sweep, "--broker", fleet.url, "--detach")
    scene.finishes(lab.crowdsweep("collect", out))
    assert len(scene.starts()) == fleet.calls("lpush") == 60


def test_with_no_worker_it_says_so_and_waits_and_workers_may_come_and_go(fleet, scene, out):
    sweep = scene.sweep(fleet)
    sweep.says(f"No worker is alive, so the tasks wait. Start one: crowdsweep worker --broker {fleet.url}")
    (first,) = fleet.workers(delay=0.3)
    wait_until(lambda: journal_lines(out) >= 2)
    first.send_signal(signal.SIGTERM)
    first.ends_with(0)
    assert journal_lines(out) < 60
    fleet.workers()
    scene.finishes(sweep)


def test_cancel_withdraws_one_sweep_which_resumes_at_once(cli, fleet, scene, small_sweep, out, tmp_path):
    sweep, _ = scene.halfway(fleet)
    cli(*small_sweep, "--out", tmp_path / "other", "--broker", fleet.url, "--detach")
    wait_until(lambda: "Done: 30\nQueued: 28\nWith workers: 2\n" in cli("status", out).out)
    assert "Withdrew 28 " in cli("cancel", out).out
    assert "cancelled" in sweep.ends_with(1)
    assert len(fleet.queued()) == 60
    scene.finishes(scene.sweep(fleet))


@pytest.mark.parametrize("command", ["collect", "sweep"])
def test_finishing_here_withdraws_the_queued_tasks(cli, fleet, small_sweep, out, undisturbed, command):
    cli(*small_sweep, "--broker", fleet.url, "--detach")
    assert "Withdrew 60 " in cli(*(small_sweep if command == "sweep" else ["collect", out, "--local"])).err
    assert (fleet.queued(), tables_of(out)) == ([], undisturbed)


def test_finishing_a_copy_here_leaves_the_original_running(cli, fleet, scene, out, undisturbed, tmp_path):
    sweep, _ = scene.halfway(fleet)
    wait_until(lambda: len(fleet.queued()) == 28)
    copy = shutil.copytree(out, tmp_path / "copy")
    cli("collect", copy, "--local")
    assert (tables_of(copy), len(fleet.queued())) == (undisturbed, 28)
    scene.finishes(sweep)
    assert fleet.calls("lpush") == 60


def test_sweeps_of_any_kind_share_a_fleet_without_mixing(cli, fleet, tmp_path):
    sweeps = {
        "a": (simulated(seed=1), SMALL_GRID),
        "b": (simulated(seed=2), SMALL_GRID),
        "c": (simulated(seed=1), SMALL_GRID | {"max_distance": 3, "min_volunteers": "1,6", "seed": 4}),
        "d": (simulated(5), {"algorithm": "hdbscan", "min_cluster_size": 5, "min_samples": 3, "shape_weight": "1,1.5"}),
        "e": (simulated(5, shape="box"), {"algorithm": "consensus", "shape": "box", "min_share": "0.1,0.3"}),
        "f": (simulated(5), {"engine": "sklearn", "min_samples": 3, "epsilon": 9, "shape_weight": "1,1.5"}),
        "g": (simulated(volunteers=30, spammers=4), {"algorithm": "consensus", "min_share": "0.2,0.4"}),
    }
    for name, (tables, options) in sweeps.items():
        assert (
            crowdsweep.sweep(*tables, out=tmp_path / name, broker=fleet.url, detach=True, report=False, **options)
            is None
        )
    # Here first, so that the workers find the kernels compiled.
    here = {name: crowdsweep.sweep(*tables, jobs=1, **options).all for name, (tables, options) in sweeps.items()}
    fleet.workers()
    for name, table in here.items():
        assert crowdsweep.collect(tmp_path / name).all.equals(table)


def test_another_axis_with_the_same_values_is_another_task(cli, fleet, study, out):
    grid = {"algorithm": "hdbscan", "min_cluster_size": 5, "min_samples": 3, "shape_weight": 1, "report": False}
    here = crowdsweep.sweep(*study, min_volunteers=8, **grid).all
    fleet.workers()
    crowdsweep.sweep(*study, out=out, broker=fleet.url, detach=True, cluster_selection_epsilon=8, **grid)
    wait_until(lambda: "Done: 1" in cli("status", out).out)
    assert crowdsweep.sweep(*study, out=out, broker=fleet.url, min_volunteers=8, **grid).all.equals(here)


def test_an_answer_for_another_task_is_refused(cli, lab, fleet, scene, small_sweep, out):
    fleet.workers(delay=0)
    cli(*small_sweep, "--broker", fleet.url, "--detach")
    wait_until(lambda: "Done: 60" in cli("status", out).out)
    first, *others = fleet.client.keys(RESULT_PREFIX + "*")
    fleet.client.mset(dict.fromkeys(others[:2], fleet.client.get(first)))
    scene.finishes(lab.crowdsweep("collect", out))
    assert len(scene.starts()) == 62


def test_a_worker_of_another_version_is_named_and_takes_no_task(fleet, scene):
    fleet.workers(name="outdated", scoring_version=0)
    sweep = scene.sweep(fleet)
    sweep.says("Worker outdated@test refuses this sweep's tasks")
    assert len(fleet.queued()) == 60
    fleet.workers()
    scene.finishes(sweep)


def test_a_worker_with_another_geos_is_refused_only_for_the_shapes_that_use_it(lab, fleet, scene, tmp_path):
    fleet.workers(name="other", geos="2.0.0")
    scene.finishes(scene.sweep(fleet))
    outlines = tmp_path / "outlines.csv"
    outlines.write_text('file_rad,polygon\na,"POLYGON ((0 0, 9 0, 0 9, 0 0))"\n')
    options = ["--shape", "polygon", "--min-samples", 1, "--epsilon", 0.5, "--no-report", "--broker", fleet.url]
    sweep = lab.crowdsweep("sweep", outlines, outlines, "--out", tmp_path / "outlines", *options)
    sweep.says("Worker other@test refuses this sweep's tasks")
    assert ("'GEOS': '2.0.0'" in sweep.output, len(scene.starts())) == (True, 60)
    fleet.workers()
    sweep.ends_with(0)


@pytest.mark.parametrize("local", [False, True])
def test_ctrl_c_then_collect(cli, lab, fleet, scene, out, local):
    sweep, _ = scene.halfway(fleet)
    sweep.send_signal(signal.SIGINT)
    sweep.ends_with(130)
    before = journal_lines(out)
    if local:
        fleet.redis.kill_all()
        assert "--local" in cli("collect", out, status=2).err
        assert "Done: 30\n" in cli("status", out).out
    scene.finishes(lab.crowdsweep("collect", out, *["--local"] * local))
    assert journal_lines(out) - before == 30
