"""Earlier releases, taken from the history, as the other side of a comparison."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

from tests.support.studies import CHECKOUT

LAST_RELEASE = "0f286a4"
# The one before it, in which `extract` and an HDBSCAN sweep were quicker.
EARLIER_RELEASE = "b5db0dc"
_SOURCES = ("common", "worker", "producer")


def released_environment(folder: Path, commit: str = LAST_RELEASE) -> dict[str, str]:
    """The variables under which Python imports a release, which is unpacked in `folder`."""
    archive = subprocess.check_output(["git", "archive", commit, *_SOURCES], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / commit, filter="data")
    return {"PYTHONPATH": os.pathsep.join(str(folder / commit / source) for source in _SOURCES)}
