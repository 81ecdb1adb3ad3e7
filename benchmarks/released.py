"""The release before this one, taken from the history, as the other side of a comparison."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

from tests.support.studies import CHECKOUT

RELEASE = "b5db0dc"
_SOURCES = ("common", "worker", "producer")


def released_environment(folder: Path) -> dict[str, str]:
    """The variables under which `python -m crowdsweep` runs the release, which is unpacked in `folder`."""
    archive = subprocess.check_output(["git", "archive", RELEASE, *_SOURCES], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / RELEASE, filter="data")
    return {"PYTHONPATH": os.pathsep.join(str(folder / RELEASE / source) for source in _SOURCES)}
