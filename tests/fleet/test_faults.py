"""Each fault ends in the tables of an undisturbed run, with no step but restarting what was killed."""

import os
import signal

import pytest

from crowdsweep.executors.fleet.sweep_in_redis import RESULT_PREFIX
from crowdsweep_common.queue.settings import QUEUE_KEYS
from tests.support.processes import wait_until
from tests.support.studies import journal_lines

CULPRIT = {"min_samples": 4, "epsilon": 8, "shape_weight": 1.2}


def test_a_pool_child_is_killed(fleet, scene):
    sweep, _ = scene.halfway(fleet, concurrency=2)
    os.kill(scene.starts(shape_weight=1.4)[0]["pid"], signal.SIGKILL)
    scene.finishes(sweep)
    assert len(scene.starts()) == 61


def test_a_whole_worker_is_killed_and_its_tasks_go_ahead_of_the_queue(fleet, scene):
    sweep, (worker,) = scene.halfway(fleet)
    wait_until(lambda: fleet.client.llen(QUEUE_KEYS[1]) == 28)  # It runs one task, and has fetched the next.
    worker.kill_all()
    wait_until(lambda: fleet.client.llen(QUEUE_KEYS[0]) == 2)
    fleet.workers(delay=0)
    scene.finishes(sweep)
    killed, *taken_up = ({**start, "pid": 0} for start in scene.starts()[30:33])
    assert killed in taken_up


def test_a_message_vanishes_with_a_stopped_worker(fleet, scene, out):
    (stopped,) = fleet.workers()
    client = fleet.client

    def stop_while_it_waits_for_a_message():
        stopped.signal_group(signal.SIGCONT)
        wait_until(lambda: client.info("clients")["blocked_clients"] == 1)
        stopped.signal_group(signal.SIGSTOP)
        return client.info("clients")["blocked_clients"] == 1

    # Its wait lasts a second, too short for a producer to start, so the messages are made first.
    stopped.signal_group(signal.SIGSTOP)
    wait_until(lambda: client.info("clients")["blocked_clients"] == 0)
    scene.sweep(fleet, "--detach").ends_with(0)
    client.rename(QUEUE_KEYS[1], "aside")
    wait_until(stop_while_it_waits_for_a_message)
    client.rename("aside", QUEUE_KEYS[1])
    assert client.llen(QUEUE_KEYS[1]) == 59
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
    messages = fleet.client.lrange(QUEUE_KEYS[1], 0, -1)
    fleet.client.delete(QUEUE_KEYS[1])
    fleet.client.rpush(QUEUE_KEYS[1], *(message for message in messages for _ in range(2)))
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
    stores = lab.enter_context(fleet.client.pubsub())  # Celery publishes each record that it stores.
    stores.psubscribe(RESULT_PREFIX + "*_4_8_1.2")
    output = scene.sweep(fleet, *["--time-limit", 3] * (trouble == "hold")).ends_with(1)
    assert f"1 of 60 combinations failed 3 times:\n  min_samples=4, epsilon=8, shape_weight=1.2: it {reason}" in output
    assert len(scene.starts(**CULPRIT)) == 3
    assert sum("FAILURE" in str(record["data"]) for record in iter(stores.get_message, None)) == 3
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
    # Two looks at the workers in each audit: this is three times as long as a lost task lasts.
    wait_until(lambda: fleet.calls("smembers") > audits + 2 * 15)
    scene.finishes(sweep)
    assert len(scene.starts()) == fleet.calls("lpush") == 60
