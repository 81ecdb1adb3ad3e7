"""`sweep`: score every combination of a grid."""

from dataclasses import replace

from crowdsweep.executors.executor import Job
from crowdsweep.options import verb
from crowdsweep.reading.checks import note_unknown_viewers
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import describe_study, read_study
from crowdsweep.reading.tables import Source
from crowdsweep.store import migration
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import Manifest
from crowdsweep.store.review_folder import scored_against
from crowdsweep.sweeps.defaults import Choice, choose_from_study
from crowdsweep.sweeps.options import SweepOptions
from crowdsweep.sweeps.result import SweepResult, conclude_sweep
from crowdsweep.sweeps.running import NoneIfDetached, kept_or_temporary, provenance, run_in, where_it_runs
from crowdsweep.sweeps.settings import plan_of, presentation_of, reading_of, space_of
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.evaluator import check_work
from crowdsweep_common.log import log
from crowdsweep_common.scoring.filters import MIN_SHARE
from crowdsweep_common.scoring.scores import yardstick_for
from crowdsweep_common.scoring.sums import possible_folds
from crowdsweep_common.study.study import Study


@verb(SweepOptions)
def sweep(options: SweepOptions) -> SweepResult | NoneIfDetached:
    """Score every combination of a grid against the experts, as `crowdsweep sweep` does.

    Tables are paths or DataFrames. An axis is a number, numbers, or text such as "4:24:2". Without `out`, nothing
    is kept.

    Returns
    -------
    SweepResult
        With `detach`, None while tasks are outstanding; `collect` finishes later.

    Raises
    ------
    InputError
        For bad options or input.
    IncompleteSweepError
        If the sweep stops short. Finished work is kept in `out`.

    Examples
    --------
    >>> result = crowdsweep.sweep(volunteers, experts, min_samples="3:5", epsilon=[8, 12], shape_weight=1)
    >>> len(result.all), list(result.pareto)
    (6, ['F1', 'delta', 'min_samples', 'epsilon', 'shape_weight'])
    """
    volunteers, experts, out = options.volunteers, scored_against(options.experts), options.out
    reading = reading_of(options)
    plan = plan_of(options, reading)
    space = space_of(plan, reading)
    given = space.parse(options.axes)
    presentation = replace(presentation_of(options, reading), report=options.report and out is not None)
    execution, dispatch = where_it_runs(options, [volunteers, experts], out)

    with kept_or_temporary(out) as path:
        folder = SweepFolder(path)
        reading, study = _read_for(folder, volunteers, experts, reading)
        study = replace(study, fitted=fit(study.volunteers, plan))
        if options.auto:
            choice = choose_from_study(study, plan, given, distance_given=options.max_distance is not None)
        else:
            choice = Choice(plan, space.with_defaults(given, study.fitted), {})
        check_work(study.aligned.volunteers, choice.plan, choice.grid.ranges)
        _announce(study, choice, reading)
        manifest = Manifest(
            **provenance(volunteers, experts, study),
            reading=reading,
            plan=choice.plan,
            grid=choice.grid,
            folds_made=possible_folds(study, choice.plan.folds),
            sums=yardstick_for(counts=study.counts is not None, shape=study.volunteers.shape).sums,
            presentation=presentation,
            dispatch=dispatch,
            auto=tuple(choice.chosen),
        )
        result = run_in(folder, Job(manifest, study), execution, conclude_sweep)
    if result and out is None:
        result.folder = None
    return result


def _read_for(
    folder: SweepFolder, volunteers: Source, experts: Source, reading: ReadOptions
) -> tuple[ReadOptions, Study]:
    """The study, read as it was when the folder began."""
    earlier = folder.earlier_manifest()
    if earlier is None or earlier.first_format != 1 or reading.count_column:
        return reading, read_study(volunteers, experts, reading)
    log.info(f"{folder.path} began in format 1, so any several experts of an image stay pooled.")
    reading = replace(reading, pool_experts=True)
    study = read_study(volunteers, experts, reading)
    if earlier.inputs["volunteers"]["marks_sha256"] != study.volunteers.content_hash:
        then = folder.read_study(earlier).volunteers
        if migration.differs_by_blank_users(study.volunteers, then):
            study = replace(study, volunteers=then)
    return reading, study


def _announce(study: Study, choice: Choice, reading: ReadOptions) -> None:
    describe_fit(study.volunteers, choice.plan, choice.grid.ranges, study.fitted)
    describe_study(study)
    if choice.chosen:
        log.info(str(choice))
    if MIN_SHARE.axis.name in choice.grid.ranges:
        note_unknown_viewers(study.volunteers, reading)
