"""Unlike machines, many workers, many sweeps, distance, and neighbours in the same Redis."""

import itertools
import re
import signal
import sys

import psutil
import pytest
from celery import Celery

from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import celery_settings
from crowdsweep_common.queue.lanes import REGISTER
from crowdsweep_common.queue.presence import live_workers
from tests.support.network import DistantRedis
from tests.support.processes import wait_until
from tests.support.studies import tables_of


@pytest.mark.parametrize("trouble", ["exhaust_memory", "kill_child"])
def test_a_weak_worker_is_named_and_the_others_finish(cli, fleet, scene, out, trouble):
    (weak,) = fleet.workers(name="weak", **{trouble: {}})
    fleet.workers(name="sound", hold_after=0, delay=0)
    sweep = scene.sweep(fleet)
    wait_until(lambda: out.joinpath("journal.jsonl").exists())
    wait_until(lambda: "weak@test (concurrency 1) keeps failing" in cli("status", out).out)
    assert "sound@test (concurrency 1)\n" in cli("status", out).out
    assert "Worker weak@test keeps failing at combinations that others finish" in scene.finishes(sweep)
    assert len(scene.starts(worker=weak.pid)) < 15


def test_a_weak_worker_leaves_a_detached_sweep_to_the_others(cli, lab, fleet, scene, out):
    (weak,) = fleet.workers(exhaust_memory={})
    fleet.workers(delay=0.03)
    scene.sweep(fleet, "--detach").ends_with(0)
    wait_until(lambda: "Queued: 0\nWith workers: 0\n" in cli("status", out).out)
    assert 3 <= len(scene.starts(worker=weak.pid)) < 15
    scene.finishes(lab.crowdsweep("collect", out))


def test_a_stretch_of_hopeless_combinations_is_blamed_on_no_worker(fleet, scene):
    fleet.workers(2, exhaust_memory={"shape_weight": 1.2})
    output = scene.sweep(fleet).ends_with(1)
    assert "15 of 60 combinations failed 3 times" in output
    assert "keeps failing" not in output
    tried = scene.starts(shape_weight=1.2, epsilon=8, min_samples=3)
    assert (len(tried), len({start["worker"] for start in tried})) == (3, 2)


def test_the_tasks_that_share_an_index_meet_in_few_processes(fleet, scene):
    fleet.workers(4, delay=0.02)
    scene.sweep(fleet, "--shape-weight", "1:1.75:0.05").ends_with(0)
    by_process = sorted(scene.starts(), key=lambda start: start["pid"])
    built = list(itertools.groupby(by_process, lambda start: (start["pid"], start["shape_weight"])))
    assert len(by_process) == 16 * 15
    assert len(built) <= 40  # Dealt in turn, each process would build all 16.


def test_as_many_slow_tasks_as_workers_all_start_at_once(fleet, scene):
    fleet.workers(3, hold={})
    scene.sweep(fleet, "--min-samples", 3, "--epsilon", "6,7,8", "--shape-weight", 1, "--detach").ends_with(0)
    wait_until(lambda: len(scene.starts()) == 3)
    assert len({start["worker"] for start in scene.starts()}) == 3


def test_three_sweeps_take_whole_turns_in_one_process(fleet, scene, tmp_path):
    sweeps = [scene.sweep(fleet, "--seed", seed, "--out", tmp_path / str(seed)) for seed in range(3)]
    wait_until(lambda: len(fleet.queued()) == 3 * 60 and fleet.client.hlen(REGISTER) == 3)
    fleet.workers(turn=30)
    for sweep in sweeps:
        sweep.ends_with(0)
    # A process caches two sweeps, so it fetches the study for each turn.
    assert fleet.calls("get") == 3 * 2


def test_a_distant_worker_makes_two_trips_a_task_and_the_sweep_says_what_holds_it_up(lab, fleet, scene):
    lab.worker(lab.enter_context(DistantRedis(fleet.port, 0.02)).url)
    wait_until(lambda: live_workers(fleet.client))
    output = scene.finishes(scene.sweep(fleet))
    assert re.search(r"The network, not the work, is the limit: worker \S+ is \d\d ms from Redis", output)
    assert fleet.calls("get") == 1  # The study. Celery would read each record before it writes it.
    assert fleet.calls("publish") < 60


def test_cancel_sets_its_flag_first_and_reads_no_task(cli, lab, fleet, scene, out):
    scene.sweep(fleet, "--detach").ends_with(0)
    monitor = lab.enter_context(fleet.client.monitor())
    assert "Withdrew 60 " in cli("cancel", out).out
    fleet.client.echo("the end")
    commands = itertools.takewhile("ECHO the end".__ne__, (each["command"] for each in monitor.listen()))
    own = [
        command.split()[0] for command in commands if re.search(r":[0-9a-f]{16}\b", command) and "probe" not in command
    ]
    assert (own[0], set(own[1:])) == ("SET", {"LLEN", "UNLINK"})


def test_cancel_makes_room_for_its_flag(cli, fleet, scene, out):
    scene.sweep(fleet, "--detach", "--epsilon", "0.1:20:0.1").ends_with(0)
    fleet.client.config_set("maxmemory", fleet.client.info("memory")["used_memory"] - 500_000)
    assert "Withdrew 2,400 " in cli("cancel", out).out
    assert "this sweep is cancelled" in cli("status", out).out


def test_another_celery_app_in_the_database_is_not_disturbed(lab, fleet, scene):
    (own,) = fleet.workers(name="own", delay=0)
    celery = [sys.executable, "-m", "celery", "--app", "tests.support.other_app", "--broker", fleet.url]
    other = lab.start(*celery, "worker", "--pool", "solo", "--hostname", "other@test", "--without-mingle", fork=True)
    settings = {"other@test": {"broker_url": fleet.url}, "own@test": celery_settings(Broker.parse(fleet.url))}
    for name, each in settings.items():
        control = lab.enter_context(Celery(config_source=each, set_as_current=False)).control
        assert wait_until(lambda control=control: control.ping(timeout=0.5)) == [{name: {"ok": "pong"}}]
    assert "The network" not in scene.finishes(scene.sweep(fleet))
    assert "Error" not in own.output + other.output


def test_a_spawned_process_loads_its_kernels_outside_the_time_limit(fleet, scene):
    (worker,) = fleet.workers(spawn=True)
    scene.finishes(scene.sweep(fleet, "--time-limit", 0.5))
    assert any("spawn_main" in " ".join(child.cmdline()) for child in psutil.Process(worker.pid).children())


def test_each_process_of_the_worker_command_is_a_worker_that_ends_with_it(
    cli, lab, fleet, small_sweep, out, undisturbed
):
    command = lab.crowdsweep("worker", "--concurrency", 2, "--broker", fleet.url)
    wait_until(lambda: [worker.processes for worker in live_workers(fleet.client)] == [1, 1])
    cli(*small_sweep, "--broker", fleet.url)
    assert tables_of(out) == undisturbed
    children = psutil.Process(command.pid).children(recursive=True)
    command.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(is_alive(child) for child in children))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
