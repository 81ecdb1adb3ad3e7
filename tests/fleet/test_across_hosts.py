import psutil

from crowdsweep.services.fleet import find_redis_server
from tests.support.network import hosts
from tests.support.processes import wait_until
from tests.support.studies import journal_lines


def test_a_worker_and_then_the_producer_are_cut_off(lab, scene, small_sweep, out):
    server, producer, *machines = lab.enter_context(hosts(5))
    lab.start(*server.prefix, find_redis_server(), "--bind", server.address, "--requirepass", "word").says(
        "Ready to accept"
    )
    url = f"redis://:word@{server.address}"
    workers = [lab.worker(url, host=machine, hold={"shape_weight": 1.4}) for machine in machines]
    sweep = lab.crowdsweep(*small_sweep, "--broker", url, host=producer)
    wait_until(lambda: len(scene.starts(shape_weight=1.4)) == 3 and journal_lines(out) == 30)

    machines[0].cut_off()
    (child,) = psutil.Process(workers[0].pid).children()
    (stranded,) = scene.starts(pid=child.pid, shape_weight=1.4)
    del stranded["pid"]
    urgent_tasks = [*server.prefix, "redis-cli", "-h", server.address, "llen", "crowdsweep"]
    wait_until(lambda: int(lab.start(*urgent_tasks, env={"REDISCLI_AUTH": "word"}).ends_with(0)))

    producer.cut_off()
    sweep.says("is in trouble")
    scene.open_gate()
    wait_until(lambda: len(scene.starts(**stranded)) == 2)
    assert journal_lines(out) == 30
    producer.connect()
    assert "Redis answers again" in scene.finishes(sweep)
