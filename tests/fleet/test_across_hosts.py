import redis

from crowdsweep.executors.fleet.services import find_redis_server
from tests.support.network import hosts
from tests.support.processes import wait_until
from tests.support.studies import journal_lines


def test_a_worker_and_then_the_producer_are_cut_off(lab, scene, small_sweep, out):
    server, producer, *machines = lab.enter_context(hosts(5))
    options = ["--bind", server.address, "--requirepass", "word", "--unixsocket", "redis.sock"]
    lab.start(find_redis_server(), *options, host=server)
    client = redis.Redis(unix_socket_path=str(lab.folder / "redis.sock"), password="word")
    wait_until(client.ping)
    url = f"redis://:word@{server.address}"
    workers = [lab.worker(url, host=machine, hold_after=30) for machine in machines]
    sweep = lab.crowdsweep(*small_sweep, "--broker", url, host=producer)
    wait_until(lambda: len(scene.starts()) == 33 and journal_lines(out) == 30)

    machines[0].cut_off()
    stranded = scene.combination(scene.starts(worker=workers[0].pid)[-1])
    # Its running task, and the one that it had fetched.
    wait_until(lambda: [*map(client.llen, client.keys("crowdsweep:*.urgent"))] == [2])

    producer.cut_off()
    sweep.says("is in trouble")
    scene.open_gate()
    wait_until(lambda: len(scene.starts(**stranded)) == 2)
    assert journal_lines(out) == 30
    producer.connect()
    assert "Redis answers again" in scene.finishes(sweep)
