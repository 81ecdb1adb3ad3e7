"""A user's own algorithm on a fleet."""

from pathlib import Path

import pytest

import crowdsweep
from crowdsweep_common.queue.presence import live_workers
from tests.support.own_code import MYLAB, calls, forget_mylab
from tests.support.processes import wait_until
from tests.support.studies import tables_of

pytestmark = pytest.mark.usefixtures("_mylab")


@pytest.fixture
def own_sweep(study, out):
    return ["sweep", *study, "--out", out, "--no-report", "--min-f1", 0, "--algorithm"]


def test_tasks_wait_for_a_worker_with_the_same_code_and_give_the_same_bytes(cli, lab, fleet, own_sweep, out, tmp_path):
    sweep = [*own_sweep, "mylab:merge", "--axis", "size=40:80:20", "--axis", "rounded=False,True"]
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "mylab.py").write_text(MYLAB + "# Edited.")
    lab.worker(fleet.url)  # It has the file at hand, but was not told to import it.
    lab.worker(fleet.url, include="mylab", cwd=tmp_path / "other")
    cli(*sweep, "--broker", fleet.url, "--detach")
    wait_until(lambda: sum(bool(worker.objections) for worker in live_workers(fleet.client)) == 2)
    status = cli("status", out).out
    assert "it lacks the module mylab. Start it with --include mylab" in status
    assert "it has other code for mylab" in status
    assert "Queued: 6\n" in status
    assert fleet.queued()[0]["headers"]["kwargsrepr"].endswith(("rounded=False", "rounded=True"))

    forget_mylab()
    Path("calls").unlink()
    lab.crowdsweep("worker", "--concurrency", 1, "--include", "mylab", "--broker", fleet.url)
    assert "it lacks the module mylab" in cli("collect", out).err
    assert len(calls()) == 6 * 12
    cli(*sweep, "--out", "here", "--jobs", 1)
    assert tables_of(out) == tables_of(tmp_path / "here")


def test_its_faults_come_back_from_a_worker(cli, lab, fleet, own_sweep):
    lab.worker(fleet.url, include="mylab")
    on_fleet = ["--broker", fleet.url]
    message = cli(*own_sweep, "mylab:fragile", "--axis", "size=40,60", *on_fleet, status=1).err
    assert "1 of 2 combinations failed 3 times" in message
    assert "raised ZeroDivisionError on image " in message
    assert 'mylab.py", line 19, in fragile' in message

    for folder, detach in (("attached", []), ("detached", ["--detach"])):
        sweep = [*own_sweep, "mylab:short", "--axis", "size=1:200", "--out", folder, *on_fleet, *detach]
        assert "It must return one whole number for each mark" in cli(*sweep, status=2).err
        assert fleet.queued() == []


def test_an_estimator_of_scikit_learn_needs_no_include(fleet, study):
    from sklearn.cluster import KMeans

    fleet.workers()
    options = {"algorithm": KMeans(n_init=1), "axes": {"n_clusters": [4, 6]}, "seed": 3}
    assert crowdsweep.sweep(*study, broker=fleet.url, **options).all.equals(
        crowdsweep.sweep(*study, jobs=1, **options).all
    )


def test_a_lambda_is_refused(fleet, study, out):
    with pytest.raises(crowdsweep.InputError, match=r"A fleet cannot run \S+<lambda>"):
        crowdsweep.sweep(*study, out=out, algorithm=lambda marks: marks.index, broker=fleet.url)
    assert not out.exists()
