import itertools
import os
import subprocess
import sys

import numba
import pytest
from numba.core.bytecode import FunctionIdentity

from crowdsweep_common.compiler import kernel

PIECES = """
from typing import NamedTuple
from crowdsweep_common.compiler import piece

class Pair(NamedTuple):
    first: int
    second: int

@piece
def combine(pair):
    return pair.first {} pair.second
"""
KERNELS = """
from crowdsweep_common.compiler import kernel
from own.{} import Pair, combine

@kernel
def run(pair):
    return combine(pair)
"""
PROGRAM = """
import sys
sys.dont_write_bytecode = True
from own.kernels import *
print(run(Pair(3, 4)), "scipy.linalg" in sys.modules, len(run.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "pieces.py").write_text(PIECES.format("+"))
    (tmp_path / "own" / "kernels.py").write_text(KERNELS.format("pieces"))
    return tmp_path / "own"


def run_in(package, before=""):
    """The kernel's result, whether SciPy was loaded, and how many kernels came from disk."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    return subprocess.check_output(
        [sys.executable, "-c", before + PROGRAM], cwd=package.parent, env=env, text=True
    ).split()


@pytest.mark.slow
def test_a_stored_kernel_loads_without_scipy_and_is_stale_once_a_piece_changes_or_a_type_moves(package):
    assert run_in(package)[0] == "7"
    assert run_in(package) == ["7", "False", "1"]
    (package / "pieces.py").write_text(PIECES.format("*"))
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    assert run_in(package, full_disk)[0] == run_in(package)[0] == "12"
    (package / "pieces.py").rename(package / "moved.py")
    (package / "kernels.py").write_text(KERNELS.format("moved"))
    assert run_in(package)[0] == "12"


@pytest.mark.slow
def test_a_stored_kernel_is_stale_once_an_imported_constant_changes(package):
    (package / "pieces.py").write_text("from own.constants import FACTOR" + PIECES.format("+ FACTOR *"))
    for factor, result in ((10, "43"), (20, "83")):
        (package / "constants.py").write_text(f"FACTOR = {factor}")
        assert run_in(package)[0] == result


@pytest.mark.slow
def test_an_edit_that_no_kernel_imports_compiles_nothing(package):
    assert run_in(package)[::2] == ["7", "0"]
    (package / "unrelated.py").write_text("ANSWER = 42")
    assert run_in(package)[::2] == ["7", "1"]


@pytest.mark.slow
def test_a_damaged_or_unwritable_file_is_a_miss(tmp_path, monkeypatch):
    def result_and_hits():
        compiled = kernel(double)
        return compiled(21), len(compiled.stats.cache_hits)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [result_and_hits(), result_and_hits()] == [(42, 0), (42, 1)]
    (file,) = tmp_path.rglob("*.kernel")
    sound = file.read_bytes()
    for damaged in (b"", sound[:-9], sound[:999] + bytes([sound[999] ^ 1]) + sound[1000:]):
        file.write_bytes(damaged)
        assert [result_and_hits(), result_and_hits()] == [(42, 0), (42, 1)]
    file.unlink()
    file.mkdir()
    assert [result_and_hits(), result_and_hits()] == [(42, 0), (42, 0)]
    assert isinstance(FunctionIdentity._unique_ids, itertools.count)  # A program's own numba is as it was.


def double(number):
    return 2 * number


RECORDS = """
import sys
import numpy as np
from crowdsweep_common.compiler import kernel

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

    first, second = (tmp_path / "cache").rglob("*start*.kernel")
    first.write_bytes(second.read_bytes())
    assert run("2") + run("4") == ["4", "8"]
