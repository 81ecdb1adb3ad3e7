"""What consensus makes of some marks by itself, as `apply` gives it."""

from dataclasses import replace

import numpy as np

from crowdsweep_common.clustering.consensus.learning import obstacle
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.evaluator import find_objects, make_objects
from crowdsweep_common.grid import Combination
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.space import Space
from crowdsweep_common.study.fitted import Fitted
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.viewers import UNKNOWN_USER, Viewers


def own_setting(shape: Shape, plan: Plan, fitted: Fitted | None) -> Combination:
    return Space(plan.algorithm, shape).combination({}, fitted)


def catalogue(marks: Marks, plan: Plan, images: tuple[str, ...] | None = None) -> Objects:
    """Fitted to all the marks, and found on these images. Where nobody can be compared, each mark is an object."""
    marks = _without_absent_users(marks)
    shown = marks if images is None or images == marks.names else marks.select(images)
    if obstacle(marks):
        return make_objects(shown, shown.within_image(np.arange(len(shown))), None, plan)
    fitted = fit(marks, plan)
    return find_objects(shown, plan, fitted, own_setting(marks.shape, plan, fitted))


def _without_absent_users(marks: Marks) -> Marks:
    """A table of just these rows would not name them."""
    present, viewers = np.unique(marks.viewers.users, return_inverse=True)
    return replace(
        marks,
        users=np.searchsorted(present, marks.users).astype(np.int32),
        viewers=replace(marks.viewers, users=viewers.astype(np.int32)),
        user_names=tuple(marks.user_names[user] for user in present.tolist()),
    )


def as_reference(objects: Objects) -> Marks:
    """The objects as if an expert had marked them."""
    marks = objects.marks
    users, viewers = np.full(len(objects), UNKNOWN_USER, np.int32), Viewers.unknown(len(marks.names))
    found = replace(marks, starts=objects.starts, geometry=objects.geometry, classes=objects.classes)
    return replace(found, users=users, viewers=viewers, user_names=())
