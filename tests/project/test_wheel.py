import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

from tests.support.processes import wait_until
from tests.support.studies import CHECKOUT, tables_of


def as_plain_user():
    """Root writes anywhere, until it gives up that right."""
    return ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 and shutil.which("setpriv") else []


def test_the_wheel_works_outside_the_checkout_from_a_read_only_place(lab, fleet, small_sweep, out, undisturbed):
    """Only the dependencies are borrowed from this environment, by a path that leaves its .pth files unread."""
    home, environment = lab.folder / "home", lab.folder / "environment"
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-n", "-o", lab.folder, CHECKOUT], check=True)
    (wheel,) = lab.folder.glob("*.whl")
    packages = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert packages == {"crowdsweep", "crowdsweep_common", "crowdsweep_worker"}

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", wheel], check=True)
    (site_packages,) = environment.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run(["chmod", "-R", "a-w", environment], check=True)
    lab.callback(subprocess.run, ["chmod", "-R", "u+w", environment])
    home.mkdir()

    def installed(*arguments):
        env = {"PYTHONPATH": "", "HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
        return lab.start(*as_plain_user(), environment / "bin" / "crowdsweep", *arguments, env=env)

    assert "Compiling" in installed(*small_sweep[:3], "--out", "first").ends_with(0)
    assert list(home.rglob("*.kernel"))
    report = lab.folder / "first" / "report.html"
    report.unlink()
    assert "Compiling" not in installed("report", "first").ends_with(0)
    assert "volunteers.csv" in report.read_text()

    worker = installed("worker", "--concurrency", 1, "--broker", fleet.url)
    sweep = installed(*small_sweep, "--broker", fleet.url)
    wait_until(lambda: sweep.poll() is not None or worker.poll() is not None)
    sweep.ends_with(0)
    assert tables_of(out) == undisturbed
