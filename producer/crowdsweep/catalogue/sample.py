"""A catalogue beside the expert's sample of its images, and what is known of how that sample was made."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crowdsweep.analysis.totals.sample import Counted, Sample
from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.fields import field_of_images
from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.evaluator import find_objects
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

MAX_GROUPS = 1000
_NO_GROUP = "(blank)"


def sample_of(catalogue: Catalogue, study: Study, by: str | None) -> Sample:
    """The expert's images that no volunteer saw are left out."""
    place = {name: image for image, name in enumerate(catalogue.marks.names)}
    places = np.array([place.get(name, -1) for name in study.experts.names])
    seen = np.flatnonzero(places >= 0)
    counts = None if study.counts is None else study.counts[seen]
    study = replace(study, experts=study.experts.take(seen), counts=counts)
    groups, names = _groups(catalogue, by) if by else (np.zeros(len(place), int), ())
    tuning = list(_tuning(catalogue, study.aligned.volunteers))
    return Sample(catalogue.objects, study, places[seen], groups, names, tuning)


def _groups(catalogue: Catalogue, by: str) -> tuple[Integers, list[str]]:
    texts, places = field_of_images(catalogue.table, by)
    used, groups = np.unique(places, return_inverse=True)
    if len(used) > MAX_GROUPS:
        raise InputError(
            f"--by {by} makes {len(used):,} groups, and the limit is {MAX_GROUPS:,}. For each image's own count, use "
            "`apply --counts`."
        )
    return groups, [(*texts, _NO_GROUP)[each] for each in used.tolist()]


def _tuning(catalogue: Catalogue, checked: Marks) -> Iterator[Counted]:
    """On each fold of the sweep, the objects of that fold's own choice come in, and those of the setting go out."""
    for fold in catalogue.setting.folds:
        inside = np.isin(checked.names, fold["images"]).astype(float)
        if inside.any() and fold["chosen"] != catalogue.combination:
            for combination, sign in (fold["chosen"], 1), (catalogue.combination, -1):
                objects = find_objects(checked, catalogue.setting.plan, catalogue.fitted, combination)
                yield Counted.of_objects(objects, sign * inside)
