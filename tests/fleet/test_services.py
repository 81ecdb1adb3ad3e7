import os
import re
import shutil
import signal
import subprocess
import time
import urllib.error
import urllib.request

import psutil
import pytest
import redis
import yaml

from crowdsweep_common.queue.timers import SCALE_VARIABLE, Timer
from tests.support.processes import free_port, listens, wait_until
from tests.support.studies import CHECKOUT, tables_of


def start_fleet(lab):
    port, flower_port = free_port(), free_port()
    fleet = lab.crowdsweep("fleet", "--workers", 1, "--port", port, "--flower-port", flower_port)
    fleet.says(f"Broker: redis://127.0.0.1:{port}/0\nFlower: http://127.0.0.1:{flower_port}\n")
    return fleet, port, flower_port


def stops_and_leaves_no_process(fleet, ending):
    children = psutil.Process(fleet.pid).children(recursive=True)
    fleet.signal_group(ending)
    fleet.ends_with(0)
    assert [child for child in children if child.is_running()] == []


def test_a_fleet_serves_on_loopback_and_starts_again_what_dies(cli, lab, small_sweep, out, undisturbed):
    fleet, port, _ = start_fleet(lab)
    for name, word in (("Redis", "-server"), ("Worker 1", " worker ")):
        (service,) = (child for child in psutil.Process(fleet.pid).children() if word in " ".join(child.cmdline()))
        wait_until(lambda service=service: time.time() > service.create_time() + 1 + Timer.SETTLED.seconds)
        service.kill()
        fleet.says(f"{name} stopped, and is started again")
    wait_until(redis.Redis(port=port).ping)
    assert redis.Redis(port=port).config_get("appendonly") == {"appendonly": "yes"}
    cli(*small_sweep, "--broker", f"redis://127.0.0.1:{port}")
    assert tables_of(out) == undisturbed
    assert "already in use" in cli("fleet", "--port", port, status=2).err
    children = psutil.Process(fleet.pid).children(recursive=True)
    listening = [each.laddr.ip for child in children for each in child.net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"] * 2
    stops_and_leaves_no_process(fleet, signal.SIGINT)


def test_a_fleet_gives_up_on_what_dies_as_it_starts(lab, tmp_path):
    (tmp_path / "redis-server").symlink_to(shutil.which("false"))
    ports = ["--port", free_port(), "--flower-port", free_port()]
    fleet = lab.crowdsweep("fleet", *ports, env={"PATH": str(tmp_path), SCALE_VARIABLE: "1"})
    assert "Redis stopped as it started; see .crowdsweep-fleet/redis.log" in fleet.ends_with(1)


def test_without_redis_it_names_the_command_that_installs_it(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert re.search("apt-get install redis-server|brew install redis", cli("fleet", status=2).err)


def test_flower_shows_what_tells_tasks_apart_their_objective_and_their_worker(cli, lab, page, small_sweep, tmp_path):
    fleet, port, flower_port = start_fleet(lab)
    client = redis.Redis(port=port)
    wait_until(lambda: client.pubsub_numpat() >= 2)  # The workers' commands, and Flower's events.
    axes = ["--min-samples", "3,4", "--epsilon", "8,10.5", "--min-volunteers", "1,2", "--min-share", "0,0.15"]
    cli(*small_sweep, *axes, "--shape-weight", 1, "--objective", "pooled_F1", "--broker", f"redis://127.0.0.1:{port}")

    def shows_all():
        page.goto(f"http://127.0.0.1:{flower_port}/tasks?state=SUCCESS")
        page.wait_for_selector("#tasks-table tbody tr:has-text('SUCCESS')")
        return "of 16" in page.inner_text("body")

    wait_until(shows_all)
    row = page.text_content("#tasks-table tbody tr")
    page.screenshot(path=tmp_path / "flower.png")
    assert re.search(
        r"run: \d+ of 16.*sample=\d, epsilo=[\d.]+, volunt=\d, share=[\d.]+.*"
        r"'pooled_F1': 0\.\d+, 'delta': \d.*worker-\w+@",
        row,
        re.S,
    )
    settings = page.locator("#tasks-table tbody td:has-text('share=')")
    assert settings.evaluate_all("cells => cells.every(cell => cell.scrollWidth <= cell.clientWidth)")
    page.goto(f"http://127.0.0.1:{flower_port}" + page.get_attribute("#tasks-table tbody a[href*='/task/']", "href"))
    assert re.search(r"run: \d+ of 16.*'recall': [\d.]+, 'pair_F': [\d.]+\}", page.inner_text("body"), re.S)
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
    port, flower_port = free_port(), free_port()

    def start(name, *more):
        service = services[name]
        env = {key: value.replace("@redis:6379", f"@127.0.0.1:{port}") for key, value in service["environment"].items()}
        command = [word.replace("/data", str(tmp_path)) for word in service.get("command") or []]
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
