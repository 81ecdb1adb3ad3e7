"""`write_report`: the page of a finished sweep."""

from dataclasses import replace
from pathlib import Path

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.efforts.result import EffortResult
from crowdsweep.options.keywords import verb
from crowdsweep.options.sweep import ReportOptions
from crowdsweep.report.effort_page import write_effort_page
from crowdsweep.report.page import write_page
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.kept import Kept
from crowdsweep.sweeps.loading import finished_sweep, folder_of, load
from crowdsweep.sweeps.outputs import write_outputs
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.settings import picture_folder
from crowdsweep.writing.files import PathLike, require_distinct
from crowdsweep_common.errors import InputError
from crowdsweep_common.kinds import SWEEP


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
