"""A sweep's methods paragraph, for a paper. Each function gives the sentences on one subject that are true of it."""

from collections.abc import Iterator, Sequence

from crowdsweep.reading.extract_record import exclusions_in_words
from crowdsweep.reading.study import crowd_in_words, expert_marks_in_words
from crowdsweep.report.words import amount, fixed, interval, listed, percent, score
from crowdsweep.sweeps import chance, validation
from crowdsweep.sweeps.advice import ANOTHER_ALGORITHM
from crowdsweep.sweeps.bootstrap import RESAMPLES
from crowdsweep.sweeps.finished import FinishedSweep, Overview, ViewerRange
from crowdsweep.sweeps.settings import even_step
from crowdsweep.sweeps.statistics import Statistics
from crowdsweep_common.clustering import own_code
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.errors import counted
from crowdsweep_common.findings import Severity, texts_of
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


def methods_paragraph(sweep: FinishedSweep, statistics: Statistics, facts: Overview) -> str:
    """What was done, and then what came of it. A sweep that is in doubt gives its doubts, and no result."""
    done = [*_study(sweep, facts), *_clustering(sweep), *_matching(sweep, facts), *_search(sweep)]
    if statistics.doubts:
        sentences = ["The scores of this sweep are in doubt, and are not fit to publish.", *statistics.doubts, *done]
    else:
        results = [*_best(sweep, statistics), *_totals(facts), *_yardsticks(sweep, statistics)]
        sentences = [*done, *results, *_held_out(sweep, statistics)]
    return " ".join([*sentences, *_other_findings(statistics)])


def _study(sweep: FinishedSweep, facts: Overview) -> Iterator[str]:
    manifest = sweep.manifest
    study = sweep.study.aligned
    if manifest.extract:
        yield exclusions_in_words(manifest.extract)
    reference = expert_marks_in_words(study.experts)
    if study.counts is not None:
        reference = f"an expert's counts ({counted(int(facts.expected), 'object')} in all)"
    yield (
        f"We tuned the clustering of {crowd_in_words(study.volunteers)} against {reference} "
        f"on {counted(facts.images, 'image')}, using crowdsweep {manifest.crowdsweep_version}."
    )
    if facts.left_out:
        yield f"We left out {counted(facts.left_out, 'other image')}, for which there was no reference."
    if facts.unseen:
        yield f"On {counted(facts.unseen, 'scored image')} that no volunteer saw, the crowd was taken to find nothing."
    if facts.viewers:
        each = "Each other image" if facts.unseen else "Each image"
        yield f"{each} had {_viewers_in_words(facts.viewers)}."
    if manifest.reading.only_class is not None:
        yield f"Only the class “{manifest.reading.only_class}” was used."
    if manifest.reading.shift:
        dx, dy = manifest.reading.shift
        yield f"Every volunteer's mark was first shifted by {dx:.12g} in x and {dy:.12g} in y."


def _viewers_in_words(viewers: ViewerRange) -> str:
    if viewers.least == viewers.most:
        return counted(viewers.most, "viewer")
    return f"from {viewers.least:,} to {viewers.most:,} viewers (median {amount(viewers.median)})"


def _clustering(sweep: FinishedSweep) -> Iterator[str]:
    plan = sweep.manifest.plan
    axes = sweep.manifest.grid.axes
    marks = sweep.study.volunteers
    algorithm = find_algorithm(plan.algorithm)
    method = algorithm.method
    if callable(method):
        method = method(marks.shape, axes)
    if plan.code:
        method += f" ({own_code.in_words(plan.code)}; random seed {plan.seed})"
    yield f"Each image's marks were clustered with {method}."
    if marks.shape.has_area:
        yield f"The distance between two {marks.shape.plural} was 1 minus their intersection over union (IoU)."
    elif "shape_weight" in axes and not plan.code:
        yield "The distance in clustering was sqrt((w·dx)² + ((2 - w)·dy)²), where w is shape_weight."
    yield from (each.method for name, each in FILTERS.items() if name in axes)
    if marks.shape.method:
        yield marks.shape.method
    elif not algorithm.weigh:  # One that weighs its marks says how.
        yield "Each group became an object, at the mean of its marks."
    if len(marks.class_names) > 1:
        yield _CLASS_MODES[plan.classes]


