"""Several sweeps against one reference, set against each other by their held-out scores."""

from collections.abc import Sequence

import numpy as np

from crowdsweep.analysis.bootstrap import like_the_first, resample, side_by_side
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.units import widening
from crowdsweep_common.arrays import Flags, Floats
from crowdsweep_common.errors import option_name
from crowdsweep_common.scoring.sums import Sums
from crowdsweep_common.study.study import Study


def difference(first: FinishedSweep, second: FinishedSweep) -> str | None:
    """Why two sweeps' held-out scores cannot be compared. It completes "They differ in ..."."""
    for part, options, same in (
        ("study", ("shape", "only_class", "count_column", "class_column", "pool_experts"), _same_reference),
        ("folds", ("folds", "seed", "group_by"), _same_folds),
        ("scoring", ("objective", "matching", "max_distance", "min_iou"), _same_scoring),
    ):
        if not same(first, second):
            one, other = _settings(first), _settings(second)
            named = [
                f"{option_name(name)} {one[name]} and {other[name]}" for name in options if one[name] != other[name]
            ]
            return f"their {part}: {_WHAT_DIFFERS[same]}" + (f" ({'; '.join(named)})" if named else "")
    return None


def _settings(sweep: FinishedSweep) -> dict[str, object]:
    manifest = sweep.manifest
    return vars(manifest.reading) | vars(manifest.plan) | vars(manifest.presentation)


def _reference(study: Study) -> list[Floats | Sequence[object]]:
    references, classes = study.references, study.reference_classes
    named = [] if classes is None else np.array(study.class_names)[classes].tolist()
    counts = [] if study.counts is None else study.counts.tolist()
    parts = references.images.tolist(), references.marks.starts.tolist(), references.marks.geometry
    return [study.experts.names, *parts, named, counts]


def _same_reference(first: FinishedSweep, second: FinishedSweep) -> bool:
    pairs = zip(_reference(first.study), _reference(second.study), strict=True)
    return all(np.array_equal(np.asarray(one), np.asarray(other)) for one, other in pairs)


def _same_folds(first: FinishedSweep, second: FinishedSweep) -> bool:
    return np.array_equal([first.folds, first.units], [second.folds, second.units])


def _same_scoring(first: FinishedSweep, second: FinishedSweep) -> bool:
    one, other = (
        (sweep.ranking.objective, plan.matching, plan.reach(sweep.study.volunteers.shape))
        for sweep, plan in ((first, first.manifest.plan), (second, second.manifest.plan))
    )
    return one == other


_WHAT_DIFFERS = {
    _same_reference: "the experts' answers are not the same",
    _same_folds: "the images are not split alike",
    _same_scoring: "the scores mean different things",
}


def like_the_best(sweep: FinishedSweep, held_out: Sequence[Sums]) -> Flags:
    """From the `held_out_sums` of each rival, best first. `sweep` is any of them."""
    sums = side_by_side(held_out, sweep.units)
    resampled = resample(sums, sweep.manifest.plan.seed)
    return like_the_first(sweep.ranking.objective, sums, resampled, widening(int(sweep.units.max()) + 1))
