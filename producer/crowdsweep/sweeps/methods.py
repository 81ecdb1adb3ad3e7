"""The methods paragraph. Each function gives the sentences on one subject that are true of this sweep."""

import itertools
from collections.abc import Iterator
from decimal import Decimal

from crowdsweep.reading.extract_record import exclusions_in_words
from crowdsweep.reading.study import crowd_in_words, expert_marks_in_words
from crowdsweep.report.words import amount, fixed, interval, listed, percent
from crowdsweep.sweeps import chance
from crowdsweep.sweeps import validation as held_out
from crowdsweep.sweeps.bootstrap import RESAMPLES
from crowdsweep.sweeps.finished import FinishedSweep, Overview
from crowdsweep.sweeps.statistics import Findings
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.errors import counted
from crowdsweep_common.grid import describe
from crowdsweep_common.scoring.filters import FILTERS

_MOST_LISTED = 12
_MATCHINGS = {
    "greedy": "closest pair first",
    "optimal": "so as to make the most pairs and, of those, the ones with the least total distance",
}
_CLASS_MODES = {
    "vote": "Classes were clustered together; an object took the class with the most votes, one for each volunteer.",
    "separate": "Each class was clustered alone.",
}


def methods_paragraph(sweep: FinishedSweep, findings: Findings, facts: Overview) -> str:
    done = [*_study(sweep, facts), *_clustering(sweep), *_matching(sweep, facts), *_search(sweep)]
    if doubts := findings.validation["doubts"]:
        return " ".join(["The scores of this sweep are in doubt, and are not fit to publish.", *doubts, *done])
    return " ".join(
        [*done, *_best(sweep, findings), *_totals(facts), *_yardsticks(sweep, findings), *_held_out(sweep, findings)]
    )


def _study(sweep: FinishedSweep, facts: Overview) -> Iterator[str]:
    manifest, study = sweep.manifest, sweep.study.aligned
    marks, reading = study.volunteers, manifest.reading
    if manifest.extract:
        yield exclusions_in_words(manifest.extract)
    reference = expert_marks_in_words(study.experts)
    if study.counts is not None:
        reference = f"an expert's counts ({counted(int(facts.expected), 'object')} in all)"
    yield (
        f"We tuned the clustering of {crowd_in_words(marks)} against {reference} "
        f"on {counted(facts.images, 'image')}, using crowdsweep {manifest.crowdsweep_version}."
    )
    if facts.left_out:
        yield f"We left out {counted(facts.left_out, 'other image')}, for which there was no reference."
    if facts.unseen:
        yield f"On {counted(facts.unseen, 'scored image')} that no volunteer saw, the crowd was taken to find nothing."
    if viewers := facts.viewers:
        spread = f"from {viewers.least:,} to {viewers.most:,} viewers (median {amount(viewers.median)})"
        each = "Each other image" if facts.unseen else "Each image"
        yield f"{each} had {counted(viewers.most, 'viewer') if viewers.least == viewers.most else spread}."
    if reading.only_class is not None:
        yield f"Only the class “{reading.only_class}” was used."
    if reading.shift:
        dx, dy = reading.shift
        yield f"Every volunteer's mark was first shifted by {dx:.12g} in x and {dy:.12g} in y."


def _clustering(sweep: FinishedSweep) -> Iterator[str]:
    plan, axes, marks = sweep.manifest.plan, sweep.manifest.grid.axes, sweep.study.volunteers
    algorithm = find_algorithm(plan.algorithm)
    method = algorithm.method(marks.shape, axes) if callable(algorithm.method) else algorithm.method
    yield f"Each image's marks were clustered with {method}."
    if marks.shape.has_area:
        yield f"The distance between two {marks.shape.plural} was 1 minus their intersection over union (IoU)."
    elif "shape_weight" in axes:
        yield "The distance in clustering was sqrt((w·dx)² + ((2 - w)·dy)²), where w is shape_weight."
    yield from (each.method for name, each in FILTERS.items() if name in axes)
    if marks.shape.method:
        yield marks.shape.method
    elif not algorithm.weigh:  # One that weighs its marks says how.
        yield "Each group became an object, at the mean of its marks."
    if len(marks.class_names) > 1:
        yield _CLASS_MODES[plan.classes]


