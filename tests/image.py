"""`make image`: builds the image, and runs a sweep through a worker inside it. It is not part of CI.

The container shares this machine's network, to reach a Redis on loopback. Any arguments go to the build.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import crowdsweep
from tests.support.processes import Fleet, Lab, wait_until
from tests.support.studies import CHECKOUT, SMALL_GRID, flags, simulated, tables_of, write_study

TAG = "crowdsweep:local"
BUILD = ["--file", CHECKOUT / "worker" / "Dockerfile", "--tag", TAG, *sys.argv[1:], CHECKOUT]


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def with_docker(lab):
    """Each builder returns the start of a command that runs crowdsweep in the image."""
    subprocess.run(["docker", "build", *BUILD], check=True)
    name = f"crowdsweep-{lab.folder.name}"
    lab.callback(output_of, "docker", "rm", "--force", name)
    return ["docker", "run", "--init", "--name", name, "--network", "host", TAG]


def with_buildah(lab):
    subprocess.run(["buildah", "bud", "--isolation", "chroot", *BUILD], check=True)
    container = output_of("buildah", "from", "--pull-never", TAG)
    lab.callback(output_of, "buildah", "rm", container)
    return ["buildah", "run", "--isolation", "chroot", container, "--", "crowdsweep"]


def find_builder():
    if shutil.which("docker") and not subprocess.run(["docker", "info"], capture_output=True).returncode:
        return with_docker
    return with_buildah if shutil.which("buildah") else sys.exit("This needs a running Docker, or buildah.")


def main():
    build = find_builder()
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        in_image, fleet = build(lab), Fleet(lab)
        study = write_study(lab.folder, *simulated())
        worker = lab.start(*in_image, "worker", "--concurrency", 1, "--broker", fleet.url)
        sweep = lab.crowdsweep("sweep", *study, "--out", "fleet", "--broker", fleet.url, *flags(SMALL_GRID))
        wait_until(lambda: sweep.poll() is not None or worker.poll() is not None, seconds=300)
        assert worker.poll() is None, worker.output
        sweep.ends_with(0)
        crowdsweep.sweep(*study, out=lab.folder / "here", **SMALL_GRID)
        assert tables_of(lab.folder / "fleet") == tables_of(lab.folder / "here")
    print(f"A worker in {TAG} gave the same tables as a sweep in this process.")


if __name__ == "__main__":
    main()
