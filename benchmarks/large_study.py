"""A sweep, a total and a review of a very large table, of which the expert saw a few hundred images."""

import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measuring import Metered, fresh_path, peak_megabytes, show
from benchmarks.review import started_review
from benchmarks.workloads import Workload
from tests.support.processes import Lab

_MARKS = int(os.environ.get("BENCH_MARKS", "100_000_000"))
_VIEWERS = 10
_OBJECTS = 10
_VOLUNTEERS = 5000
_EXPERT_IMAGES = 300
_IMAGES_AT_ONCE = 10_000
_READ = """
import sys
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
read_study(*sys.argv[1:], ReadOptions())
"""


def _write_simulated_tables(volunteers: Path, experts: Path) -> None:
    """Every viewer marks every object. The expert saw evenly spaced images."""
    random = np.random.default_rng(0)
    schema = pa.schema({"file_rad": pa.int64(), "user": pa.int64(), "x": pa.float64(), "y": pa.float64()})
    count = _MARKS // (_VIEWERS * _OBJECTS)
    of_expert = []
    with pq.ParquetWriter(volunteers, schema) as writer:
        for first in range(0, count, _IMAGES_AT_ONCE):
            images = np.arange(first, first + _IMAGES_AT_ONCE)
            objects = random.uniform(0, 2000, (len(images), 1, _OBJECTS, 2))
            x, y = random.normal(objects.repeat(_VIEWERS, axis=1), 5).round(1).reshape(-1, 2).T
            users = (random.integers(_VOLUNTEERS, size=(len(images), 1)) + np.arange(_VIEWERS)).repeat(_OBJECTS)
            writer.write_table(pa.table([images.repeat(_VIEWERS * _OBJECTS), users, x, y], schema=schema))
            is_checked = images % (count // _EXPERT_IMAGES) == 0
            x, y = objects[is_checked].reshape(-1, 2).T
            of_expert.append(pa.table({"file_rad": images[is_checked].repeat(_OBJECTS), "x": x, "y": y}))
    pq.write_table(pa.concat_tables(of_expert), experts)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    tables = (lab.folder / "volunteers.parquet", lab.folder / "experts.parquet")
    _write_simulated_tables(*tables)
    reading = Metered(lab, *tables, program=(sys.executable, "-c", _READ)).cost()
    show(f"reading {_MARKS:,} marks", reading.megabytes, "MB")
    for algorithm in ("dbscan", "consensus"):
        out = fresh_path(lab)
        cost = Metered(lab, "sweep", *tables, "--algorithm", algorithm, "--out", out).cost()
        stored = (out / "study.npz").stat().st_size / 1e6
        detail = f"{cost.megabytes:,.0f} MB, {cost.seconds:.0f} s; study.npz has {stored:.1f} MB"
        show(f"a sweep with {algorithm}", cost.megabytes / reading.megabytes, "times that memory", detail, most=1.1)

    cost = Metered(lab, "total", *tables).cost()
    show("a total", cost.megabytes, "MB", f"{cost.seconds:.0f} s", most=8000)
    server, ask = started_review(lab, tables[0], "--out", fresh_path(lab))
    ask("questions")
    show("a review, up to its first question", peak_megabytes(server.pid), "MB", most=8000)
