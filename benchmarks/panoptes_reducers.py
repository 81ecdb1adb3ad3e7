"""For the Python of panoptes_aggregation: prints its reducer's CPU seconds on a table, and its number of objects."""

import sys
import time

import pandas as pd
import shapely
from panoptes_aggregation.reducers import polygon_reducer, shape_reducer_dbscan


def _polygons(people: list[pd.DataFrame]) -> dict:
    paths = [
        [shapely.get_coordinates(each)[:-1].T.tolist() for each in shapely.from_wkt(own.polygon)] for own in people
    ]
    extracts = [
        {"frame0": {"T0_tool0_pathX": [x for x, _ in own], "T0_tool0_pathY": [y for _, y in own]}} for own in paths
    ]
    return polygon_reducer(extracts, eps=0.5, min_samples=3, created_at=["2026-01-01 00:00:00 UTC"] * len(people))


def _ellipses(people: list[pd.DataFrame]) -> dict:
    columns = "x", "y", "rx", "ry", "angle"
    turned = [own.assign(angle=-own.angle) for own in people]
    extracts = [{"frame0": {f"T0_tool0_{name}": own[name].tolist() for name in columns}} for own in turned]
    users = list(range(len(people)))
    return shape_reducer_dbscan(extracts, shape="ellipse", metric_type="IoU", eps=0.5, min_samples=3, user_id=users)


marks, started = pd.read_csv(sys.argv[1]), time.process_time()
reduce = _polygons if "polygon" in marks else _ellipses
images = [reduce([own for _, own in image.groupby("user")]) for _, image in marks.groupby("file_rad")]
print(time.process_time() - started, sum(len(each["frame0"].get("T0_tool0_clusters_count", ())) for each in images))
