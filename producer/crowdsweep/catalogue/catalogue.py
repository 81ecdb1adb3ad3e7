"""The catalogue of a setting: read the marks, fit the algorithm, and find the objects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsweep.catalogue.groups import Groups, find_groups
from crowdsweep.catalogue.nonsense import doubts_about
from crowdsweep.catalogue.setting import Setting
from crowdsweep.catalogue.tables import build_catalogue
from crowdsweep.reading.checks import note_lone_viewers, note_unknown_viewers
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.sweeps.settings import space_of
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import counted
from crowdsweep_common.evaluator import find_objects
from crowdsweep_common.grid import Combination, describe, ranges_of
from crowdsweep_common.log import log
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.fitted import Fitted
from crowdsweep_common.study.marks import Marks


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
