import base64
import json
import signal
import sys

import pytest

import crowdsweep
from crowdsweep.executors.fleet.sweep_in_redis import RESULT_PREFIX
from crowdsweep_common.queue.settings import QUEUE_KEYS
from tests.support.processes import wait_until
from tests.support.studies import (
    REFERENCE_STUDIES,
    SMALL_GRID,
    assert_matches_expected,
    flags,
    journal_lines,
    needs_shared,
    reference_files,
    simulated,
    tables_of,
)


def queued(fleet):
    return [json.loads(message) for key in QUEUE_KEYS for message in fleet.client.lrange(key, 0, -1)]


@needs_shared
def test_the_reference_studies_through_two_workers(cli, fleet, tmp_path):
    fleet.workers(2)
    for name, options in REFERENCE_STUDIES.items():
        sweep = ["sweep", *reference_files(name), "--no-report", *flags(options)]
        cli(*sweep, "--out", tmp_path / name, "--broker", fleet.url)
        assert_matches_expected(tmp_path / name, name)
        cli(*sweep, "--out", tmp_path / f"{name} here")
        assert tables_of(tmp_path / name) == tables_of(tmp_path / f"{name} here")


def test_one_readable_task_a_combination_and_nothing_left_behind(cli, lab, fleet, small_sweep, out, undisturbed):
    for _ in range(2):
        cli(*small_sweep, "--broker", fleet.url, "--detach")
    messages = queued(fleet)
    assert len(messages) == len({message["headers"]["id"] for message in messages}) == 60
    assert messages[-1]["headers"]["kwargsrepr"] == "min_samples=3, epsilon=6, shape_weight=1.0"
    assert json.loads(base64.b64decode(messages[-1]["body"]))[1].items() >= {"min_samples": 3, "epsilon": 6}.items()
    assert (len(fleet.client.keys("crowdsweep:study:*")), fleet.calls("append")) == (1, 1)
    assert "Done: 0\nQueued: 60\n" in cli("status", out).out
    assert "not finished" in cli("report", out, status=1).err

    plain = [sys.executable, "-m", "celery", "-A", "crowdsweep_worker", "--broker", fleet.url, "worker", "-c", 1]
    lab.start(*plain)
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
    assert fleet.client.keys(RESULT_PREFIX + "*") == []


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
    assert len(queued(fleet)) == 60
    scene.finishes(scene.sweep(fleet))


@pytest.mark.parametrize("command", ["collect", "sweep"])
def test_finishing_here_withdraws_the_queued_tasks(cli, fleet, small_sweep, out, undisturbed, command):
    cli(*small_sweep, "--broker", fleet.url, "--detach")
    assert "Withdrew 60 " in cli(*(small_sweep if command == "sweep" else ["collect", out, "--local"])).err
    assert (queued(fleet), tables_of(out)) == ([], undisturbed)


def test_sweeps_of_any_kind_share_a_fleet_without_mixing(cli, fleet, tmp_path):
    sweeps = {
        "a": (simulated(seed=1), SMALL_GRID),
        "b": (simulated(seed=2), SMALL_GRID),
        "c": (simulated(seed=1), SMALL_GRID | {"max_distance": 3, "min_volunteers": "1,6", "seed": 4}),
        "d": (simulated(5), {"algorithm": "hdbscan", "min_cluster_size": 5, "min_samples": 3, "shape_weight": "1,1.5"}),
        "e": (simulated(5), {"engine": "sklearn", "min_samples": 3, "epsilon": 9, "shape_weight": "1,1.5"}),
    }
    for name, (tables, options) in sweeps.items():
        assert (
            crowdsweep.sweep(*tables, out=tmp_path / name, broker=fleet.url, detach=True, report=False, **options)
            is None
        )
    fleet.workers(concurrency=2)
    for name, (tables, options) in sweeps.items():
        assert crowdsweep.collect(tmp_path / name).all.equals(crowdsweep.sweep(*tables, jobs=1, **options).all)


def test_a_worker_of_another_version_is_named_and_costs_no_attempts(fleet, scene):
    fleet.workers(name="outdated", scoring_version=0)
    sweep = scene.sweep(fleet)
    sweep.says("Worker outdated@test refuses this sweep's tasks")
    assert scene.starts() == []
    fleet.workers()
    scene.finishes(sweep)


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
