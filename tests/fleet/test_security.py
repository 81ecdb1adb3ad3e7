import base64
import contextlib
import io
import json
import pickle
import subprocess
import sys
import urllib.error
import urllib.request
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep_common.study.codec import DamagedStudyError, decode_study, encode_study
from tests.support.processes import Fleet, flower_url, free_port, listens, wait_until
from tests.support.studies import simulated, tables_of

PASSWORD, IN_URL = "s3cr3t/@:x", "s3cr3t%2F%40%3Ax"


class Tripwire:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def make_certificate(folder):
    certificate, key = folder / "redis.crt", folder / "redis.key"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


def test_a_password_works_over_tls_and_shows_nowhere(cli, lab, small_sweep, out, undisturbed, tmp_path, monkeypatch):
    certificate, key = make_certificate(tmp_path)
    options = ["--requirepass", PASSWORD, "--port", 0, "--tls-port", "{port}", "--tls-auth-clients", "no"]
    options += ["--tls-cert-file", certificate, "--tls-key-file", key]
    fleet = Fleet(lab, *options, url=f"rediss://:{IN_URL}@127.0.0.1:{{port}}/2?ssl_ca_certs={certificate}")
    texts = [cli(*small_sweep, "--broker", fleet.url.replace("s3cr3t", "s3cr3t-no"), status=2).err]
    assert "wrong password" in texts[0]
    for unverifiable in (fleet.url.split("?")[0], fleet.url.replace("127.0.0.1", "localhost")):
        texts.append(cli(*small_sweep, "--broker", unverifiable, status=2).err)
        assert "certificate verify failed" in texts[-1]

    port = free_port()
    flower = lab.crowdsweep("flower", "--port", port, "--broker", fleet.url)
    texts += cli(*small_sweep, "--broker", fleet.url, "--detach")[1:]
    assert "needs a password" in cli("collect", out, status=2).err
    monkeypatch.setenv("CROWDSWEEP_BROKER", fleet.url)
    fleet.workers()
    texts += cli("collect", out)[1:] + cli("status", out)[1:]
    assert tables_of(out) == undisturbed

    def page_showing(path, proof):
        with contextlib.suppress(urllib.error.HTTPError):
            text = urllib.request.urlopen(flower_url(flower) + path).read().decode()
            return proof in text and text

    wait_until(lambda: listens(port))
    name = texts[-2].split()[-3]
    # Each page has to show what it is for, which on two of them is the very address that has the password.
    address = f"@127.0.0.1:{fleet.port}/2"
    proofs = {"": "workers-table", "tasks": "tasks-table", "broker": address, f"worker/{name}": address}
    for path, proof in (proofs | {"workers?json=1": name, "metrics": "flower_worker_online"}).items():
        texts.append(wait_until(partial(page_showing, path, proof)))
    # A worker that is answering Flower waits for Redis in silence, so the outage is shown to a new one.
    flower.kill_all()
    (worker,) = fleet.workers()
    fleet.redis.kill_all()
    worker.says("Cannot connect")
    texts += [path.read_text() for path in (out / "sweep.json", *tmp_path.glob("*.log"))]
    assert [text for text in texts if "s3cr3t" in text] == []


@pytest.mark.parametrize(
    "url", ["redis://:s3cr3t/x@localhost", "redis://s3cr3t@localhost", "redis://localhost?password=s3cr3t", "s3cr3t"]
)
def test_a_malformed_url_is_not_repeated(cli, url):
    assert "s3cr3t" not in cli("worker", "--broker", url, status=2).err


def test_a_wrong_study_and_a_pickled_message_in_redis_are_never_used(fleet, scene, tmp_path):
    scene.sweep(fleet, "--detach").ends_with(0)
    (key,) = fleet.client.keys("crowdsweep:study:*")
    fleet.client.set(key, encode_study(read_study(*simulated(seed=9), ReadOptions())))
    lane = fleet.lanes()[0]
    message = json.loads(fleet.client.rpop(lane))
    message["body"] = base64.b64encode(pickle.dumps(Tripwire(tmp_path / "unpickled"))).decode()
    message |= {"content-type": "application/x-python-serialize", "content-encoding": "binary"}
    fleet.client.rpush(lane, json.dumps(message))
    sweep = scene.sweep(fleet)
    (worker,) = fleet.workers()
    assert "its hash is wrong" in scene.finishes(sweep)
    assert "Refusing to deserialize" in worker.output
    assert not (tmp_path / "unpickled").exists()


def test_a_study_is_never_unpickled(tmp_path):
    archive = io.BytesIO()
    np.savez(archive, text=np.array([Tripwire(tmp_path / "unpickled")]))
    with pytest.raises(DamagedStudyError):
        decode_study(archive.getvalue(), "any hash")
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("address", ["0.0.0.0", "", "::"])
def test_flower_refuses_other_addresses_without_a_login(cli, address):
    assert "without a login" in cli("flower", "--address", address, status=2).err


def test_nothing_in_the_working_directory_is_read(cli, lab, fleet, small_sweep, out, undisturbed, tmp_path):
    (tmp_path / "here").mkdir()
    for name in ("numbers", "numpy", "random", "celeryconfig", "flowerconfig"):
        (tmp_path / "here" / f"{name}.py").write_text(f"open('read {name}', 'w').close()\nbasic_auth = []\n")

    def start(*arguments):
        """As the installed command starts: `python -m` would itself look there."""
        return lab.start(sys.executable, "-P", "-m", "crowdsweep", *arguments, cwd=tmp_path / "here")

    port = free_port()
    start("flower", "--port", port, "--login", "me:word", "--broker", fleet.url)
    start("worker", "--concurrency", 1, "--broker", fleet.url)
    start(*small_sweep, "--engine", "sklearn", "--jobs", 2, "--epsilon", 6, "--shape-weight", 1).ends_with(0)
    cli(*small_sweep, "--broker", fleet.url)
    assert tables_of(out) == undisturbed
    wait_until(lambda: listens(port))
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"http://127.0.0.1:{port}/tasks")
    assert list(tmp_path.glob("here/read *")) == []
