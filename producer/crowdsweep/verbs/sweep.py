"""`sweep`: score every combination of a grid."""

import logging
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from crowdsweep.analysis.auto import Choice, choose_from_study
from crowdsweep.reading.checks import note_unknown_viewers
from crowdsweep.reading.description import describe_study
from crowdsweep.reading.extract_record import find_extract_record
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.study import identify, read_study
from crowdsweep.reading.tables import Source
from crowdsweep.store import format_1
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import DEFAULT_TIME_LIMIT, Dispatch, Manifest, Presentation
from crowdsweep.sweeps.completion import Execution, complete, withdraw_abandoned
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.settings import Options, space_of
from crowdsweep.writing.files import PathLike, require_distinct
from crowdsweep_common.axes import AxisValues
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import InputError
from crowdsweep_common.evaluator import check_work
from crowdsweep_common.plan import Plan
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.scoring.filters import MIN_SHARE
from crowdsweep_common.scoring.folds import possible_folds
from crowdsweep_common.scoring.scores import yardstick_for
from crowdsweep_common.study.codec import hash_study
from crowdsweep_common.study.study import Study

log = logging.getLogger("crowdsweep")

# Not None itself, which would make every caller's editor ask for a check that only `detach` needs.
_NoneIfDetached: TypeAlias = Any


def sweep(
    volunteers: Source,
    experts: Source,
    *,
    out: PathLike | None = None,
    algorithm: str = Plan.algorithm,
    auto: bool = False,
    min_samples: AxisValues | None = None,
    epsilon: AxisValues | None = None,
    shape_weight: AxisValues | None = None,
    min_cluster_size: AxisValues | None = None,
    cluster_selection_epsilon: AxisValues | None = None,
    radius: AxisValues | None = None,
    skill: AxisValues | None = None,
    min_volunteers: AxisValues | None = None,
    min_share: AxisValues | None = None,
    max_distance: float | None = None,
    min_iou: float | None = None,
    matching: str | None = None,
    objective: str | None = None,
    min_f1: float | None = None,
    shape: str = ReadOptions.shape,
    class_column: str | None = None,
    classes: str = Plan.classes,
    only_class: str | None = None,
    viewers_column: str | None = None,
    count_column: str | None = None,
    pool_experts: bool = False,
    shift: str | tuple[float, float] | None = None,
    folds: int = Plan.folds,
    group_by: str | None = None,
    seed: int = Plan.seed,
    report: bool = True,
    images: PathLike | None = None,
    engine: str = Plan.engine,
    jobs: int | None = None,
    progress: bool = False,
    broker: str | None = None,
    detach: bool = False,
    time_limit: float = DEFAULT_TIME_LIMIT,
    image_column: str | None = None,
    x_column: str | None = None,
    y_column: str | None = None,
    width_column: str | None = None,
    height_column: str | None = None,
    r_column: str | None = None,
    user_column: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    skip_bad_rows: bool = False,
    **axes: AxisValues,
) -> SweepResult | _NoneIfDetached:
    """Score every combination of a grid against the experts, as `crowdsweep sweep` does.

    Parameters
    ----------
    volunteers, experts : path or DataFrame
        Tables with the columns `file_rad` (the image's name), `x`, `y` and perhaps `user`.
    out : path, optional
        The folder that keeps the sweep, and from which the same call resumes. Without it nothing is kept.
    algorithm : {"dbscan", "hdbscan", "consensus"}
    auto : bool
        Takes `max_distance` and the algorithm's axes, where they are not given, from the study.
    min_samples, epsilon, shape_weight, min_cluster_size, cluster_selection_epsilon, radius, skill : optional
        The algorithm's axes: each a number, numbers, or text such as "4:24:2".
    min_volunteers, min_share : optional
        Further axes, which drop the objects of too few volunteers, or of too small a share of the viewers.
    max_distance : float, default 100
        The longest match between points.
    min_iou : float, default 0.5
        The least overlap of a match between boxes or circles.
    matching : {"greedy", "optimal"}, default "greedy"
    objective : {"F1", "pooled_F1", "pair_F"}, or with counts {"count_rmse", "count_mae"}
        The score that ranks the rows; by default the first.
    min_f1 : float, default 0.5
        `results` keeps the rows whose objective is above this.
    shape : {"point", "box", "circle"}
        Boxes have the further columns `width` and `height`; circles, `r`.
    class_column : str, optional
        The column of each mark's class.
    classes : {"vote", "separate"}
        Whether an object takes its marks' most common class, or each class is clustered alone.
    only_class : str, optional
        Keeps this class's marks alone.
    viewers_column : str, optional
        The volunteers' column that says how many people saw the image.
    count_column : str, optional
        The experts' column of counts, where they gave a count for each image and no positions.
    pool_experts : bool
        Takes several experts on an image as one.
    shift : (dx, dy), optional
        Is added to every volunteer's mark.
    folds, group_by, seed
        For the held-out score: the number of folds, the experts' column whose groups stay together, and the seed.
    report : bool
        Whether to write report.html into `out`.
    images : path, optional
        A folder of pictures, on which the report draws the marks.
    engine : {"fast", "sklearn"}
    jobs : int, default all cores
    progress : bool
        Whether to show a progress bar.
    broker, detach, time_limit
        For a fleet: its Redis's URL, whether to return once the tasks are sent, and the seconds allowed for each.
    image_column, x_column, y_column, width_column, height_column, r_column, user_column : str, optional
        Other names for the usual columns.
    encoding, decimal, skip_bad_rows
        For text files: their encoding, their decimal sign, and whether to drop bad rows rather than stop.
    **axes
        The axes of an algorithm that you have added.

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
    options = Options(locals())
    reading = options.reading()
    plan = options.plan(reading)
    space = space_of(plan, reading)
    given = space.parse(options.axes)
    presentation = replace(options.presentation(reading), report=bool(report) and out is not None)
    execution = Execution(Broker.parse(broker) if broker else None, jobs, detach, progress)
    dispatch = Dispatch(execution.broker.url() if execution.broker else None, time_limit)
    if detach and out is None:
        raise InputError("A detached sweep needs a folder (`out`) to be collected into.")
    require_distinct([volunteers, experts], [] if out is None else [Path(out)])
    if execution.broker:
        execution.broker.check()

    with tempfile.TemporaryDirectory() if out is None else nullcontext(out) as path:
        folder = SweepFolder(path)
        reading, study = _read_for(folder, volunteers, experts, reading)
        study = replace(study, fitted=fit(study.volunteers, plan))
        if auto:
            choice = choose_from_study(study, plan, given, distance_given=max_distance is not None)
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
        sums=yardstick_for(counts=study.counts is not None).sums,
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
