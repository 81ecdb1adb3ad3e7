import os
import subprocess
import sys

import pytest

PIECES = """
from typing import NamedTuple
from crowdsweep_common.kernels.jit import piece

class Pair(NamedTuple):
    first: int
    second: int

@piece
def combine(pair):
    return pair.first {} pair.second
"""
KERNELS = """
from crowdsweep_common.kernels.jit import kernel
from own.{} import Pair, combine

@kernel
def run(pair):
    return combine(pair)
"""
PROGRAM = "import sys; from own.kernels import *; print(run(Pair(3, 4)), 'scipy.linalg' in sys.modules)"


@pytest.mark.slow
def test_a_stored_kernel_loads_without_scipy_and_is_stale_once_a_piece_changes_or_a_type_moves(tmp_path):
    package = tmp_path / "own"
    package.mkdir()

    def run():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-Bc", PROGRAM], cwd=tmp_path, env=env, text=True).split()

    (package / "pieces.py").write_text(PIECES.format("+"))
    (package / "kernels.py").write_text(KERNELS.format("pieces"))
    assert run()[0] == "7"
    assert run() == ["7", "False"]
    (package / "pieces.py").write_text(PIECES.format("*"))
    assert run()[0] == "12"
    (package / "pieces.py").rename(package / "moved.py")
    (package / "kernels.py").write_text(KERNELS.format("moved"))
    assert run()[0] == "12"


RECORDS = """
import sys
import numpy as np
from crowdsweep_common.kernels.jit import kernel

@kernel
def walk(records, at):  # Recursive, so that it is called by its name and not inlined.
    return records[at].x if at < 2 else walk(records, at - 1) * walk(records, at - 2) + records[at].x

@kernel
def start(records, at):
    return walk(records, at)

for width in map(int, sys.argv[1:]):
    record = np.dtype([(name, np.int64) for name in "xyzw"[:width]])
    print(start(np.arange(12).view(record), 2))
"""


@pytest.mark.slow
def test_kernels_that_two_processes_stored_for_two_shapes_stay_apart_in_a_third(tmp_path):
    (tmp_path / "records.py").write_text(RECORDS)

    def run(*widths):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(
            [sys.executable, "records.py", *widths], cwd=tmp_path, env=env, text=True
        ).split()

    assert run("2") == ["4"]
    assert run("4") == ["8"]
    assert run("2", "4") == ["4", "8"]

    first, second = (tmp_path / "cache").rglob("*start*.nbc")
    first.write_bytes(second.read_bytes())  # As when both were stored at once.
    assert run("2") + run("4") == ["4", "8"]
