from crowdsweep_common.queue.lanes import Lanes, lengths_of
from crowdsweep_worker.router import Router
from tests.support.processes import Fleet

LANES = Lanes("sweep", 4)


def router_in_lane_0():
    router = Router()
    router.offered = [LANES]
    router.lanes_to_ask()
    router.took("sweep_0", LANES.lane(0))
    return router


def order_after(router, *lengths):
    router.saw(dict(zip(LANES.numbered, lengths, strict=True)))
    asked_for = router.lanes_to_ask()
    return [LANES.numbered.index(lane) for lane in asked_for if lane in LANES.numbered]


def test_a_worker_keeps_its_lane_and_then_prefers_the_longest():
    assert order_after(router_in_lane_0(), 1, 30, 70, 50) == [0, 2, 3, 1]


def test_a_short_lane_is_left_to_its_workers_only_while_they_empty_it():
    router = router_in_lane_0()
    order_after(router, 9, 9, 70, 5)
    assert order_after(router, 8, 8, 60, 5) == [0, 2, 3]
    assert order_after(router, 7, 8, 50, 5) == [0, 2, 1, 3]


def test_a_worker_fetches_ahead_only_once_a_sweep_s_tasks_have_proved_quick(monkeypatch):
    held = ["sweep_0"]
    router = Router(lambda: held)
    router.offered = [LANES]
    assert router.lanes_to_ask() == []
    router.finished("sweep_0", failed=False)
    assert LANES.urgent in router.lanes_to_ask()
    monkeypatch.setattr("crowdsweep_worker.router.SLOW_SECONDS", -1)
    router.finished("sweep_0", failed=False)
    assert router.lanes_to_ask() == []
    held.clear()
    assert LANES.urgent in router.lanes_to_ask()


def test_the_lanes_lengths_are_read_from_redis(lab):
    client = Fleet(lab).client
    client.lpush(LANES.lane(2), "a", "b")
    assert list(lengths_of(client, [LANES]).items()) == list(zip(LANES.numbered, (0, 0, 2, 0), strict=True))
