"""The whole command `apply` on millions of simulated marks: beside other programs, and as the table grows."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.cluster import DBSCAN

from benchmarks.measuring import Cost, Metered, fresh_path, seconds, show, side_by_side
from benchmarks.workloads import Workload
from tests.support.processes import Lab

_VIEWERS = 10
_OBJECTS = 10
_MARKS_PER_IMAGE = _VIEWERS * _OBJECTS
_VOLUNTEERS = 5_000
_IMAGE_SIDE = 2_000
_SCATTER = 3
_SHARE_OF_STRAYS = 0.1
_MILLION = 1_000_000
# A prime. Stepping through the rows by it visits each once, and never two of one image in succession.
_STRIDE = 2_654_435_761

_COMPARED_MILLIONS = 5
# The other programs take image after image, so a sample of the images gives their time for all.
_IMAGES_SAMPLED = 2_000
_MILLIONS = (1, 5, 20, 100)
_MOST_MEGABYTES = {20: 2_000, 100: 8_000}


def simulated_marks(images: int, shuffled: bool = False) -> Iterator[pa.Table]:
    """A million rows at a time. Each viewer clicks once for each object, and now and then somewhere else."""
    random = np.random.default_rng(0)
    objects = random.uniform(0, _IMAGE_SIDE, (images, _OBJECTS, 2))
    first_viewers = random.integers(_VOLUNTEERS, size=images)
    image_names = pa.array([f"image_{image:07}" for image in range(images)])
    user_names = pa.array([f"user_{user}" for user in range(_VOLUNTEERS)])
    count = images * _MARKS_PER_IMAGE
    for first in range(0, count, _MILLION):
        rows = np.arange(first, min(first + _MILLION, count))
        if shuffled:
            rows = rows * _STRIDE % count
        image, viewer, clicked = np.unravel_index(rows, (images, _VIEWERS, _OBJECTS))
        places = random.normal(objects[image, clicked], _SCATTER)
        strays = random.random(len(rows)) < _SHARE_OF_STRAYS
        places[strays] = random.uniform(0, _IMAGE_SIDE, (strays.sum(), 2))
        x, y = places.round(1).T
        users = (first_viewers[image] + 37 * viewer) % _VOLUNTEERS
        yield pa.table({"file_rad": image_names.take(image), "user": user_names.take(users), "x": x, "y": y})


def write_marks(path: Path, images: int, shuffled: bool = False) -> Path:
    tables = simulated_marks(images, shuffled)
    first = next(tables)
    if path.suffix == ".csv":
        writer = pyarrow.csv.CSVWriter(path, first.schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none"))
    else:
        writer = pyarrow.parquet.ParquetWriter(path, first.schema)
    with writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return path


def _apply(lab: Lab, table: Path) -> Cost:
    """With no option, and with the catalogue in the table's own format."""
    out = lab.folder / f"objects{table.suffix}"
    cost = Metered(lab, "apply", table, "--out", out).cost()
    out.unlink()
    return cost


def _scikit_learn_loop(marks: pd.DataFrame) -> None:
    """It is spared reading, starting up and writing."""
    catalogue = []
    for name, image in marks.groupby("file_rad"):
        places = image[["x", "y"]].to_numpy()
        labels = DBSCAN(eps=4 * _SCATTER, min_samples=3).fit_predict(places)
        catalogue += [(name, *places[labels == label].mean(axis=0)) for label in range(labels.max() + 1)]


def measure_speed(lab: Lab, workloads: list[Workload]) -> None:
    images = _COMPARED_MILLIONS * _MILLION // _MARKS_PER_IMAGE
    sample = write_marks(fresh_path(lab).with_suffix(".csv"), _IMAGES_SAMPLED)
    _apply(lab, sample)  # Compiles.
    marks = pd.read_csv(sample)
    tables = [write_marks(fresh_path(lab).with_suffix(suffix), images) for suffix in (".parquet", ".csv")]

    def own_seconds(table: Path) -> float:
        return _apply(lab, table).seconds

    loop = partial(seconds, partial(_scikit_learn_loop, marks))
    of_sample, *own = side_by_side(7, loop, *(partial(own_seconds, table) for table in tables))
    others = {"a loop of scikit-learn's DBSCAN": of_sample}
    if command := os.environ.get("PANOPTES_AGGREGATION"):
        program = Path(command).with_name("python"), Path(__file__).with_name("panoptes_reducers.py")
        others["panoptes_aggregation's point reducer"] = float(subprocess.check_output([*program, sample]).split()[0])
    else:
        print("  panoptes_aggregation is not timed: set PANOPTES_AGGREGATION to its command")

    for table, ours in zip(tables, own, strict=True):
        for name, sampled in others.items():
            theirs = sampled * images / _IMAGES_SAMPLED
            what = f"apply on {_COMPARED_MILLIONS} million marks in {table.suffix}, against {name}"
            detail = f"{ours:.2f} s against {theirs:.0f} s"
            show(what, theirs / ours, "times as fast", detail, least=40 if sampled == of_sample else None)


def measure_growth(lab: Lab, workloads: list[Workload]) -> None:
    _apply(lab, write_marks(fresh_path(lab).with_suffix(".csv"), _IMAGES_SAMPLED))  # Compiles.
    for suffix, shuffled in ((".parquet", False), (".parquet", True), (".csv", False), (".csv", True)):
        for millions in _MILLIONS:
            table = write_marks(fresh_path(lab).with_suffix(suffix), millions * _MILLION // _MARKS_PER_IMAGE, shuffled)
            cost = _apply(lab, table)
            table.unlink()
            what = f"{millions} million marks in {suffix}, {'shuffled' if shuffled else 'by image'}"
            detail = f"{cost.seconds:.1f} s, or {cost.seconds / millions:.2f} a million; CPU {cost.cpu_seconds:.1f} s"
            show(what, cost.megabytes, "MB", detail, most=_MOST_MEGABYTES.get(millions))
