"""The crowd's catalogue: one row for each cluster."""

import numpy as np
import pandas as pd

from crowdsweep.analysis.centroids import find_centroids
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep_common.arrays import Integers
from crowdsweep_common.reference import NOISE
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.viewers import UNKNOWN_USER


def users_are_known(table: MarkTable) -> bool:
    return bool((table.users[~np.isnan(table.geometry[:, 0])] != UNKNOWN_USER).all()) and bool(table.user_names)


def _distinct_users(owners: Integers, users: Integers, size: int) -> Integers:
    pairs = pd.DataFrame({"owner": owners, "user": users})[users != UNKNOWN_USER].drop_duplicates()
    return np.bincount(pairs["owner"], minlength=size)


def build_catalogue(table: MarkTable, marks: Marks, labels: Integers) -> pd.DataFrame:
    found, clustered = find_centroids(marks, labels), labels != NOISE
    columns = {"file_rad": np.array(marks.names, dtype=object)[found.images], "cluster": found.labels}
    columns |= {"x": found.xy[:, 0], "y": found.xy[:, 1], "marks": found.sizes}
    for name, deviations in zip("xy", (marks.xy[clustered] - found.xy[found.row_of_mark]).T, strict=True):
        columns[f"std_{name}"] = np.sqrt(np.bincount(found.row_of_mark, deviations**2) / found.sizes)
    if users_are_known(table):
        columns["volunteers"] = _distinct_users(found.row_of_mark, marks.users[clustered], len(found.sizes))
        viewers = _distinct_users(table.images, table.users, len(marks.names))
        columns["fraction"] = columns["volunteers"] / viewers[found.images]
    return pd.DataFrame(columns)


def label_table(table: MarkTable, labels: Integers) -> pd.DataFrame:
    """Each mark, in the order of its file, with its cluster."""
    rows = table.grouped_rows
    in_file_order = np.argsort(rows)
    rows = rows[in_file_order]
    columns = {"file_rad": np.array(table.image_names, dtype=object)[table.images[rows]]}
    columns |= {"x": table.geometry[rows, 0], "y": table.geometry[rows, 1]}
    if table.user_names:
        columns["user"] = np.array([*table.user_names, ""], dtype=object)[table.users[rows]]
    return pd.DataFrame(columns | {"cluster": labels[in_file_order]})
