"""An effort in words: its answer, and the paragraph for a methods section."""

from collections.abc import Sequence

from crowdsweep.efforts.statistics import Curve
from crowdsweep.report.words import amount, fixed
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.bootstrap import FEWEST_IMAGES, RESAMPLES
from crowdsweep_common.effort.replay import FIXED, SETTLED
from crowdsweep_common.errors import counted
from crowdsweep_common.findings import Finding, Severity, texts_of
from crowdsweep_common.shapes.registry import find_shape

NO_ANSWER = "This study cannot tell how many viewers are enough."


def answer(curve: Curve) -> str:
    """How many viewers are enough, for an effort that is not in doubt."""
    if curve.recommended == curve.everyone:
        sentences = _why_all_are_needed(curve)
    else:
        sentences = _how_many_are_enough(curve)
    earlier = curve.rising_from
    if earlier is not None:
        sentences += (
            f" More viewers would help: {curve.score_name} still improves at the end, from "
            f"{fixed(curve.scores[earlier])} with {amount(curve.views[earlier])} to {_score_with_all(curve)}."
        )
    return sentences


def _score_with_all(curve: Curve) -> str:
    return f"{fixed(curve.scores[curve.everyone])} with all {amount(curve.views[curve.everyone])}"


def _how_many_are_enough(curve: Curve) -> str:
    row = curve.recommended
    rule = curve.rules[row]
    views = curve.views[row]
    if rule.name == SETTLED:
        enough = f"A mean of {amount(views)} viewers is enough, if each image stops at a gain below {rule.limit:g}"
    elif rule.limit == 1:
        enough = "1 viewer an image is enough"
    else:
        enough = f"{rule.limit:,} viewers an image are enough"
    saving = 1 - views / curve.views[curve.everyone]
    cost = fixed(curve.costs[row]) if round(curve.costs[row], 3) > 0 else "nothing"
    return (
        f"{enough}: that saves {saving:.0%} of the views, and costs {cost} in {curve.score_name} "
        f"({fixed(curve.scores[row])}, against {_score_with_all(curve)})."
    )


def _why_all_are_needed(curve: Curve) -> str:
    most = curve.rules[curve.everyone].limit
    if curve.within_tolerance(FIXED) or curve.within_tolerance(SETTLED):
        return (
            f"Nothing shows yet that fewer than {most:,} viewers are enough. A lower limit seems cheap only because it "
            "cuts few images short. Ask again once more images have had many viewers."
        )
    fewer = f"fewer cost over {curve.tolerance:.2g} in {curve.score_name}"
    if curve.has_expert:
        return f"All the viewers are needed, up to {most:,} an image: {fewer}."
    return (
        f"The catalogue still changes with its last viewers, up to {most:,} an image: {fewer}. Only an expert's marks "
        "can show whether it improves. A larger --tolerance accepts more change."
    )


def methods(manifest: Manifest, images: int, has_expert: bool, findings: Sequence[Finding]) -> str:
    """A paragraph for a paper: how the study was replayed and scored, and then the findings."""
    plan = manifest.plan
    reading = manifest.reading
    orders = "in the table's order"
    random_orders = len(manifest.grid.axes["order"]) - 1
    if random_orders:
        orders += f" and in {counted(random_orders, 'random order')} (seed {plan.seed})"
    reference = "the catalogue from all viewers"
    if has_expert:
        reference = f"the experts' {manifest.yardstick.reference}"
    score = manifest.yardstick.objectives[manifest.presentation.objective]

    sentences = [
        f"With crowdsweep {manifest.crowdsweep_version}, a study of {counted(images, 'image')} was replayed with only "
        f"each image's first viewers, {orders}. For each replay, the consensus method was fitted anew to the marks "
        f"that were kept, and its catalogue was scored against {reference} by {score.meaning}."
    ]
    if not reading.count_column:
        reach = f"within a distance of {plan.max_distance:g}"
        if find_shape(reading.shape).has_area:
            reach = f"at an IoU of at least {plan.min_iou:g}"
        sentences.append(f"Objects were matched one to one ({plan.matching}), {reach}.")
    sentences.append(
        "An image stopped either after a fixed number of viewers, or once its gain fell below a limit. The gain is the "
        "image's expected errors over one more than the summed skill of its viewers so far. Those errors were "
        "predicted by a logistic regression for each group of marks and a Poisson regression for the objects not yet "
        f"marked. The skills and both regressions were learned from the other {min(plan.folds, images) - 1} folds of "
        "images, and from no expert. Scores are means over the orders."
    )
    if manifest.folds_made >= FEWEST_IMAGES:
        units = "groups of images" if reading.group_by else "images"
        sentences.append(f"Intervals are from {RESAMPLES:,} bootstrap resamples of the {units} and of the orders.")
    doubts = texts_of(findings, Severity.DOUBT)
    if doubts:
        sentences += ["This result is in doubt.", *doubts]
    return " ".join(sentences + texts_of(findings, Severity.WARNING, Severity.NOTE))
