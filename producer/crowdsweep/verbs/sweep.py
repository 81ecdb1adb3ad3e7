"""`sweep`: score every combination of a grid."""

import logging
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from crowdsweep.analysis.auto import Choice, choose_from_study
from crowdsweep.options.keywords import verb
from crowdsweep.options.sweep import SweepOptions
from crowdsweep.reading.checks import note_unknown_viewers
from crowdsweep.reading.description import describe_study
from crowdsweep.reading.extract_record import find_extract_record
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.study import identify, read_study
from crowdsweep.reading.tables import Source
from crowdsweep.store import format_1
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import Dispatch, Manifest, Presentation
from crowdsweep.sweeps.completion import Execution, complete, withdraw_abandoned
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.settings import plan_of, presentation_of, reading_of, space_of
from crowdsweep.writing.files import require_distinct
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import InputError
from crowdsweep_common.evaluator import check_work
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.scoring.filters import MIN_SHARE
from crowdsweep_common.scoring.folds import possible_folds
from crowdsweep_common.scoring.scores import yardstick_for
from crowdsweep_common.study.codec import hash_study
from crowdsweep_common.study.study import Study

log = logging.getLogger("crowdsweep")

# Not None itself, which would make every caller's editor ask for a check that only `detach` needs.
_NoneIfDetached: TypeAlias = Any


@verb(SweepOptions)
def sweep(options: SweepOptions) -> SweepResult | _NoneIfDetached:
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
    volunteers, experts, out = options.volunteers, options.experts, options.out
    reading = reading_of(options)
    plan = plan_of(options, reading)
    space = space_of(plan, reading)
    given = space.parse(options.axes)
    presentation = replace(presentation_of(options, reading), report=options.report and out is not None)
    broker = Broker.parse(options.broker) if options.broker else None
    execution = Execution(broker, options.jobs, options.detach, options.progress)
    dispatch = Dispatch(broker.url() if broker else None, options.time_limit)
    if options.detach and out is None:
        raise InputError("A detached sweep needs a folder (`out`) to be collected into.")
    require_distinct([volunteers, experts], [] if out is None else [Path(out)])
    if broker:
        broker.check()

    with tempfile.TemporaryDirectory() if out is None else nullcontext(out) as path:
        folder = SweepFolder(path)
        reading, study = _read_for(folder, volunteers, experts, reading)
        study = replace(study, fitted=fit(study.volunteers, plan))
        if options.auto:
            choice = choose_from_study(study, plan, given, distance_given=options.max_distance is not None)
        else:
            choice = Choice(plan, space.with_defaults(given, study.fitted), {})
        check_work(study.aligned.volunteers, choice.plan, choice.grid.ranges)
        _announce(study, choice, reading)
        manifest = _manifest_of((volunteers, experts), reading, study, choice, presentation, dispatch)
        result = _run_in(folder, manifest, study, execution)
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
        if format_1.differs_by_blank_users(study.volunteers, then):
            study = replace(study, volunteers=then)
    return reading, study


def _announce(study: Study, choice: Choice, reading: ReadOptions) -> None:
    describe_fit(study.volunteers, choice.plan, choice.grid.ranges, study.fitted)
    describe_study(study)
    if choice.chosen:
        log.info(str(choice))
    if MIN_SHARE.axis.name in choice.grid.ranges:
        note_unknown_viewers(study.volunteers, reading)


def _manifest_of(
    sources: tuple[Source, Source],
    reading: ReadOptions,
    study: Study,
    choice: Choice,
    presentation: Presentation,
    dispatch: Dispatch,
) -> Manifest:
    volunteers, experts = sources
    return Manifest(
        inputs={
            "volunteers": identify(volunteers) | {"marks_sha256": study.volunteers.content_hash},
            "experts": identify(experts) | {"marks_sha256": study.experts.content_hash},
        },
        reading=reading,
        study_hash=hash_study(study),
        plan=choice.plan,
        grid=choice.grid,
        folds_made=possible_folds(study, choice.plan.folds),
        sums=yardstick_for(counts=study.counts is not None, shape=study.volunteers.shape).sums,
        presentation=presentation,
        dispatch=dispatch,
        auto=tuple(choice.chosen),
        extract=find_extract_record(volunteers),
    )


def _run_in(folder: SweepFolder, manifest: Manifest, study: Study, execution: Execution) -> SweepResult | None:
    """Make this the folder's sweep, and bring it to its end."""
    with folder.locked():
        earlier = folder.earlier_manifest()
        if earlier and earlier.study_hash != manifest.study_hash and folder.began_with(earlier, study):
            earlier = replace(earlier, study_hash=manifest.study_hash)
        manifest = folder.adopt(manifest, earlier)
        folder.keep_snapshot(manifest, study)
        withdraw_abandoned(folder, earlier, execution.broker)
        return complete(folder, manifest, study, folder.read_outcomes(manifest), execution)
