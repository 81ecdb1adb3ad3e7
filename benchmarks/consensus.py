"""What consensus costs: against DBSCAN, and as a study grows."""

import time
from functools import partial

import numpy as np
import pandas as pd
import shapely

import crowdsweep
from benchmarks.measuring import Metered, fresh_path, on_cores, seconds, show, side_by_side
from benchmarks.workloads import Workload
from tests.support.outlines import neighbours
from tests.support.processes import Lab
from tests.support.studies import write_study

_COMPARED = ("mars_simulated", "spots_dense")
# A shape, the images, and the viewers of each: a large study, and then a tutorial's image.
_MANY_DRAWINGS = (
    ("box", 2580, 10),
    ("ellipse", 2580, 10),
    ("polygon", 1, 1000),
    ("box", 1, 10_000),
    ("ellipse", 1, 10_000),
)


def _against_dbscan(lab: Lab, workload: Workload) -> None:
    def sweep(algorithm: str) -> float:
        options = "--algorithm", algorithm, "--max-distance", workload.max_distance, "--no-report"
        return Metered(lab, "sweep", *workload.files, "--out", fresh_path(lab), *options).cost().cpu_seconds

    own, dbscan = side_by_side(3, partial(sweep, "consensus"), partial(sweep, "dbscan"))
    detail = f"{own:.2f} s of CPU against {dbscan:.2f} s"
    show(f"The default sweep of {workload.name}", own / dbscan, "times DBSCAN's", detail, most=2)


def _field(images: int, objects: int, viewers: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulated images at one density, on which each viewer clicks 70% of the objects."""
    random = np.random.default_rng(0)
    experts = pd.DataFrame(random.uniform(0, 50 * objects**0.5, (images * objects, 2)), columns=["x", "y"])
    experts["file_rad"] = np.repeat(np.arange(images), objects)
    marks = experts.merge(pd.DataFrame({"user": range(viewers)}), how="cross").sample(frac=0.7, random_state=0)
    marks[["x", "y"]] += random.normal(0, 2, (len(marks), 2))
    return marks, experts


def _as_command(lab: Lab, tables: tuple[pd.DataFrame, pd.DataFrame]) -> tuple[float, float]:
    (folder := fresh_path(lab)).mkdir()
    options = "--algorithm", "consensus", "--max-distance", 5, "--no-report", "--out", folder / "run"
    cost = Metered(lab, "sweep", *write_study(folder, *tables), *options).cost()
    return cost.cpu_seconds, cost.megabytes


def _growth(lab: Lab) -> None:
    def sweep(tables: tuple[pd.DataFrame, pd.DataFrame]) -> float:
        work = partial(crowdsweep.sweep, *tables, algorithm="consensus", max_distance=5, jobs=1)
        return seconds(work, time.process_time)

    small = _field(1, 1000, 10)
    larger = {"images": _field(10, 1000, 10), "marks in an image": _field(1, 10_000, 10)}
    with on_cores(1):
        first, *others = side_by_side(3, *(partial(sweep, tables) for tables in (small, *larger.values())))
    for name, each in zip(larger, others, strict=True):
        show(f"Ten times the {name}", each / first, "times the cost", f"{each:.2f} s against {first:.2f} s", most=15)

    least = _as_command(lab, small)[1]
    for objects in (10_000, 40_000):
        tables = _field(1, objects, 10)
        more = _as_command(lab, tables)[1] - least
        marks = len(tables[0])
        show(
            f"Memory at {marks:,} simulated marks", 1e6 * more / (marks - len(small[0])), "bytes for each further mark"
        )
    tables = _field(1, 20, 1000)
    cpu_seconds, megabytes = _as_command(lab, tables)
    show(f"1,000 viewers to an image, {len(tables[0]):,} marks", cpu_seconds, "s of CPU", f"{megabytes:.0f} MB")


def _catalogue(marks: pd.DataFrame, shape: str = "point") -> float:
    return seconds(partial(crowdsweep.apply, marks, shape=shape, despite_doubts=True), time.process_time)


def _hard_images() -> None:
    same = [pd.DataFrame({"file_rad": "a", "x": 5, "y": 5, "user": np.arange(size) % 10}) for size in (4000, 40_000)]
    outlines = [neighbours("polygon", images=1, objects=objects, viewers=20)[0] for objects in (20, 200)]
    for name, shape, tables in (("identical marks", "point", same), ("overlapping outlines", "polygon", outlines)):
        few, many = side_by_side(3, *(partial(_catalogue, marks, shape) for marks in tables))
        show(f"Ten times the {name}", many / few, "times the cost", f"{many:.2f} s against {few:.2f} s", most=15)


def _drawings(shape: str, images: int, viewers: int) -> pd.DataFrame:
    """Simulated images with ten objects, each of which every viewer draws."""
    random = np.random.default_rng(0)
    count = images * viewers * 10
    places = random.uniform(0, 1000, (images, 1, 10, 2)) + random.normal(0, 3, (images, viewers, 10, 2))
    x, y = places.reshape(count, 2).T
    rx = 30 * random.lognormal(0, 0.1, count)
    ry = 20 * random.lognormal(0, 0.1, count)
    views = np.arange(count) // 10
    table = pd.DataFrame({"file_rad": views // viewers, "user": views % viewers})
    if shape == "box":
        return table.assign(x=x, y=y, width=2 * rx, height=2 * ry)
    if shape == "ellipse":
        return table.assign(x=x, y=y, rx=rx, ry=ry, angle=random.normal(20, 5, count))
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    corners = np.stack([x + np.outer(np.cos(turns), rx), y + np.outer(np.sin(turns), ry)]).T
    return table.assign(polygon=shapely.to_wkt(shapely.polygons(corners), 2))


def _many_drawings(lab: Lab) -> None:
    for shape, images, viewers in _MANY_DRAWINGS:
        folder = fresh_path(lab)
        folder.mkdir()
        _drawings(shape, images, viewers).to_csv(folder / "marks.csv", index=False)
        cost = Metered(lab, "apply", folder / "marks.csv", "--out", folder / "objects.csv").cost()
        title = f"{shape}, {images:,} images of {viewers:,} viewers"
        show(title, cost.megabytes, "MB", f"{cost.cpu_seconds:.1f} s of CPU", most=700)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    for workload in [each for each in workloads if each.name in _COMPARED] or workloads:
        _against_dbscan(lab, workload)
    _growth(lab)
    _hard_images()
    _many_drawings(lab)