def _matching(sweep: FinishedSweep, facts: Overview) -> Iterator[str]:
    plan, study = sweep.manifest.plan, sweep.study.aligned
    if study.counts is not None:
        return
    limit = f"up to a {'Euclidean ' * study.volunteers.shape.is_position}distance of {plan.max_distance:.12g}"
    if study.volunteers.shape.has_area:
        limit = f"at an IoU of {plan.min_iou:.12g} or more"
    alike = " of their own class" if study.scores_classes and len(study.class_names) > 1 else ""
    yield f"Objects were matched one to one with expert marks{alike}, {_MATCHINGS[plan.matching]}, {limit}."
    if study.volunteers.classes is not None and not study.scores_classes:
        yield "The expert marks had no classes, so the scores take no notice of class."
    if study.has_several_experts:
        yield "An image with several experts was scored against each, and its scores and counts are the means."
    if sweep.manifest.reading.pool_experts:
        yield "The expert marks on an image were taken as one set, whoever made them."
    if facts.empty_images:
        fate = "any object there counts as false"
        if sweep.ranking.objective.name == "F1":
            fate = "such an image has an F1 of 0, whatever is found there"
        yield f"The reference was empty on {amount(facts.empty_images)} of the images; {fate}."


def _search(sweep: FinishedSweep) -> Iterator[str]:
    grid, objective, error = sweep.manifest.grid, sweep.ranking.objective, sweep.ranking.error
    axes = "; ".join(_axis_in_words(name, values) for name, values in grid.axes.items())
    if len(grid) == 1:
        yield f"We evaluated 1 combination by {objective.meaning}."
    else:
        tie_break = error.name if objective.high_is_good else f"the size of {error.name}"
        yield (
            f"We evaluated {len(grid):,} combinations ({axes}) and ranked them by {objective.meaning}, "
            f"breaking ties by {tie_break}, {error.meaning}."
        )
    if sweep.manifest.auto:
        yield f"The values of {listed(sweep.manifest.auto)} were derived from the study's own marks."


def _axis_in_words(name: str, values: tuple[float, ...]) -> str:
    steps = {Decimal(str(high)) - Decimal(str(low)) for low, high in itertools.pairwise(values)}
    if len(values) > 2 and len(steps) == 1:
        return f"{name} from {values[0]} to {values[-1]} in steps of {steps.pop().normalize():f}"
    if len(values) > _MOST_LISTED:
        return f"{len(values):,} values of {name} from {values[0]} to {values[-1]}"
    return f"{name} {', '.join(map(str, values))}"


def _best(sweep: FinishedSweep, findings: Findings) -> Iterator[str]:
    ranking, within = sweep.ranking, ""
    if findings.uncertainty:
        units = "the groups, widened for their number" if sweep.study.groups else "the images"
        ends = interval(findings.uncertainty.score[0])
        within = f" (95% percentile bootstrap interval {ends}; {RESAMPLES:,} resamples of {units})"
    which = "The best combination" if len(ranking.grid) > 1 else "That combination"
    yield f"{which} ({describe(sweep.best)}) scored {fixed(ranking.score[ranking.best])}{within}."
    if findings.ties > 1:
        yield f"It tied with {counted(findings.ties - 1, 'other')} on that score."


def _totals(facts: Overview) -> Iterator[str]:
    bias = f", a count bias of {percent(facts.relative_bias)}" if facts.expected else ""
    yield f"It found {counted(facts.objects, 'object')} where the reference has {amount(facts.expected)}{bias}."
    if "precision" in facts.scores:
        precision, recall = (fixed(facts.scores[name]) for name in ("precision", "recall"))
        yield f"Pooled over the images, its precision was {precision} and its recall {recall}."


def _yardsticks(sweep: FinishedSweep, findings: Findings) -> Iterator[str]:
    if (by_chance := findings.validation["chance"]) is not None:
        yield f"By chance, {chance.method(sweep.study)}, the same objects scored {fixed(by_chance)}."
    if (agreement := findings.validation.get("expert_agreement")) is not None:
        yield f"The mean F1 of one expert's marks against another's was {fixed(agreement)}."


def _held_out(sweep: FinishedSweep, findings: Findings) -> Iterator[str]:
    manifest, validation = sweep.manifest, findings.validation
    if validation["held_out"] is not None and len(manifest.grid) > 1:  # With one, nothing was chosen.
        group_by, ends = manifest.reading.group_by, validation["held_out_interval"]
        grouped = f", keeping images of the same {group_by} together" if group_by else ""
        within = f" (95% interval {interval(ends)}, {held_out.METHOD})" if ends else ""
        yield (
            "Since the best score comes from the images used to choose the combination, we also ran "
            f"{manifest.folds_made}-fold cross-validation (seed {manifest.plan.seed}{grouped}): with each fold scored "
            f"under the combination that was best on the others, the held-out score was "
            f"{fixed(validation['held_out'])}{within}."
        )
