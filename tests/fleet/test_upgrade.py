"""A sweep that an earlier release detached is finished by today's collector and workers."""

import json
import shutil
from dataclasses import replace

import pytest

import crowdsweep
from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import RESULT_PREFIX, Publisher, Task, celery_settings
from crowdsweep_common.queue.messages import TASK_NAME
from tests.support.processes import wait_until
from tests.sweeps.test_stored_folders import GRID, INPUTS, STORED, assert_same_results

FINISHED = STORED / "format_1" / "finished"


def computed(scene):
    """A late refusal of an old task may have its new one sent twice."""
    return {str(scene.combination(start)) for start in scene.starts()}


@pytest.fixture
def _detached(fleet, out):
    """As that release left it: three results stored, and five tasks queued among another sweep's."""
    out.mkdir()
    shutil.copy(FINISHED / "study.npz", out)
    manifest = json.loads((FINISHED / "sweep.json").read_text()) | {"broker": fleet.url, "sweep_id": "0123456789ab"}
    (out / "sweep.json").write_text(json.dumps(manifest))
    sweep = {"versions": {"message_format": 1, "scoring_version": 1}, "plan": {"algorithm": "dbscan"}}
    tasks = []
    for number, entry in enumerate(map(json.loads, (FINISHED / "journal.jsonl").read_text().splitlines())):
        task_id = "_".join(map(str, [manifest["sweep_id"], *entry["combination"].values()]))
        if number < 3:
            record = {"status": "SUCCESS", "result": {"F1": 0.9, "delta": 3.0, "aggregate": entry["aggregate"]}}
            fleet.client.set(RESULT_PREFIX + task_id, json.dumps(record))
        else:
            arguments = entry["combination"] | {"sweep": sweep}
            tasks += [Task(each, "crowdsweep:1", arguments, "") for each in (task_id, f"other_{number}")]
    publisher = Publisher(celery_settings(Broker.parse(fleet.url)))
    publisher.publish(TASK_NAME, tasks, 3600)
    publisher.close()


@pytest.mark.usefixtures("_detached")
@pytest.mark.parametrize("command", ["collect", "sweep"])
def test_its_stored_results_are_used_and_no_worker_is_blamed(cli, fleet, scene, out, command):
    assert "Done: 3 (3 wait for `crowdsweep collect`)\nQueued: 5\n" in cli("status", out).out
    fleet.workers(delay=0)
    if command == "collect":
        wait_until(lambda: not fleet.queued())  # Today's worker has refused them all.
    sweep = ["sweep", *INPUTS, "--out", out, "--no-report", *GRID, "--broker", fleet.url]
    assert "version" not in cli(*(sweep if command == "sweep" else ["collect", out])).err
    assert_same_results(out, FINISHED)
    assert len(computed(scene)) == 5


@pytest.mark.usefixtures("_detached")
def test_results_that_a_correction_outdates_are_computed_again(cli, fleet, scene, out, monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "dbscan", replace(ALGORITHMS["dbscan"], version=2))
    fleet.workers(scoring_version=2)
    cli("collect", out)
    assert len(computed(scene)) == 8


@pytest.mark.usefixtures("_detached")
def test_cancel_leaves_the_other_sweep_s_tasks_in_their_order(cli, fleet, out):
    assert "Withdrew 5 " in cli("cancel", out).out
    assert [task["headers"]["id"] for task in fleet.queued()] == [f"other_{number}" for number in (7, 6, 5, 4, 3)]


def test_a_worker_of_the_first_release_is_named(cli, fleet, scene, out):
    fleet.client.set("crowdsweep:worker:old", json.dumps({"name": "old@test", "processes": 2, "tasks": []}))
    fleet.client.sadd("crowdsweep:workers", "crowdsweep:worker:old")
    assert "Worker old@test refuses this sweep's tasks" in scene.sweep(fleet, "--detach").ends_with(0)
    assert "old@test (concurrency 2) has another version" in cli("status", out).out


@pytest.mark.parametrize(("algorithm", "computed_again"), [("dbscan", 1), ("hdbscan", 2)])
def test_an_answer_under_an_id_of_1_1_is_used_only_where_it_cannot_be_another_grid_s(
    fleet, scene, study, out, tmp_path, algorithm, computed_again
):
    grid = {"min_cluster_size": 5, "min_samples": 3} if algorithm == "hdbscan" else {"min_samples": 3, "epsilon": 8}
    options = grid | {"algorithm": algorithm, "shape_weight": 1, "min_volunteers": "7,8", "report": False}
    here = crowdsweep.sweep(*study, out=tmp_path / "here", jobs=1, **options).all
    entry = json.loads((tmp_path / "here" / "journal.jsonl").read_text().splitlines()[0])
    shutil.copytree(tmp_path / "here", out, ignore=shutil.ignore_patterns("journal.jsonl", "*.csv"))
    manifest = json.loads((out / "sweep.json").read_text()) | {"broker": fleet.url, "sweep_id": "0123456789ab"}
    (out / "sweep.json").write_text(json.dumps(manifest))
    task_id = "_".join(map(str, [manifest["sweep_id"], *entry["combination"].values()]))
    answer = {"aggregate": entry["aggregate"], "version": entry["version"]}
    fleet.client.set(RESULT_PREFIX + task_id, json.dumps({"status": "SUCCESS", "result": answer}))
    fleet.workers(delay=0)
    assert crowdsweep.collect(out).all.equals(here)
    assert len(scene.starts()) == computed_again
