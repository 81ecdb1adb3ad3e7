from crowdsweep.executors.fleet.task_ledger import TaskLedger
from crowdsweep_common.queue.timers import SCALE_VARIABLE, Timer


def test_the_window_bounds_what_is_in_flight():
    ledger = TaskLedger(range(5), str)
    assert ledger.take_unsent(2) == {"0": 0, "1": 1}
    assert ledger.take_unsent(2) == ledger.take_unsent(1) == {}
    ledger.settle("0")
    assert ledger.take_unsent(2) == {"2": 2}


def test_a_task_is_lost_only_if_it_stays_unseen():
    ledger = TaskLedger(range(2), str)
    assert ledger.lost(["0", "1"], now=0) == ledger.lost(["0"], now=Timer.LOST.seconds / 2) == []
    assert ledger.lost(["0", "1"], now=Timer.LOST.seconds) == ["0"]


def test_a_dead_worker_s_tasks_are_sent_again_within_12_seconds(monkeypatch):
    monkeypatch.delenv(SCALE_VARIABLE)
    assert Timer.ALIVE.seconds + Timer.LOST.seconds + 2 * Timer.AUDIT.seconds <= 12


def test_after_two_dead_workers_the_last_attempts_run_one_at_a_time():
    ledger = TaskLedger(range(2), str)
    ledger.take_unsent()
    for expected in ({"0": 0, "1": 1}, {"0": 0}):
        assert [ledger.fail(task, with_its_worker=True) for task in "01"] == [None, None]
        assert ledger.take_retries() == expected
    assert ledger.take_retries() == {}
    assert ledger.fail("0", with_its_worker=True) == 0
    assert ledger.take_retries() == {"1": 1}
