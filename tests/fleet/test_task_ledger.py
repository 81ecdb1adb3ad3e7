from crowdsweep.executors.fleet.task_ledger import TaskLedger
from crowdsweep_common.queue.timers import SCALE_VARIABLE, Timer


def ledger_in_flight(count, **processes):
    ledger = TaskLedger(range(count), str, lambda position: "lane")
    ledger.review(processes)
    ledger.take_unsent()
    return ledger


def test_every_lane_gets_its_share_of_the_window():
    ledger = TaskLedger(range(1000), str, lambda position: "ab"[position >= 500])
    assert sorted(ledger.take_unsent(200).values()) == [*range(100), *range(500, 600)]
    assert ledger.take_unsent(200) == ledger.take_unsent(1) == {}
    ledger.settle("500")
    assert ledger.take_unsent(200) == {"600": 600}


def test_a_task_is_lost_only_if_it_stays_unseen():
    ledger = ledger_in_flight(2)
    assert ledger.lost(["0", "1"], now=0) == ledger.lost(["0"], now=Timer.LOST.seconds / 2) == []
    assert ledger.lost(["0", "1"], now=Timer.LOST.seconds) == ["0"]


def test_a_dead_worker_s_tasks_are_sent_again_within_12_seconds(monkeypatch):
    monkeypatch.delenv(SCALE_VARIABLE)
    assert Timer.ALIVE.seconds + Timer.LOST.seconds + 2 * Timer.AUDIT.seconds <= 12


def test_after_two_dead_workers_the_last_attempts_run_one_at_a_time():
    ledger = ledger_in_flight(2, third=1)
    for worker, again in (("first", {"0": 0, "1": 1}), ("second", {})):
        assert [ledger.fail(task, worker, died=True) for task in "01"] == [None, None]
        assert ledger.take_urgent() == again
    assert [ledger.take_failed(), ledger.take_failed()] == [{"third": {"0": 0}}, {}]
    assert ledger.fail("0", "third", died=True) == 0
    assert ledger.take_failed() == {"third": {"1": 1}}


def test_a_failure_goes_to_the_worker_that_fails_least():
    ledger = ledger_in_flight(2, weak=1, also_weak=1, sound=1)
    ledger.fail("0", "weak")
    ledger.fail("1", "also_weak")
    assert ledger.take_failed() == {"sound": {"0": 0, "1": 1}}


def test_what_one_worker_failed_alone_is_taken_up_when_another_joins():
    ledger = ledger_in_flight(1, weak=1)
    for given_up in (None, None, 0):
        assert ledger.fail("0", "weak") == given_up
        ledger.take_failed()
    assert not ledger
    ledger.review({"weak": 1, "sound": 1})
    assert ledger.take_failed() == {"sound": {"0": 0}}


def test_a_worker_of_another_version_gets_no_retries():
    ledger = ledger_in_flight(1, weak=1, outdated=1)
    ledger.unfit.add("outdated")
    ledger.review({"weak": 1, "outdated": 1})
    ledger.fail("0", "weak")
    assert ledger.take_failed() == {"weak": {"0": 0}}
