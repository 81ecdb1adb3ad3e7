"""`collect`: finish the sweep in a folder."""

from dataclasses import replace
from pathlib import Path

from crowdsweep.efforts.page import write_effort_page
from crowdsweep.efforts.result import EffortResult, conclude_effort
from crowdsweep.executors.executor import Job
from crowdsweep.options import verb
from crowdsweep.shared_options import RankingOptions
from crowdsweep.store.folder import Kept, SweepFolder, open_folder
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.loading import OrAnEffort, finished_sweep, folder_of, load
from crowdsweep.sweeps.options import CollectOptions, ReportOptions
from crowdsweep.sweeps.page import write_page
from crowdsweep.sweeps.result import SweepResult, conclude_sweep, write_outputs
from crowdsweep.sweeps.running import Execution, complete, withdraw_abandoned
from crowdsweep.sweeps.settings import picture_folder, presentation_of
from crowdsweep.writing.files import PathLike, require_distinct
from crowdsweep_common import __version__
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.kinds import EFFORT, SWEEP

# `write_report`: the page of a finished sweep.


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
    given, out = options.sweep, options.out
    folder, pictures = folder_of(given), picture_folder(options.images)
    if out is None and folder and folder.kind is SWEEP and not isinstance(given, Kept):
        return _write_into(folder, pictures)
    page, result = _page_for(folder, out), given if isinstance(given, SweepResult | EffortResult) else load(given)
    if isinstance(result, EffortResult):
        write_effort_page(page, result._effort)
    else:
        write_page(page, _with_report(finished_sweep(result), pictures), result._findings)
    return page


def _page_for(folder: SweepFolder | None, out: PathLike | None) -> Path:
    if out is None and folder is None:
        raise InputError("This sweep has no folder, so name the page to write: write_report(result, 'report.html').")
    page = folder.report if folder and out is None else Path(str(out))
    require_distinct([file for file in folder.files if file != folder.report] if folder else [], [page])
    return page


def _write_into(folder: SweepFolder, pictures: str | None) -> Path:
    """The folder then keeps its report and its pictures up to date."""
    folder.read_manifest()  # Before the lock, which would create a mistyped folder.
    with folder.locked():
        sweep = _with_report(finished_sweep(folder.path), pictures)
        write_outputs(folder, sweep)
        folder.write_manifest(sweep.manifest)
    return folder.report


def _with_report(sweep: FinishedSweep, pictures: str | None) -> FinishedSweep:
    shown = sweep.manifest.presentation
    shown = replace(shown, report=True, images=pictures or shown.images)
    return replace(sweep, manifest=replace(sweep.manifest, presentation=shown))


@verb(CollectOptions)
def collect(options: CollectOptions) -> SweepResult | OrAnEffort:
    """Finish the sweep in a folder, or write a finished one's tables again, as `crowdsweep collect` does.

    `objective`, `min_f1` and `report` keep the values that the folder has, unless they are given.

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
    sweep_folder = open_folder(options.folder)
    is_effort = sweep_folder.read_manifest().kind is EFFORT  # Before the lock, which would create a mistyped folder.
    if is_effort and (ranking := options.among(RankingOptions)):
        raise InputError(f"{option_name(min(ranking))} concerns a sweep, and {sweep_folder.path} holds an effort.")
    with sweep_folder.locked():
        earlier = sweep_folder.read_manifest()
        manifest = replace(earlier, presentation=presentation_of(options, earlier.reading, earlier.presentation))
        study, outcomes = sweep_folder.read_study(manifest), sweep_folder.read_outcomes(manifest)
        address = None
        if not outcomes.done.all():
            manifest = replace(manifest, crowdsweep_version=__version__)
            if not options.local and (address := manifest.dispatch.find_broker(options.broker)):
                try:
                    address.check()
                except InputError as error:
                    raise InputError(f"{error} With --local, the rest is computed here instead.") from None
                manifest = replace(manifest, dispatch=replace(manifest.dispatch, broker=address.url()))
        execution = Execution(address, options.jobs, progress=options.progress)
        manifest = sweep_folder.adopt(manifest, earlier)
        withdraw_abandoned(sweep_folder, earlier, address)
        result = complete(
            sweep_folder, Job(manifest, study), outcomes, execution, conclude_effort if is_effort else conclude_sweep
        )
        assert result is not None
        return result
