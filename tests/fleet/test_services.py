import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urljoin

import psutil
import pytest
import redis
import yaml

from crowdsweep_common.queue import private_fleet
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.presence import live_workers
from crowdsweep_common.queue.timers import SCALE_VARIABLE, Timer
from tests.support.processes import flower_url, free_port, listens, wait_until
from tests.support.studies import CHECKOUT, tables_of


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty one. The folder of a key that is made there goes with it."""
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    yield home
    monkeypatch.setenv("HOME", str(home))
    if key := private_fleet.stored_key():
        shutil.rmtree(key.folder)


def start_fleet(lab):
    port = free_port()
    fleet = lab.crowdsweep("fleet", "--workers", 1, "--port", port, "--flower-port", free_port())
    fleet.says(f"Broker: redis://127.0.0.1:{port}/0\nFlower: http://127.0.0.1:")
    return fleet, f"redis://127.0.0.1:{port}"


def status_of(url):
    try:
        return urllib.request.urlopen(url).status
    except urllib.error.HTTPError as error:
        return error.code


def stops_and_leaves_no_process(fleet, ending):
    children = psutil.Process(fleet.pid).children(recursive=True)
    fleet.signal_group(ending)
    fleet.ends_with(0)
    assert [child for child in children if child.is_running()] == []


def test_a_fleet_is_its_owner_s_alone_and_starts_again_what_dies(
    cli, home, lab, small_sweep, out, undisturbed, tmp_path, monkeypatch
):
    data = tmp_path / ".crowdsweep-fleet"
    data.mkdir(0o755)  # As release 1.2 left it.
    (data / "redis.log").touch()
    fleet, url = start_fleet(lab)
    broker = Broker.parse(url)
    for name, word in (("Redis", "-server"), ("Worker 1", " worker ")):
        (service,) = (child for child in psutil.Process(fleet.pid).children() if word in " ".join(child.cmdline()))
        wait_until(lambda service=service: time.time() > service.create_time() + 1 + Timer.SETTLED.seconds)
        service.kill()
        fleet.says(f"{name} stopped, and is started again")
    wait_until(broker.client().ping)
    assert broker.client().config_get("appendonly") == {"appendonly": "yes"}
    shown = [*cli(*small_sweep, "--broker", url.replace("127.0.0.1", "localhost"))[1:]]
    assert tables_of(out) == undisturbed
    assert "already in use" in cli("fleet", "--port", broker.port, status=2).err

    children = psutil.Process(fleet.pid).children(recursive=True)
    listening = [each.laddr.ip for child in children for each in child.net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"] * 2
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", broker.port).ping()
    for path in (data, home / ".crowdsweep", home / ".crowdsweep/fleet-key.json", Path(broker.socket).parent):
        assert path.stat().st_mode & 0o077 == 0

    flower = flower_url(fleet)
    root, secret, _ = flower.rsplit("/", 2)
    assert status_of(flower) == 200
    assert [status_of(f"{root}/{page}") for page in ("", "tasks", "metrics", "api/tasks")] == [404] * 4
    shown += [" ".join(child.cmdline()) for child in children]
    shown += [file.read_text() for file in (out / "sweep.json", *data.glob("*.log"))]
    assert [text for text in shown if secret in text] == []
    worker = wait_until(lambda: live_workers(broker.client()))[0].name
    wait_until(lambda: status_of(f"{flower}worker/{worker}") == 200)
    shown += [urllib.request.urlopen(flower + page).read().decode() for page in ("", "broker", f"worker/{worker}")]
    assert [text for text in (*shown, fleet.output) if broker.password in text] == []

    monkeypatch.setenv("HOME", str(tmp_path))  # Another user's, which has no key.
    assert "needs a password" in cli(*small_sweep, "--broker", url, status=2).err
    stops_and_leaves_no_process(fleet, signal.SIGINT)


def test_the_key_is_not_sent_to_a_server_that_has_taken_the_fleet_s_port(cli, home, fleet, small_sweep):
    key = private_fleet.make_key()
    with socket.socket(socket.AF_UNIX) as left_behind:
        left_behind.bind(str(key.socket_for(fleet.port)))
    fleet.client.config_set("requirepass", "another")  # Redis now logs each wrong password that it is sent.
    assert "needs a password" in cli(*small_sweep, "--broker", fleet.url, status=2).err
    # Nor by a process that knew the fleet while it ran, and still tries to reconnect.
    with pytest.raises(redis.ConnectionError):
        Broker("127.0.0.1", fleet.port).opened_with(key).client().ping()
    assert fleet.client.acl_log() == []
    cli(*small_sweep, "--broker", fleet.url.replace("//", "//:wrong@"), status=2)
    assert len(fleet.client.acl_log()) == 1


def test_a_key_whose_folder_others_can_enter_is_replaced(home):
    key = private_fleet.make_key()
    assert private_fleet.make_key() == private_fleet.key_to(1, is_starting=True) == key
    Path(key.folder).chmod(0o777)
    assert private_fleet.key_to(1, is_starting=True) is None
    assert private_fleet.make_key().password != key.password
    Path(key.folder).rmdir()


def test_an_open_folder_with_other_uses_is_refused_and_left_as_it_is(cli, home, tmp_path):
    tmp_path.chmod(0o755)
    ports = ["--port", free_port(), "--flower-port", free_port()]
    assert "Other users could read" in cli("fleet", *ports, "--data", tmp_path, status=2).err
    assert tmp_path.stat().st_mode & 0o777 == 0o755


def test_a_fleet_gives_up_on_what_dies_as_it_starts(home, lab, tmp_path):
    (tmp_path / "redis-server").symlink_to(shutil.which("false"))
    ports = ["--port", free_port(), "--flower-port", free_port()]
    fleet = lab.crowdsweep("fleet", *ports, env={"PATH": str(tmp_path), SCALE_VARIABLE: "1"})
    assert "Redis stopped as it started; see .crowdsweep-fleet/redis.log" in fleet.ends_with(1)


def test_without_redis_it_names_the_command_that_installs_it(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert re.search("apt-get install redis-server|brew install redis", cli("fleet", status=2).err)


def test_flower_shows_each_task_s_setting_scores_and_worker_newest_first(cli, home, lab, page, small_sweep, tmp_path):
    fleet, url = start_fleet(lab)
    flower = flower_url(fleet)
    client = Broker.parse(url).client()
    wait_until(lambda: client.pubsub_numpat() >= 2)  # The workers' commands, and Flower's events.
    axes = ["--min-samples", "3,4", "--epsilon", "8,10.5", "--min-volunteers", "1,2", "--min-share", "0,0.15"]
    cli(*small_sweep, *axes, "--shape-weight", 1, "--objective", "pooled_F1", "--broker", url)

    def shows_all():
        page.goto(f"{flower}tasks?state=SUCCESS")
        page.wait_for_selector("#tasks-table tbody tr:has-text('SUCCESS')")
        return "of 16" in page.inner_text("body")

    wait_until(shows_all)
    row = page.text_content("#tasks-table tbody tr")
    page.screenshot(path=tmp_path / "flower.png")
    assert re.search(
        r"ago.*run\s*sample=\d, epsilo=[\d.]+, volunt=\d, share=[\d.]+.*"
        r"'pooled_F1': 0\.\d+, 'delta': \d.*worker-\w+@",
        row,
        re.S,
    )
    listed = page.evaluate("$('#tasks-table').DataTable().rows().data().toArray().map(task => task.received)")
    assert len(set(listed)) == 15
    assert listed == sorted(listed, reverse=True)
    assert " of " not in row
    settings = page.locator("#tasks-table tbody td:has-text('share=')")
    assert settings.evaluate_all("cells => cells.every(cell => cell.scrollWidth <= cell.clientWidth)")
    page.goto(urljoin(flower, page.get_attribute("#tasks-table tbody a[href*='/task/']", "href")))
    assert re.search(r"run.*'recall': [\d.]+, 'pair_F': [\d.]+\}", page.inner_text("body"), re.S)
    assert "aggregate" not in page.inner_text("body")
    stops_and_leaves_no_process(fleet, signal.SIGTERM)


def compose_services(variables):
    """The services as Compose itself reads them."""
    candidates = (["docker", "compose"], ["docker-compose"])
    usable = (
        c
        for c in candidates
        if shutil.which(c[0]) and not subprocess.run([*c, "version"], capture_output=True).returncode
    )
    compose = next(usable, None) or pytest.skip("Compose is not installed")
    command = [*compose, "--file", CHECKOUT / "docker-compose.yml", "--profile", "producer", "config"]
    config = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True)
    return yaml.safe_load(config.stdout)["services"]


def test_the_compose_services_as_local_processes(lab, small_sweep, out, undisturbed, tmp_path):
    """Only the addresses, the ports and the folder /data are changed."""
    services = compose_services({"REDIS_PASSWORD": "secret", "FLOWER_LOGIN": "me:word"})
    assert [name for name, service in services.items() if "build" in service] == ["worker"]
    assert not any("secret" in word for service in services.values() for word in service["command"])
    port, flower_port = free_port(), free_port()

    def start(name, *more):
        service = services[name]
        env = {key: value.replace("@redis:6379", f"@127.0.0.1:{port}") for key, value in service["environment"].items()}
        command = [word.replace("/data", str(tmp_path)).replace("$$", "$") for word in service.get("command") or []]
        run = lab.start if name == "redis" else lab.crowdsweep
        return run(*(more if name == "producer" else [*command, *more]), env=env)

    start("redis", "--port", port, "--bind", "127.0.0.1")
    check = [*services["redis"]["healthcheck"]["test"][1:]]
    check[-1] = check[-1].replace("redis-cli", f"redis-cli -p {port}")

    def healthy(environment):
        return not subprocess.run(check, shell=True, env=os.environ | environment, capture_output=True).returncode

    wait_until(lambda: healthy(services["redis"]["environment"]))
    assert not healthy({})
    settings = redis.Redis(port=port, password="secret").config_get("*")
    assert (settings["appendonly"], settings["maxmemory-policy"]) == ("yes", "noeviction")

    start("worker")
    start("flower", "--port", flower_port, "--address", "127.0.0.1")
    start("producer", *small_sweep).ends_with(0)
    assert tables_of(out) == undisturbed

    wait_until(lambda: listens(flower_port))
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"http://127.0.0.1:{flower_port}/tasks")
    login = {"Authorization": "Basic bWU6d29yZA=="}
    assert (
        urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{flower_port}/tasks", headers=login)).status
        == 200
    )
