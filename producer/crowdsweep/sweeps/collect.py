"""`collect` and `write_report`: the verbs that finish the folder of a sweep or an effort, and write its report."""

from copy import copy
from dataclasses import replace
from pathlib import Path

from crowdsweep.executors.executor import Job
from crowdsweep.options import verb
from crowdsweep.shared_options import RankingOptions
from crowdsweep.store.folder import SweepFolder, open_folder
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.loading import OrAnEffort, folder_of, load, result_type_of
from crowdsweep.sweeps.options import CollectOptions, ReportOptions
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.running import Execution, complete, find_progress, hand_over, withdraw_abandoned
from crowdsweep.sweeps.settings import picture_folder, presentation_of
from crowdsweep.sweeps.stored import StoredResult
from crowdsweep.writing.files import require_distinct
from crowdsweep_common.clustering.own_code import include_all
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.kinds import EFFORT
from crowdsweep_common.queue.broker import Broker


@verb(CollectOptions)
def collect(options: CollectOptions) -> SweepResult | OrAnEffort:
    """Finish the sweep in a folder, or rank a finished one anew, as `crowdsweep collect` does.

    `objective`, `min_f1` and `report` keep the values that the folder has, unless they are given. If neither of the
    first two changes, a finished folder gives its stored result.

    Returns
    -------
    SweepResult
        For the folder of an effort, its EffortResult.

    Examples
    --------
    >>> _ = crowdsweep.sweep(volunteers, experts, out="run", shape_weight=1, report=False)
    >>> crowdsweep.collect("run", objective="pooled_F1").validation["objective"]
    'pooled_F1'
    """
    folder = open_folder(options.folder)
    folder.read_manifest()  # Before the lock, which would create a mistyped folder.
    ranking_options = options.among(RankingOptions)
    if folder.kind is EFFORT and ranking_options:
        raise InputError(f"{option_name(min(ranking_options))} concerns a sweep, and {folder.path} holds an effort.")
    result_type = result_type_of(folder)
    include_all(options.include)

    with folder.locked():
        earlier = folder.read_manifest()
        manifest = replace(earlier, presentation=presentation_of(options, earlier.reading, earlier.presentation))
        recompute = options.recompute or manifest.decides_tables != earlier.decides_tables
        outcomes, stored = find_progress(folder, manifest, result_type, recompute=recompute)
        if stored:
            withdraw_abandoned(folder, earlier, None)
            return hand_over(folder, stored)

        study = folder.read_study(manifest)
        broker = None
        if not outcomes.done.all() and not options.local:
            broker = _reachable_broker(manifest, options.broker)
        if broker:
            manifest = replace(manifest, dispatch=replace(manifest.dispatch, broker=broker.url()))
        execution = Execution(broker, options.jobs, progress=options.progress)
        manifest = folder.adopt(manifest, earlier)
        withdraw_abandoned(folder, earlier, broker)
        return complete(folder, Job(manifest, study), outcomes, execution, result_type)


def _reachable_broker(manifest: Manifest, given: str | None) -> Broker | None:
    broker = manifest.dispatch.find_broker(given)
    if broker is None:
        return None
    try:
        broker.check()
    except InputError as error:
        raise InputError(f"{error} With --local, the rest is computed here instead.") from None
    return broker


@verb(ReportOptions)
def write_report(options: ReportOptions) -> Path:
    """Write a finished sweep's report, as `crowdsweep report` does.

    Returns
    -------
    Path
        The page.

    Examples
    --------
    >>> result = crowdsweep.sweep(volunteers, experts, shape_weight=1)
    >>> crowdsweep.write_report(result, "report.html").exists()
    True
    """
    source = options.sweep
    folder = folder_of(source)
    pictures = picture_folder(options.images)
    if folder and options.out is None and not isinstance(source, StoredResult):
        return _write_into(folder, pictures)

    if options.out is not None:
        page = Path(options.out)
    elif folder:
        page = folder.report
    else:
        raise InputError("This sweep has no folder, so name the page to write: write_report(result, 'report.html').")
    if folder:
        require_distinct([file for file in folder.files if file != folder.report], [page])
    result = source if isinstance(source, StoredResult) else load(source)
    _with_report(result, pictures).write_page(page)
    return page


def _write_into(folder: SweepFolder, pictures: str | None) -> Path:
    """Write the folder's own report. From then on the folder keeps it up to date, with these pictures."""
    folder.read_manifest()  # Before the lock, which would create a mistyped folder.
    with folder.locked():
        result = _with_report(load(folder.path), pictures)
        result.write_page(folder.report)
        folder.write_manifest(result.manifest)
    return folder.report


def _with_report(result: StoredResult, pictures: str | None) -> StoredResult:
    """A copy of the result, whose manifest asks for a report on these pictures."""
    shown = result.manifest.presentation
    shown = replace(shown, report=True, images=pictures or shown.images)
    result = copy(result)
    result.manifest = replace(result.manifest, presentation=shown)
    return result
