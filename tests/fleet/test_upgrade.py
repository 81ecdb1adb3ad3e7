"""What an earlier release has left: a detached sweep, and a worker that still runs."""

import json
import shutil

from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import Publisher, Task, celery_settings
from crowdsweep_common.queue.lanes import Lanes
from crowdsweep_common.queue.messages import TASK_NAME
from tests.sweeps.test_stored_folders import STORED, assert_same_results

FINISHED = STORED / "format_1" / "finished"


def test_collect_withdraws_an_earlier_release_s_tasks_and_sends_its_own(cli, fleet, scene, out):
    out.mkdir()
    shutil.copy(FINISHED / "study.npz", out)
    manifest = json.loads((FINISHED / "sweep.json").read_text()) | {"broker": fleet.url, "sweep_id": "0123456789ab"}
    (out / "sweep.json").write_text(json.dumps(manifest))
    journal = (FINISHED / "journal.jsonl").read_text().splitlines(keepends=True)
    (out / "journal.jsonl").write_text("".join(journal[:3]))
    publisher = Publisher(celery_settings(Broker.parse(fleet.url)))
    lane = Lanes("0123456789ab", 1).lane(0)
    publisher.publish(TASK_NAME, [Task("0123456789ab_3_8", lane, (), {"sweep": {}}, "", "")], 3600)
    publisher.close()

    (worker,) = fleet.workers(delay=0)
    cli("collect", out)
    assert_same_results(out, FINISHED)
    assert len(scene.starts()) == 5
    assert "0123456789ab_3_8" not in worker.output


def test_a_worker_of_an_earlier_release_is_named(cli, fleet, scene, out):
    fleet.client.set("crowdsweep:worker:old", json.dumps({"name": "old@test", "processes": 2, "tasks": []}))
    fleet.client.sadd("crowdsweep:workers", "crowdsweep:worker:old")
    assert "Worker old@test refuses this sweep's tasks" in scene.sweep(fleet, "--detach").ends_with(0)
    assert "old@test (concurrency 2) refuses this sweep's tasks: it runs another release" in cli("status", out).out
