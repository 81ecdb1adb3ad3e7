"""`collect`: finish the sweep in a folder."""

from dataclasses import replace

from crowdsweep.store.folder import SweepFolder
from crowdsweep.sweeps.completion import Execution, complete, withdraw_abandoned
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.settings import Options
from crowdsweep.writing.files import PathLike
from crowdsweep_common import __version__
from crowdsweep_common.errors import InputError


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

    Parameters
    ----------
    folder : path
    local : bool
        Computes here what is missing, rather than through the broker that the sweep was sent to.
    broker : str, optional
        In place of the sweep's own.
    jobs, min_f1, objective, report, progress
        As in `sweep`. Those left as None keep the values that the folder has.

    Returns
    -------
    SweepResult

    Examples
    --------
    >>> _ = crowdsweep.sweep(volunteers, experts, out="run", shape_weight=1, report=False)
    >>> crowdsweep.collect("run", objective="pooled_F1").validation["objective"]
    'pooled_F1'
    """
    options = Options(locals())
    sweep_folder = SweepFolder(folder)
    sweep_folder.read_manifest()  # Before the lock, which would create a mistyped folder.
    with sweep_folder.locked():
        earlier = sweep_folder.read_manifest()
        manifest = replace(earlier, presentation=options.presentation(earlier.reading, earlier.presentation))
        study, outcomes = sweep_folder.read_study(manifest), sweep_folder.read_outcomes(manifest)
        address = None
        if not outcomes.done.all():
            manifest = replace(manifest, crowdsweep_version=__version__)
            if not local and (address := manifest.dispatch.find_broker(broker)):
                try:
                    address.check()
                except InputError as error:
                    raise InputError(f"{error} With --local, the rest is computed here instead.") from None
                manifest = replace(manifest, dispatch=replace(manifest.dispatch, broker=address.url()))
        execution = Execution(address, jobs, progress=progress)
        manifest = sweep_folder.adopt(manifest, earlier)
        withdraw_abandoned(sweep_folder, earlier, address)
        result = complete(sweep_folder, manifest, study, outcomes, execution)
        assert result is not None
        return result
