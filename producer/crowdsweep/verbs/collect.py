"""`collect`: finish the sweep in a folder."""

from dataclasses import replace

from crowdsweep.efforts.outputs import conclude_effort
from crowdsweep.executors.executor import Job
from crowdsweep.options.keywords import verb
from crowdsweep.options.scoring import RankingOptions
from crowdsweep.options.sweep import CollectOptions
from crowdsweep.store.folder import open_folder
from crowdsweep.sweeps.completion import Execution, complete, withdraw_abandoned
from crowdsweep.sweeps.loading import OrAnEffort
from crowdsweep.sweeps.outputs import conclude_sweep
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.settings import presentation_of
from crowdsweep_common import __version__
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.kinds import EFFORT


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
