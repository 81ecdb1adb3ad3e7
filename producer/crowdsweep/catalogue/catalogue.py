"""The catalogue of a setting: read the marks, fit the algorithm, and find the objects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsweep.catalogue.doubts import doubts_about
from crowdsweep.catalogue.groups import Groups, find_groups
from crowdsweep.catalogue.setting import Setting
from crowdsweep.reading.checks import note_lone_viewers, note_unknown_viewers
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.other_columns import free_name
from crowdsweep.sweeps.settings import space_of
from crowdsweep.sweeps.tables import named
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.given import scores_of
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import counted
from crowdsweep_common.evaluator import find_objects
from crowdsweep_common.grid import Combination, describe, ranges_of
from crowdsweep_common.log import log
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted

# The tables of `apply`: the objects, the labelled marks, and the counts.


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


@dataclass(frozen=True)
class Catalogue:
    """A later step, such as rating the objects, takes one and gives another."""

    setting: Setting
    # The rows as they were read.
    table: MarkTable
    fitted: Fitted | None
    # The setting's values, and those that the marks settled.
    combination: Combination
    objects: Objects
    # What later steps add: columns with a value for each object, and keys of the record.
    columns: Mapping[str, Any] = field(default_factory=dict)
    record: Mapping[str, Any] = field(default_factory=dict)
    # Further columns of the counts, with a value for each image.
    image_columns: Mapping[str, Any] = field(default_factory=dict)
    # Gives any groups their confidence, if a sweep has taught that.
    rater: Callable[[Objects], Floats] | None = None
    # The crowd's own, once an expert has corrected it.
    uncorrected: "Catalogue | None" = None

    @property
    def marks(self) -> Marks:
        return self.objects.marks

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A row for each object."""
        return build_catalogue(self.objects).assign(**self.columns)

    @cached_property
    def groups(self) -> Groups:
        """The crowd's objects, and the near misses."""
        if self.uncorrected:
            return self.uncorrected.groups
        groups = find_groups(self.objects, self.setting.plan, self.combination, self.fitted)
        return replace(groups, confidence=self.rater(groups.members)) if self.rater else groups

    def adding(self, columns: Mapping[str, Any], record: Mapping[str, Any]) -> Self:
        return replace(self, columns={**self.columns, **columns}, record={**self.record, **record})


def find_catalogue(setting: Setting, table: MarkTable) -> Catalogue:
    marks, plan = table.by_image(), setting.plan
    space, fitted = space_of(plan, setting.reading), fit(marks, plan)
    combination = space.combination(setting.values, fitted)
    describe_fit(marks, plan, ranges_of(combination), fitted)
    objects = find_objects(marks, plan, fitted, combination)
    log.info(
        f"Clustered {counted(len(marks), 'mark')} in {counted(len(marks.names), 'image')}: "
        f"{plan.algorithm}, {describe(combination)}"
    )
    if space.algorithm.caution and (caution := space.algorithm.caution(combination, _found_together(objects, plan))):
        log.warning(caution)
    if setting.viewers and (warning := setting.viewers.warning(marks)):
        log.warning(warning)
    if marks.user_names and not marks.users_are_known:
        log.warning(
            "Some marks have no user, so the columns `volunteers` and `fraction` are left out. "
            f"The first is in {table.first_without_user}."
        )
    else:
        note_unknown_viewers(marks, setting.reading)
        note_lone_viewers(marks)
    doubts = list(doubts_about(objects, setting.reading)) if space.algorithm.merges else []
    if doubts:
        log.warning("\n".join(["This catalogue is probably wrong.", *doubts]), extra={"grave": True})
    return Catalogue(setting, table, fitted, combination, objects, record={"doubts": doubts})


def _found_together(objects: Objects, plan: Plan) -> Integers:
    """The number of objects in each set of marks that was grouped alone, and gave any."""
    sets = objects.images
    if plan.classes == "separate" and objects.classes is not None:
        sets = sets * len(objects.marks.class_names) + objects.classes
    return np.unique(sets, return_counts=True)[1]