def _matching(sweep: FinishedSweep, facts: Overview) -> Iterator[str]:
    plan = sweep.manifest.plan
    study = sweep.study.aligned
    shape = study.volunteers.shape
    if study.counts is not None:
        return
    if shape.has_area:
        limit = f"at an IoU of {plan.min_iou:.12g} or more"
    elif shape.is_position:
        limit = f"up to a Euclidean distance of {plan.max_distance:.12g}"
    else:
        limit = f"up to a distance of {plan.max_distance:.12g}"
    partners = "expert marks"
    if study.scores_classes and len(study.class_names) > 1:
        partners += " of their own class"
    yield f"Objects were matched one to one with {partners}, {_MATCHINGS[plan.matching]}, {limit}."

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
    grid = sweep.manifest.grid
    objective = sweep.ranking.objective
    error = sweep.ranking.error
    if len(grid) == 1:
        yield f"We evaluated 1 combination by {objective.meaning}."
    else:
        axes = "; ".join(_axis_in_words(name, values) for name, values in grid.axes.items())
        tie_break = error.name if objective.high_is_good else f"the size of {error.name}"
        yield (
            f"We evaluated {len(grid):,} combinations ({axes}) and ranked them by {objective.meaning}, "
            f"breaking ties by {tie_break}, {error.meaning}."
        )
    if sweep.manifest.auto:
        yield f"The values of {listed(sweep.manifest.auto)} were derived from the study's own marks."


def _axis_in_words(name: str, values: Sequence[object]) -> str:
    step = even_step(values)
    if step is not None:
        return f"{name} from {values[0]} to {values[-1]} in steps of {step:f}"
    if len(values) > _MOST_LISTED:
        return f"{len(values):,} values of {name} from {values[0]} to {values[-1]}"
    return f"{name} {', '.join(map(str, values))}"


def _best(sweep: FinishedSweep, statistics: Statistics) -> Iterator[str]:
    ranking = sweep.ranking
    name = ranking.objective.name
    which = "The best combination" if len(ranking.grid) > 1 else "That combination"
    sentence = f"{which} ({describe(sweep.best)}) scored {score(ranking.score[ranking.best], name)}"
    if statistics.uncertainty:
        units = "the groups, widened for their number" if sweep.study.groups else "the images"
        ends = interval(statistics.uncertainty.score[0], name)
        sentence += f" (95% percentile bootstrap interval {ends}; {RESAMPLES:,} resamples of {units})"
    yield f"{sentence}."
    if len(ranking.tied) > 1:
        yield f"It tied with {counted(len(ranking.tied) - 1, 'other')} on that score."


def _totals(facts: Overview) -> Iterator[str]:
    bias = f", a count bias of {percent(facts.relative_bias)}" if facts.expected else ""
    yield f"It found {counted(facts.objects, 'object')} where the reference has {amount(facts.expected)}{bias}."
    if "precision" in facts.scores:
        precision = fixed(facts.scores["precision"])
        recall = fixed(facts.scores["recall"])
        yield f"Pooled over the images, its precision was {precision} and its recall {recall}."


def _yardsticks(sweep: FinishedSweep, statistics: Statistics) -> Iterator[str]:
    by_chance = statistics.validation.get("chance")
    if by_chance is not None:
        scored = score(by_chance, sweep.ranking.objective.name)
        yield f"By chance, {chance.method(sweep.study)}, the same objects scored {scored}."
    agreement = statistics.validation.get("expert_agreement")
    if agreement is not None:
        yield f"The mean F1 of one expert's marks against another's was {fixed(agreement)}."


def _held_out(sweep: FinishedSweep, statistics: Statistics) -> Iterator[str]:
    manifest = sweep.manifest
    held_out = statistics.validation["held_out"]
    if held_out is None or len(manifest.grid) == 1:  # With one combination, nothing was chosen.
        return
    name = sweep.ranking.objective.name
    folds = f"seed {manifest.plan.seed}"
    if manifest.reading.group_by:
        folds += f", keeping images of the same {manifest.reading.group_by} together"
    result = score(held_out, name)
    ends = statistics.validation.get("held_out_interval")
    if ends:
        result += f" (95% interval {interval(ends, name)}, {validation.METHOD})"
    yield (
        "Since the best score comes from the images used to choose the combination, we also ran "
        f"{manifest.folds_made}-fold cross-validation ({folds}): with each fold scored under the combination that was "
        f"best on the others, the held-out score was {result}."
    )


def _other_findings(statistics: Statistics) -> Iterator[str]:
    """Quoted, as they speak to the user. An author keeps those that the paper's reader should know."""
    about_this_sweep = [finding for finding in statistics.findings if finding.topic != ANOTHER_ALGORITHM]
    texts = texts_of(about_this_sweep, Severity.WARNING, Severity.NOTE)
    if texts:
        yield "crowdsweep also reported: " + " ".join(f"“{text}”" for text in texts)
