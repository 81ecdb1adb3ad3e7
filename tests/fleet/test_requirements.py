"""A Redis that cannot carry a fleet is refused at once, with the remedy."""

import pytest

from crowdsweep_common.queue.presence import live_workers
from tests.support.processes import Fleet, wait_until
from tests.support.studies import journal_lines, simulated, tables_of, write_study


def url_of_user(fleet, rules):
    fleet.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", *rules.split())
    return fleet.url.replace("//", "//u:pw@")


@pytest.mark.parametrize(
    ("rules", "problem"),
    [
        ("~* resetchannels +@all", "has no channels"),
        ("~* &* +@all -@scripting", "no scripting"),
        ("~* &* +@all -@write", "does not let this user write"),
        ("~crowdsweep* &* +@all", "from keys that a fleet needs"),
    ],
)
def test_a_user_lacks_a_right_and_the_remedy_works(cli, fleet, small_sweep, rules, problem):
    url = url_of_user(fleet, rules)
    assert problem in cli("worker", "--broker", url, status=2).err
    message = cli(*small_sweep, "--broker", url, status=2).err
    assert problem in message
    assert fleet.client.keys() == []
    fleet.client.execute_command(*message.split("Grant it with: ")[1].split())
    cli(*small_sweep, "--broker", url, "--detach")


def test_a_user_without_the_dangerous_commands_is_enough(cli, lab, fleet, small_sweep, out, undisturbed):
    url = url_of_user(fleet, "~* &* +@all -@dangerous")
    lab.worker(url)
    (warning,) = (line for line in cli(*small_sweep, "--broker", url).err.splitlines() if "whether it has room" in line)
    assert tables_of(out) == undisturbed
    fleet.client.execute_command(*warning.split("Grant it with: ")[1].split())
    fleet.client.delete(*fleet.client.keys("crowdsweep:study:*"))
    assert "room" not in cli(*small_sweep, "--broker", url, "--epsilon", 99, "--detach").err


@pytest.mark.parametrize("database", [0, 1])
def test_cluster_mode(cli, lab, small_sweep, database):
    fleet = Fleet(lab, "--cluster-enabled", "yes")
    url = fleet.url.replace("/0", f"/{database}")
    assert "cluster mode" in cli(*small_sweep, "--broker", url, status=2).err.lower()
    fleet.client.execute_command("CLUSTER", "ADDSLOTS", *range(2**14))
    assert "cluster mode" in cli(*small_sweep, "--broker", url, status=2).err.lower()


def test_a_database_that_is_not_there(cli, fleet, small_sweep):
    message = cli(*small_sweep, "--broker", fleet.url.replace("/0", "/99"), status=2).err
    assert "refuses the connection (DB index is out of range)" in message


def test_a_replica(cli, lab, fleet, small_sweep):
    replica = Fleet(lab, "--replicaof", "127.0.0.1", fleet.port)
    assert "read-only replica" in cli(*small_sweep, "--broker", replica.url, status=2).err


def test_a_study_for_which_there_is_no_room(cli, fleet, small_sweep, tmp_path):
    volunteers, experts = simulated()
    (tmp_path / "large").mkdir()
    large = write_study(tmp_path / "large", volunteers.loc[volunteers.index.repeat(50)], experts)
    for setting in ("proto-max-bulk-len", "maxmemory"):
        fleet.client.config_set(setting, "1mb")
        message = cli("sweep", *large, *small_sweep[3:], "--broker", fleet.url, status=2).err
        assert f"leaves no room for it. Raise that with: CONFIG SET {setting} " in message
        assert fleet.client.keys("crowdsweep:study:*") == []


def test_a_lasting_refusal_in_the_middle_of_a_sweep_is_no_outage(fleet, scene, out):
    sweep, _ = scene.halfway(fleet)
    fleet.client.execute_command("ACL", "SETUSER", "default", "-lrange")
    assert "refuses this sweep" in sweep.ends_with(2)
    assert journal_lines(out) == 30


@pytest.mark.parametrize("rules", ["~* resetchannels +@all", "~* &* +@all -@scripting"])
def test_a_worker_that_cannot_consume_is_not_live(lab, fleet, rules):
    worker = lab.worker(url_of_user(fleet, rules))
    wait_until(lambda: worker.output.count("NoPermissionError") >= 3)
    assert live_workers(fleet.client) == []
