"""A user's own module, as a file in the working directory."""

import importlib
import sys
from pathlib import Path

from crowdsweep_common.clustering import own_code

MYLAB = '''
import os
from pathlib import Path

import numpy as np


def merge(marks, size, *, lonely="keep", rounded=False):
    """The marks of one cell of a square grid are one object."""
    with Path(__file__).with_name("calls").open("a") as calls:
        calls.write(f"{os.getpid()}\\n")
    cells = marks[["x", "y"]].to_numpy() / size
    cells = np.round(cells) if rounded else np.floor(cells)
    _, labels, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    return np.where((counts[labels] < 4) & (lonely == "drop"), -1, labels)


def fragile(marks, size):
    return merge(marks, size) + 0 * (1 // (size - 40))


def short(marks, size):
    return merge(marks, size)[1:]
'''


def write_mylab(source=MYLAB):
    Path("mylab.py").write_text(source)


def forget_mylab():
    """As if this were a new process."""
    sys.modules.pop("mylab", None)
    own_code._included.pop("mylab", None)
    importlib.invalidate_caches()


def calls():
    """The id of the process that made each call of `merge`."""
    return Path("calls").read_text().split() if Path("calls").exists() else []
