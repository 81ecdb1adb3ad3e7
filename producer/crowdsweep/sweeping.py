"""`sweep` and `collect`."""

import logging
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from crowdsweep.analysis.validation import possible_folds
from crowdsweep.completion import Execution, complete, write_outputs
from crowdsweep.output import PathLike
from crowdsweep.reading.description import describe_study
from crowdsweep.reading.study import identify, read_study, split_options
from crowdsweep.reading.tables import Source
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import Manifest
from crowdsweep.store.settings import Settings
from crowdsweep.sweep_result import SweepResult
from crowdsweep_common import SCORING_VERSION
from crowdsweep_common.clustering.labelling import check_labelling
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import AxisValues
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.study.codec import hash_study

log = logging.getLogger("crowdsweep")


@overload
def sweep(volunteers: Source, experts: Source, *, detach: Literal[False] = False, **options: Any) -> SweepResult: ...
@overload
def sweep(volunteers: Source, experts: Source, *, detach: bool, **options: Any) -> SweepResult | None: ...
def sweep(
    volunteers: Source,
    experts: Source,
    *,
    out: PathLike | None = None,
    min_samples: AxisValues | None = None,
    epsilon: AxisValues | None = None,
    shape_weight: AxisValues | None = None,
    algorithm: str = Settings.algorithm,
    max_distance: float = Settings.max_distance,
    min_f1: float = Settings.min_f1,
    objective: str = Settings.objective,
    folds: int = Settings.folds,
    group_by: str | None = None,
    seed: int = Settings.seed,
    engine: str = Settings.engine,
    jobs: int | None = None,
    broker: str | None = None,
    detach: bool = False,
    time_limit: float = Settings.time_limit,
    report: bool = True,
    images: PathLike | None = None,
    progress: bool = False,
    **options: Any,
) -> SweepResult | None:
    """Score every combination of a grid, as `crowdsweep sweep` does.

    Both tables are paths or DataFrames. An axis is a number, numbers, or text such as "4:24:2".
    `options` takes the other axes (`min_volunteers`, `min_cluster_size`) and the reader's options
    (`image_column`, `x_column`, `y_column`, `user_column`, `encoding`, `decimal`, `skip_bad_rows`).

    With `out` the sweep is kept in that folder and can be resumed; without, nothing is kept. With
    `detach` the result is None while tasks are outstanding, and `collect` finishes later. Raises
    InputError for bad options or input, and IncompleteSweepError if the sweep stops short.
    """
    axes, reading = split_options(
        {"min_samples": min_samples, "epsilon": epsilon, "shape_weight": shape_weight} | options
    )
    grid = find_algorithm(algorithm).grid(axes)
    settings = Settings(
        algorithm=algorithm,
        engine=engine,
        max_distance=max_distance,
        min_f1=min_f1,
        objective=objective,
        folds=folds,
        group_by=group_by,
        seed=seed,
        time_limit=time_limit,
        report=bool(report) and out is not None,
        images=_picture_folder(images),
    )
    execution = Execution(Broker.parse(broker) if broker else None, jobs, detach, progress)
    if detach and out is None:
        raise InputError("A detached sweep needs a folder (`out`) to be collected into.")
    if execution.broker:
        execution.broker.check()

    study = read_study(volunteers, experts, replace(reading, group_by=group_by))
    describe_study(study)
    check_labelling(study.aligned.volunteers, algorithm, engine, grid.ranges)
    inputs = {
        "volunteers": identify(volunteers) | {"marks_sha256": study.volunteers.content_hash},
        "experts": identify(experts) | {"marks_sha256": study.experts.content_hash},
    }
    address = execution.broker.url() if execution.broker else None
    manifest = Manifest(inputs, hash_study(study), possible_folds(study, settings.folds), grid, settings, address)
    with ExitStack() as stack:
        folder = SweepFolder(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        stack.enter_context(folder.locked())
        manifest = _adopt(folder, manifest, execution)
        folder.keep_snapshot(manifest, study)
        return complete(folder, manifest, study, folder.read_outcomes(manifest), execution)


def collect(
    folder: PathLike,
    *,
    local: bool = False,
    broker: str | None = None,
    jobs: int | None = None,
    min_f1: float | None = None,
    objective: str | None = None,
    report: bool | None = None,
    progress: bool = False,
) -> SweepResult:
    """Finish the sweep in a folder, or write a finished one's tables again, as `crowdsweep collect` does.

    What is missing goes through the broker that the sweep was sent to, unless `local` is set.
    Options left as None keep the values that the folder has.
    """
    sweep_folder = SweepFolder(folder)
    sweep_folder.read_manifest()  # Before the lock, which would create a mistyped folder.
    with sweep_folder.locked():
        manifest = sweep_folder.read_manifest()
        settings = manifest.settings.changed(min_f1=min_f1, objective=objective, report=report)
        study, outcomes = sweep_folder.read_study(manifest), sweep_folder.read_outcomes(manifest)
        manifest = replace(manifest, settings=settings)
        chosen = None
        if not outcomes.done.all():
            manifest = replace(manifest, scoring_version=SCORING_VERSION)
            if not local and (chosen := manifest.find_broker(broker)):
                try:
                    chosen.check()
                except InputError as error:
                    raise InputError(f"{error} With --local, the rest is computed here instead.") from None
                manifest = replace(manifest, broker=chosen.url())
        execution = Execution(chosen, jobs, progress=progress)
        result = complete(sweep_folder, _adopt(sweep_folder, manifest, execution), study, outcomes, execution)
        assert result is not None
        return result


def rewrite_report(folder: PathLike, images: PathLike | None) -> Path:
    sweep_folder = SweepFolder(folder)
    sweep_folder.read_manifest()
    with sweep_folder.locked():
        manifest = sweep_folder.read_manifest()
        manifest = replace(manifest, settings=manifest.settings.changed(report=True, images=_picture_folder(images)))
        write_outputs(sweep_folder, manifest, sweep_folder.read_study(manifest), sweep_folder.read_outcomes(manifest))
        sweep_folder.adopt(manifest)
    return sweep_folder.report


def _adopt(folder: SweepFolder, manifest: Manifest, execution: Execution) -> Manifest:
    """Tasks left on a broker that the sweep no longer uses would only hold up other sweeps."""
    earlier = folder.read_manifest() if folder.manifest_file.exists() else None
    manifest = folder.adopt(manifest)
    if earlier and earlier.sweep_id and earlier.find_broker() != execution.broker:
        from crowdsweep.executors.fleet.status import cancel

        try:
            log.info(f"Withdrew {cancel(earlier):,} queued tasks from {earlier.broker}.")
        except InputError:
            log.warning(
                f"Any tasks still queued at {earlier.broker} could not be withdrawn. They do no harm to this sweep."
            )
    return manifest


def _picture_folder(images: PathLike | None) -> str | None:
    if images is not None and not Path(images).is_dir():
        raise InputError(f"--images: {images} is not a folder.")
    return None if images is None else str(Path(images).resolve())
