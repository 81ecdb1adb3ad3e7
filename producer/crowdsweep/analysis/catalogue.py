"""The crowd's catalogue: one row for each cluster."""

import numpy as np
import pandas as pd

from crowdsweep_common.annotations.marks import UNKNOWN_USER, Marks, MarkTable
from crowdsweep_common.arrays import Integers
from crowdsweep_common.reference import NOISE


def users_are_known(table: MarkTable) -> bool:
    return bool((table.users[~np.isnan(table.xy[:, 0])] != UNKNOWN_USER).all()) and bool(table.user_names)


def _distinct_users(owners: Integers, users: Integers, size: int) -> Integers:
    pairs = pd.DataFrame({"owner": owners, "user": users})[users != UNKNOWN_USER].drop_duplicates()
    return np.bincount(pairs["owner"], minlength=size)


def build_catalogue(table: MarkTable, marks: Marks, labels: Integers) -> pd.DataFrame:
    clustered = labels != NOISE
    span = int(labels.max(initial=0)) + 1
    keys, row_of_mark, sizes = np.unique(
        (marks.image_of_mark() * span + labels)[clustered], return_inverse=True, return_counts=True
    )
    images, clusters = np.divmod(keys, span)
    columns = {"file_rad": np.array(marks.names, dtype=object)[images], "cluster": clusters}
    spreads = {}
    for name, values in zip("xy", marks.xy[clustered].T, strict=True):
        # bincount adds in file order, so these are the very centroids that a sweep scores.
        columns[name] = np.bincount(row_of_mark, values) / sizes
        spreads[f"std_{name}"] = np.sqrt(np.bincount(row_of_mark, (values - columns[name][row_of_mark]) ** 2) / sizes)
    columns |= {"marks": sizes} | spreads
    if users_are_known(table):
        columns["volunteers"] = _distinct_users(row_of_mark, marks.users[clustered], len(keys))
        viewers = _distinct_users(table.images, table.users, len(marks.names))
        columns["fraction"] = columns["volunteers"] / viewers[images]
    return pd.DataFrame(columns)


def label_table(table: MarkTable, labels: Integers) -> pd.DataFrame:
    """Each mark, in the order of its file, with its cluster."""
    rows = table.grouped_rows()
    in_file_order = np.argsort(rows)
    rows = rows[in_file_order]
    columns = {"file_rad": np.array(table.image_names, dtype=object)[table.images[rows]]}
    columns |= {"x": table.xy[rows, 0], "y": table.xy[rows, 1]}
    if table.user_names:
        columns["user"] = np.array([*table.user_names, ""], dtype=object)[table.users[rows]]
    return pd.DataFrame(columns | {"cluster": labels[in_file_order]})
