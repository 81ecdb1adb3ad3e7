"""The catalogue: the objects that a setting finds in the volunteers' marks, and the tables that show them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsweep.catalogue.doubts import examine
from crowdsweep.catalogue.groups import Groups, find_groups
from crowdsweep.catalogue.model import Model, ObjectTable
from crowdsweep.catalogue.setting import Setting
from crowdsweep.catalogue.tiles import Tiles
from crowdsweep.catalogue.verdicts import Ruling
from crowdsweep.options import say_chosen
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.other_columns import free_name
from crowdsweep.sweeps.tables import named
from crowdsweep_common.arrays import Flags, Floats
from crowdsweep_common.clustering.given import GIVEN
from crowdsweep_common.clustering.labelling import describe_fit
from crowdsweep_common.errors import counted
from crowdsweep_common.findings import Finding, say
from crowdsweep_common.grid import describe, ranges_of
from crowdsweep_common.log import log
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import Marks


@dataclass(frozen=True)
class Catalogue:
    """A later step, such as rating or correcting the objects, takes one catalogue and gives another."""

    setting: Setting
    # The rows as they were read, without the marks themselves.
    table: MarkTable
    model: Model
    objects: ObjectTable
    # Reasons not to hand it over. They have not been said: the verb gives them to `stop_for`.
    doubts: tuple[Finding, ...] = ()
    # What later steps add: columns with a value for each object, the same for each image, and keys of the record.
    columns: Mapping[str, Any] = field(default_factory=dict)
    image_columns: Mapping[str, Any] = field(default_factory=dict)
    record: Mapping[str, Any] = field(default_factory=dict)
    # Gives any groups their confidence, if that was learned from a sweep.
    rater: Callable[[Objects], Floats] | None = None
    # Once an expert has corrected it: the crowd's own catalogue, and the verdicts that were applied.
    uncorrected: "Catalogue | None" = None
    rulings: tuple[Ruling, ...] = ()
    tiles: Tiles | None = None
    # Once each object of the tiles is there just once: the catalogue before that; and, by its row, the Shapely
    # geometry in the scene of each object that was put together from parts.
    tile_by_tile: "Catalogue | None" = None
    joined: Mapping[int, Any] = field(default_factory=dict)
    # With --previous, what has changed since.
    changes: pd.DataFrame | None = None

    @property
    def marks(self) -> Marks:
        return self.objects.marks

    @cached_property
    def groups(self) -> Groups:
        """The crowd's objects, and the near misses."""
        if earlier := self.uncorrected or self.tile_by_tile:
            return earlier.groups
        groups = find_groups(self.objects, self.model)
        if self.rater:
            groups = replace(groups, confidence=self.rater(groups.members))
        if self.tiles:
            centres = groups.shape.centres(groups.geometry)
            groups = replace(groups, owned=self.tiles.owns(groups.members.images, centres))
        return groups

    def adding(self, columns: Mapping[str, Any], record: Mapping[str, Any]) -> Self:
        return replace(self, columns={**self.columns, **columns}, record={**self.record, **record})

    def keeping(self, kept: Flags) -> Self:
        """With only these objects. The marks of the others become noise."""
        columns = {name: column[kept] for name, column in self.columns.items()}
        return replace(self, objects=self.objects.keeping(kept), columns=columns)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A row for each object."""
        objects = self.objects
        marks = self.marks
        columns = {"file_rad": named(marks.names, objects.images), "cluster": objects.numbers}
        columns |= marks.shape.cells(objects.geometry)
        columns |= marks.shape.measures(objects.geometry)
        columns["marks"] = objects.sizes
        columns["std_x"], columns["std_y"] = objects.columns["spread"].T
        if marks.users_are_known:
            columns["volunteers"] = objects.volunteers
            columns["fraction"] = objects.volunteers / marks.viewers.counts[objects.images]
        for name in ("share", "score"):
            if name in objects.columns:
                columns[name] = objects.columns[name]
        if objects.classes is not None:
            columns["class"] = named(marks.class_names, objects.classes)
            columns["class_share"] = objects.class_vote.shares
        return pd.DataFrame(columns | dict(self.columns), copy=False)

    def labelled_marks(self) -> pd.DataFrame:
        """Each mark, in the order of its file, with its cluster, and then any columns that were kept."""
        marks = self.marks
        objects = self.objects
        order = np.argsort(self.table.grouped_rows)
        columns = {"file_rad": named(marks.names, marks.image_of_mark()[order])}
        columns |= marks.shape.cells(marks.geometry[order])
        if marks.user_names:
            columns["user"] = named(marks.user_names, marks.users[order])
        if marks.classes is not None:
            columns["class"] = named(marks.class_names, marks.classes[order])
        clusters = objects.labels
        if "cluster" in self.columns:  # The objects have kept an earlier catalogue's numbers.
            clusters = np.full(len(marks), -1)
            clusters[objects.clustered] = self.columns["cluster"][objects.owners]
        columns["cluster"] = clusters[order]
        for name, values in self.table.other_columns.items():
            columns[free_name(name, columns)] = values.take(self.table.grouped_rows[order])
        return pd.DataFrame(columns, copy=False)

    def counts(self) -> pd.DataFrame:
        """Every image that was seen. Viewers are blank where they are not known."""
        marks = self.marks
        objects = self.objects
        viewers = pd.Series(marks.viewers.counts)
        if not viewers.all():
            viewers = viewers.astype("Int64").where(viewers > 0)
        columns = {"file_rad": marks.names, "viewers": viewers, "count": objects.counts}
        if objects.classes is not None:
            # The last row takes the objects to which nobody gave a class.
            by_class = np.zeros((len(marks.class_names) + 1, len(marks.names)), np.int64)
            np.add.at(by_class, (objects.classes, objects.images), 1)
            for name, counts in zip(marks.class_names, by_class[:-1], strict=True):
                columns[free_name(name, columns)] = counts
        return pd.DataFrame(columns | dict(self.image_columns))


def find_catalogue(
    setting: Setting, marks: Marks, table: MarkTable, jobs: int | None = None, progress: bool = False
) -> Catalogue:
    """Fit the model, find the objects, and say what there is to say of them."""
    setting = setting.suited_to(marks)
    say_chosen(setting.chosen)
    model = Model.fit(marks, setting.plan, setting.values, jobs, progress, setting.swept)
    describe_fit(marks, setting.plan, ranges_of(model.combination), model.fitted)
    objects = model.objects(marks)
    study = f"{counted(len(marks), 'mark')} in {counted(len(marks.names), 'image')}"
    if setting.plan.algorithm == GIVEN.name and not model.combination:
        log.info(f"Took {study} as they are, each as an object")
    else:
        log.info(f"Clustered {study}: {setting.plan.algorithm}, {describe(model.combination)}")
    stopping = list(setting.doubts)
    for finding in examine(objects, model, setting):
        # Someone who chose the setting has the last word on it.
        if finding.is_doubt and setting.is_default:
            stopping.append(finding)
        else:
            say(finding)
    return Catalogue(setting, table, model, objects, tuple(stopping))
