"""The tables of `apply`: the objects, the labelled marks, and the counts."""

import numpy as np
import pandas as pd

from crowdsweep.analysis.tables import named
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.other_columns import free_name
from crowdsweep_common.clustering.given import scores_of
from crowdsweep_common.scoring.objects import Objects


def build_catalogue(objects: Objects) -> pd.DataFrame:
    marks, owners, shape = objects.marks, objects.owners, objects.marks.shape
    columns = {"file_rad": named(marks.names, objects.images), "cluster": objects.numbers}
    columns |= shape.cells(objects.geometry) | shape.measures(objects.geometry) | {"marks": objects.sizes}
    deviations = marks.xy[objects.clustered] - shape.centres(objects.geometry)[owners]
    for name, along in zip("xy", deviations.T, strict=True):
        with np.errstate(invalid="ignore"):  # An object that an expert added has no marks.
            columns[f"std_{name}"] = np.sqrt(np.bincount(owners, along**2, len(objects)) / objects.sizes)
    if marks.users_are_known:
        columns["volunteers"] = objects.volunteers
        columns["fraction"] = objects.volunteers / marks.viewers.counts[objects.images]
    if objects.weights:
        columns["share"] = objects.share
    if marks.scores is not None:
        columns["score"] = scores_of(objects)
    if objects.classes is not None:
        columns["class"] = named(marks.class_names, objects.classes)
        columns["class_share"] = objects.class_vote.shares
    return pd.DataFrame(columns)


def label_table(table: MarkTable, objects: Objects) -> pd.DataFrame:
    """Each mark, in the order of its file, with its cluster, and then any columns that were kept."""
    marks, order = objects.marks, np.argsort(table.grouped_rows)
    columns = {"file_rad": named(marks.names, marks.image_of_mark()[order])}
    columns |= marks.shape.cells(marks.geometry[order])
    if marks.user_names:
        columns["user"] = named(marks.user_names, marks.users[order])
    if marks.classes is not None:
        columns["class"] = named(marks.class_names, marks.classes[order])
    columns["cluster"] = objects.labels[order]
    for name, values in table.other_columns.items():
        columns[free_name(name, columns)] = values.take(table.grouped_rows[order])
    return pd.DataFrame(columns)


def count_table(objects: Objects) -> pd.DataFrame:
    """Every image that was seen. Viewers are blank where they are not known."""
    marks = objects.marks
    viewers = pd.Series(marks.viewers.counts)
    if not viewers.all():
        viewers = viewers.astype("Int64").where(viewers > 0)
    columns = {"file_rad": marks.names, "viewers": viewers, "count": np.diff(objects.starts)}
    if objects.classes is not None:
        by_class = np.zeros((len(marks.class_names), len(marks.names)), np.int64)
        np.add.at(by_class, (objects.classes, objects.images), 1)
        for name, counts in zip(marks.class_names, by_class, strict=True):
            columns[free_name(name, columns)] = counts
    return pd.DataFrame(columns)
