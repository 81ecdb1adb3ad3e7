"""The methods paragraph, from sweep.json and the sweep's findings."""

import itertools
from decimal import Decimal

from crowdsweep.analysis.bootstrap import RESAMPLES, Uncertainty
from crowdsweep.analysis.ranking import Ranking
from crowdsweep.reading.extract_record import exclusions_in_words
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.grid import describe
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.study.study import Study

_MOST_LISTED = 12


def _axis_in_words(name: str, values: tuple[float, ...]) -> str:
    steps = {Decimal(str(high)) - Decimal(str(low)) for low, high in itertools.pairwise(values)}
    if len(values) > 2 and len(steps) == 1:
        return f"{name} from {values[0]} to {values[-1]} in steps of {steps.pop().normalize():f}"
    if len(values) > _MOST_LISTED:
        return f"{len(values):,} values of {name} from {values[0]} to {values[-1]}"
    return f"{name} {', '.join(map(str, values))}"


def methods_paragraph(
    manifest: Manifest, study: Study, ranking: Ranking, held_out: float | None, uncertainty: Uncertainty | None
) -> str:
    settings, grid, marks = manifest.plan, manifest.grid, study.volunteers
    by_whom = f" by {marks.volunteer_count:,} volunteers" if marks.volunteer_count else ""
    axes = "; ".join(_axis_in_words(name, values) for name, values in grid.axes.items())
    interval = ""
    if uncertainty:
        low, high = uncertainty.score[0]
        interval = (
            f" (95% percentile bootstrap interval {low:.3f} to {high:.3f}; {RESAMPLES:,} resamples of the images)"
        )
    sentences = [
        exclusions_in_words(manifest.extract) if manifest.extract else "",
        f"We tuned the clustering of {len(marks.xy):,} marks{by_whom} against {len(study.experts.xy):,} expert marks "
        f"on {len(marks.names):,} images, using crowdsweep {manifest.crowdsweep_version}.",
        f"Each image's marks were clustered with {find_algorithm(settings.algorithm).method}, on the distance "
        "sqrt((w·dx)² + ((2 - w)·dy)²), where w is shape_weight.",
        *(each.method for name, each in FILTERS.items() if name in grid.axes),
        "Cluster centroids were matched one to one with expert marks, closest pair first, up to a Euclidean distance "
        f"of {settings.max_distance:g}.",
        f"We evaluated {len(grid):,} combinations ({axes}) and ranked them by {ranking.objective.meaning}, "
        "breaking ties by delta, the mean over images of the mean distance between matched pairs.",
        f"The best combination ({describe(grid[ranking.best])}) scored {ranking.score[ranking.best]:.3f}{interval}.",
    ]
    if held_out is not None:
        grouped = (
            f", keeping images of the same {manifest.reading.group_by} together" if manifest.reading.group_by else ""
        )
        sentences.append(
            "Since that score comes from the images used to choose the combination, we also ran "
            f"{manifest.folds_made}-fold cross-validation (seed {settings.seed}{grouped}): with each fold scored under "
            f"the combination that was best on the others, the held-out score was {held_out:.3f}."
        )
    return " ".join(filter(None, sentences))
