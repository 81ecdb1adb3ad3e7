"""`sweep`: score every combination of a grid against the experts."""

from dataclasses import replace

from crowdsweep.executors.executor import Job
from crowdsweep.options import say_chosen, verb
from crowdsweep.reading.checks import note_unknown_viewers
from crowdsweep.reading.defaults import choose_reading
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import describe_study, read_both
from crowdsweep.reading.tables import Source
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import Dispatch, Manifest
from crowdsweep.store.review_folder import evenly_drawn, scored_against
from crowdsweep.sweeps.defaults import choose_for_sweep
from crowdsweep.sweeps.options import SweepOptions
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.running import NoneIfDetached, kept_or_temporary, provenance, resume_study, run_in, where_it_runs
from crowdsweep.sweeps.settings import plan_of, presentation_of, space_of
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.clustering.own_code import require_importable
from crowdsweep_common.evaluator import check_work, try_own_algorithm
from crowdsweep_common.findings import gathering
from crowdsweep_common.scoring.filters import MIN_SHARE
from crowdsweep_common.scoring.scores import yardstick_for
from crowdsweep_common.scoring.sums import possible_folds
from crowdsweep_common.study.study import Study


@verb(SweepOptions)
def sweep(options: SweepOptions) -> SweepResult | NoneIfDetached:
    """Score every combination of a grid against the experts, as `crowdsweep sweep` does.

    Tables are paths or DataFrames. An axis is a number, numbers, or text such as "4:24:2". What is left out is chosen
    from the study. Without `out`, nothing is kept.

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
    execution, dispatch = where_it_runs(options, [options.volunteers, options.experts], options.out)
    with kept_or_temporary(options.out) as path:
        folder = SweepFolder(path)
        with gathering() as findings:
            job = _prepare(options, dispatch, folder)
        job = replace(job, manifest=replace(job.manifest, findings=tuple(findings)))
        result = run_in(folder, job, execution, SweepResult)
    if result and options.out is None:
        result.folder = None
    return result


def _read(volunteers: Source, experts: Source, reading: ReadOptions) -> tuple[Study, bool]:
    """The study, and whether its tool showed photographs as they are stored, which the report must then do too."""
    study, table = read_both(volunteers, experts, reading)
    return evenly_drawn(study, experts), table.facts.ignores_exif


def _prepare(options: SweepOptions, dispatch: Dispatch, folder: SweepFolder) -> Job:
    """Read the study, and choose what was left out."""
    earlier = folder.earlier_manifest()
    experts = scored_against(options.experts)
    reading, chosen = choose_reading(options, options.volunteers, experts, earlier.reading if earlier else None)
    plan = plan_of(options, reading)
    given_axes = space_of(plan, reading).parse(options.given_axes)
    presentation = presentation_of(options, reading)
    if dispatch.broker:
        require_importable(plan.algorithm)

    resumed = earlier and resume_study(folder, earlier, options.volunteers, experts, reading, plan)
    if resumed:
        study, origin = resumed
        whole = study
    else:
        whole, ignores_exif = _read(options.volunteers, experts, reading)
        study = replace(_scored_part(whole), fitted=fit(whole.volunteers, plan, given_axes))
        origin = provenance(options.volunteers, experts, whole, kept=study)
        if ignores_exif:
            origin["inputs"]["volunteers"]["ignores_exif"] = True

    choice = choose_for_sweep(study.aligned, plan, given_axes, options.given, earlier)
    chosen |= choice.chosen
    check_work(study.aligned.volunteers, choice.plan, choice.grid.ranges)
    if options.detach:
        try_own_algorithm(study.aligned.volunteers, choice.plan, choice.grid[0])
    if not resumed:
        describe_fit(whole.volunteers, choice.plan, choice.grid.ranges, study.fitted)
        describe_study(whole, pooled=choice.objective != "F1")
        if MIN_SHARE.axis.name in choice.grid.ranges:
            note_unknown_viewers(whole.volunteers, reading)
    say_chosen(chosen)

    has_report = options.report and options.out is not None
    manifest = Manifest(
        **origin,
        reading=reading,
        plan=choice.plan,
        grid=choice.grid,
        folds_made=possible_folds(study, choice.plan.folds),
        sums=yardstick_for(counts=study.counts is not None, shape=study.volunteers.shape).sums,
        presentation=replace(presentation, objective=choice.objective, report=has_report),
        dispatch=dispatch,
        chosen=chosen,
        auto=choice.measured,
    )
    return Job(manifest, study)


def _scored_part(study: Study) -> Study:
    """Without the images that no expert saw. They may be nearly all of a very large table, and no task needs them."""
    of_experts = set(study.experts.names)
    scored = [name for name in study.volunteers.names if name in of_experts]
    if len(scored) == len(study.volunteers.names):
        return study
    return replace(study, volunteers=study.volunteers.select(scored))
