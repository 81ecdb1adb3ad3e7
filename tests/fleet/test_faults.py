"""Each fault ends in the tables of an undisturbed run, with no step but restarting what was killed."""

import os
import signal

import pytest

from crowdsweep_common.queue.celery_internals import RESULT_PREFIX
from crowdsweep_common.queue.lanes import REGISTER
from tests.support.processes import wait_until
from tests.support.studies import journal_lines

CULPRIT = {"min_samples": 4, "epsilon": 8, "shape_weight": 1.2}


def test_a_pool_child_is_killed(fleet, scene):
    sweep, _ = scene.halfway(fleet, concurrency=2)
    os.kill(scene.starts()[-1]["pid"], signal.SIGKILL)
    scene.finishes(sweep)
    assert len(scene.starts()) == 61


def test_a_whole_worker_is_killed_and_its_tasks_go_ahead_of_the_queue(fleet, scene):
    sweep, (worker,) = scene.halfway(fleet)
    wait_until(lambda: len(fleet.queued()) == 28)  # It runs one task, and has fetched the next.
    worker.kill_all()
    wait_until(lambda: len(fleet.queued()) == 30)
    fleet.workers(delay=0)
    scene.finishes(sweep)
    killed, *taken_up = map(scene.combination, scene.starts()[30:33])
    assert killed in taken_up


def test_a_message_vanishes_with_a_stopped_worker(fleet, scene):
    client = fleet.client
    scene.sweep(fleet, "--detach", "--shape-weight", 1).ends_with(0)
    (lane,) = fleet.lanes()
    client.rename(lane, "aside")
    (sweep_id,) = client.hkeys(REGISTER)
    client.set(b"crowdsweep:collector:" + sweep_id, 1)  # Or the worker would strike off the empty sweep.
    (stopped,) = fleet.workers()

    def stop_while_it_waits_for_a_message():
        stopped.signal_group(signal.SIGCONT)
        wait_until(lambda: client.info("clients")["blocked_clients"] == 1)
        stopped.signal_group(signal.SIGSTOP)
        client.rename("aside", lane)
        return client.llen(lane) == 14 or not client.rename(lane, "aside")

    wait_until(stop_while_it_waits_for_a_message)
    stopped.kill_all()
    fleet.workers()
    scene.finishes(scene.sweep(fleet))


def test_the_producer_is_killed_in_the_middle_of_a_journal_line(fleet, scene, out):
    sweep, _ = scene.halfway(fleet)
    sweep.kill_all()
    os.truncate(out / "journal.jsonl", (out / "journal.jsonl").stat().st_size - 100)
    assert "29 of 60" in scene.finishes(scene.sweep(fleet))


@pytest.mark.parametrize("empty", [False, True])
def test_redis_restarts(fleet, scene, empty):
    sweep, (worker,) = scene.halfway(fleet)
    fleet.redis.kill_all()
    sweep.says("is in trouble")
    fleet.start_redis(fresh=empty)
    wait_until(lambda: fleet.client.keys("crowdsweep:study:*"))
    assert "Redis answers again" in scene.finishes(sweep)
    assert worker.poll() is None


def test_redis_is_full_for_a_while(fleet, scene):
    sweep, (worker,) = scene.halfway(fleet)
    fleet.client.config_set("maxmemory", 1)
    scene.open_gate()
    sweep.says("maxmemory")
    wait_until(lambda: fleet.client.info("errorstats")["errorstat_OOM"]["count"] > 20)
    fleet.client.config_set("maxmemory", 0)
    scene.finishes(sweep)
    assert worker.poll() is None


def test_every_task_is_delivered_twice(fleet, scene, out):
    scene.sweep(fleet, "--detach").ends_with(0)
    for lane in fleet.lanes():
        messages = fleet.client.lpop(lane, 60)
        fleet.client.rpush(lane, *(message for message in messages for _ in range(2)))
    fleet.workers(2, delay=0.02)
    scene.finishes(scene.sweep(fleet))
    assert len(scene.starts()) > 100
    assert journal_lines(out) == 60


def test_results_and_study_expired_before_collect(cli, lab, fleet, scene, out):
    fleet.workers()
    scene.sweep(fleet, "--detach").ends_with(0)
    wait_until(lambda: "Done: 60" in cli("status", out).out)
    for key in fleet.client.keys(RESULT_PREFIX + "*") + fleet.client.keys("crowdsweep:study:*"):
        assert fleet.client.ttl(key) > 6 * 24 * 3600
        fleet.client.expire(key, 0)
    scene.finishes(lab.crowdsweep("collect", out))


@pytest.mark.parametrize(("trouble", "reason"), [("kill_child", "killed its process"), ("hold", "passed --time-limit")])
def test_a_hopeless_combination_is_tried_three_times_then_named(cli, lab, fleet, scene, out, trouble, reason):
    fleet.workers(concurrency=2, **{trouble: CULPRIT})
    output = scene.sweep(fleet, *["--time-limit", 0.5] * (trouble == "hold")).ends_with(1)
    assert f"1 of 60 combinations failed 3 times:\n  min_samples=4, epsilon=8, shape_weight=1.2: it {reason}" in output
    assert len(scene.starts(**CULPRIT)) == 3
    assert fleet.calls("rpush") == 59 + 3  # Each failure is stored once.
    assert not (out / "all.csv").exists()
    status = cli("status", out).out
    assert "Done: 59\n" in status
    assert "Failed: 1\n  min_samples=4" in status
    scene.finishes(lab.crowdsweep("collect", out, "--local"))


def test_a_combination_that_kills_whole_workers_is_named_and_its_neighbours_are_not(lab, fleet, scene):
    sweep = scene.sweep(fleet)
    while sweep.poll() is None:
        worker = lab.worker(fleet.url, concurrency=2, kill_worker=CULPRIT, delay=0.05)
        wait_until(lambda worker=worker: worker.poll() is not None or sweep.poll() is not None)
    output = sweep.ends_with(1)
    assert "1 of 60 combinations failed 3 times:\n  min_samples=4, epsilon=8, shape_weight=1.2: its worker" in output
    assert len(scene.starts(**CULPRIT)) == 3


def test_a_slow_task_is_neither_failed_nor_copied(fleet, scene):
    sweep, _ = scene.halfway(fleet, workers=2)
    audits = fleet.calls("smembers")
    # Three looks at the workers in each audit: this is three times as long as a lost task lasts.
    wait_until(lambda: fleet.calls("smembers") > audits + 3 * 12)
    scene.finishes(sweep)
    assert len(scene.starts()) == fleet.calls("lpush") == 60
