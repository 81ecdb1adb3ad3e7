"""An effort in words: its answer, its notes and its method."""

from crowdsweep.efforts.statistics import Effort
from crowdsweep.report.words import amount, fixed
from crowdsweep.sweeps.bootstrap import FEWEST_IMAGES, RESAMPLES
from crowdsweep_common.effort.replay import FIXED
from crowdsweep_common.errors import counted


def answer(effort: Effort) -> str:
    at, everyone, views = effort.recommended, effort.everyone, effort.views
    rule, best = effort.rules[at], f"{fixed(effort.scores[everyone])} with all {amount(views[everyone])}"
    if effort.doubts:
        return "This study cannot tell how many viewers are enough."
    more = ""
    if (earlier := effort.rising_from) is not None:
        more = (
            f" More viewers would help: {effort.score_name} still improves at the end, from "
            f"{fixed(effort.scores[earlier])} with {amount(views[earlier])} to {best}."
        )
    if views[at] == views[everyone]:
        fewer = f"fewer cost over {effort.tolerance:.2g} in {effort.score_name}"
        if effort.has_expert:
            return f"All the viewers are needed, up to {rule.limit:,} an image: {fewer}.{more}"
        return (
            f"The catalogue still changes with its last viewers, up to {rule.limit:,} an image: {fewer}. Only an "
            "expert's marks can show whether it improves. A larger --tolerance would settle more images."
        )
    if rule.name == FIXED:
        enough = f"{counted(int(rule.limit), 'viewer')} an image {'is' if rule.limit == 1 else 'are'} enough"
    else:
        enough = f"A mean of {amount(views[at])} viewers is enough, if each image stops at a gain below {rule.limit:g}"
    cost = fixed(effort.costs[at]) if effort.costs[at] > 0 else "nothing"
    return (
        f"{enough}: that saves {1 - views[at] / views[everyone]:.0%} of the views, and costs {cost} in "
        f"{effort.score_name} ({fixed(effort.scores[at])}, against {best}).{more}"
    )


def notes(effort: Effort) -> list[str]:
    found, marks, rule = [], effort.study.volunteers, effort.rules[effort.recommended]
    if not effort.has_expert:
        found.append(
            "With no expert, the score is agreement with the catalogue from all viewers, and not accuracy. It reaches "
            "1 by construction, so it overstates the viewers that are needed, and cannot show that more would help."
        )
    viewers = (effort.study.aligned.volunteers if effort.has_expert else marks).viewers.counts
    needed = rule.limit if rule.name == FIXED else effort.views[effort.recommended]
    if viewers.max() > needed and 2 * (uncut := int((viewers <= needed).sum())) > len(viewers):
        found.append(
            f"{uncut:,} of the {len(viewers):,} scored images have no more than {amount(needed)} viewers yet. They "
            "lose nothing by that row, which flatters it. Ask again once more images have had more."
        )
    if needed >= viewers.max() and marks.viewers.counts.max() > needed:
        found.append(
            f"No scored image has more than {amount(needed)} viewers, so nothing shows that so many are enough, though "
            "the images that have them count as settled. Have the expert mark some that had more."
        )
    if None in effort.standing.gains:
        found.append("Some images have no gain, as no image in the other folds has marks by two volunteers.")
    return found


def summary(effort: Effort) -> list[str]:
    fewest, simpler = effort.rules[effort.cheapest(FIXED) or 0], []
    if effort.rules[effort.recommended].name != FIXED:
        simpler.append(f"A fixed number would need {counted(int(fewest.limit), 'viewer')}.")
    return [
        answer(effort),
        *(effort.doubts or simpler),
        f"Two halves of the viewers agree with an F1 of {fixed(effort.standing.split_half)}.",
        f"Settled images{', by a row in doubt' if effort.doubts else ''}: {sum(effort.settled):,} of "
        f"{len(effort.settled):,}",
    ]


def methods(effort: Effort) -> str:
    manifest, plan, marks = effort.manifest, effort.manifest.plan, effort.study.volunteers
    reference = "the catalogue from all viewers"
    if effort.has_expert:
        reference = f"the experts' {manifest.yardstick.reference}"
    reach = f"within a distance of {plan.max_distance:g}"
    if marks.shape.has_area:
        reach = f"at an IoU of at least {plan.min_iou:g}"
    matching = f" Objects were matched one to one ({plan.matching}), {reach}." if effort.study.counts is None else ""
    orders = len(manifest.grid.axes["order"])
    drawn = f" and in {counted(orders - 1, 'random order')} (seed {plan.seed})" if orders > 1 else ""
    units = "groups of images" if effort.study.groups else "images"
    intervals = f" Intervals are from {RESAMPLES:,} bootstrap resamples of the {units} and of the orders."
    return (
        f"With crowdsweep {manifest.crowdsweep_version}, a study of {counted(len(marks.names), 'image')} was replayed "
        f"with only each image's first viewers, in the table's order{drawn}. For each replay, the consensus method was "
        f"fitted anew to the marks that were kept, and its catalogue was scored against {reference} by "
        f"{effort.measure.meaning}.{matching} An image stopped either after a fixed number of viewers, or once its "
        "gain fell below a limit. The gain is the image's expected errors over one more than the summed skill of its "
        "viewers so far. Those errors were predicted by a logistic regression for each group of marks and a Poisson "
        "regression for the objects not yet marked. The skills and both regressions were learned from the other "
        f"{min(plan.folds, len(marks.names)) - 1} folds of images, and from no expert. "
        "Scores are means over the orders." + (intervals if manifest.folds_made >= FEWEST_IMAGES else "")
    )
