"""For the Python of panoptes_aggregation: prints its reducer's CPU seconds on a table, and its number of objects."""

import sys
import time

import pandas as pd
import shapely
from panoptes_aggregation.reducers import point_reducer_dbscan, polygon_reducer, shape_reducer_dbscan


def _points(people: list[pd.DataFrame]) -> dict:
    extracts = [{"frame0": {"T0_tool0_x": own.x.tolist(), "T0_tool0_y": own.y.tolist()}} for own in people]
    return point_reducer_dbscan(extracts, eps=12, min_samples=3, user_id=list(range(len(people))))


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


marks = pd.read_csv(sys.argv[1])
reduce = _points
if "polygon" in marks:
    reduce = _polygons
elif "rx" in marks:
    reduce = _ellipses
people_of_images = [[own for _, own in image.groupby("user")] for _, image in marks.groupby("file_rad")]
started = time.process_time()
images = [reduce(people) for people in people_of_images]
print(time.process_time() - started, sum(len(each["frame0"].get("T0_tool0_clusters_count", ())) for each in images))
