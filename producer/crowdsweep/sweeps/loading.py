"""`load`: open a finished sweep."""

from dataclasses import replace
from typing import Any, TypeAlias

from crowdsweep.efforts.result import open_effort
from crowdsweep.executors.executor import Job
from crowdsweep.store.folder import Kept, SweepFolder, open_folder
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.statistics import recall_or_analyse
from crowdsweep.writing.files import PathLike
from crowdsweep_common.kinds import EFFORT
from crowdsweep_common.log import log

# Not EffortResult itself, which would make the editor of everyone who opens a sweep ask for a check.
OrAnEffort: TypeAlias = Any


def load(folder: PathLike) -> SweepResult | OrAnEffort:
    """Open the finished sweep in a folder. Nothing is written, so the folder may be read-only.

    Parameters
    ----------
    folder : path

    Returns
    -------
    SweepResult
        For the folder of an effort, its EffortResult.

    Raises
    ------
    IncompleteSweepError
        If the sweep is not finished; `collect` finishes it.

    Examples
    --------
    >>> result = crowdsweep.sweep(volunteers, experts, out="run", shape_weight=1, report=False)
    >>> crowdsweep.load("run").best == result.best
    True
    """
    stored = open_folder(folder)
    if stored.kind is EFFORT:
        manifest = stored.read_manifest()
        return open_effort(stored, Job(manifest, stored.read_study(manifest)), stored.read_finished(manifest))
    return load_sweep(folder)


def load_sweep(source: PathLike) -> SweepResult:
    if isinstance(source, SweepResult):
        return source
    stored, sweep = SweepFolder(source), finished_sweep(source)
    return SweepResult(sweep, recall_or_analyse(sweep, stored.statistics), stored.path)


def finished_sweep(source: PathLike) -> FinishedSweep:
    if isinstance(source, SweepResult):
        return replace(source._sweep)  # What the caller caches in it goes with the copy.
    folder = SweepFolder(source)
    manifest = folder.read_manifest()
    outcomes = folder.read_finished(manifest)
    return FinishedSweep(manifest, folder.read_study(manifest), outcomes)


def folder_of(source: PathLike) -> SweepFolder | None:
    return None if isinstance(source, Kept) and source.folder is None else open_folder(source)


def warn_of_doubts(name: object, doubts: list[str]) -> None:
    if doubts:
        log.warning(f"The scores of {name} are in doubt. {' '.join(doubts)}")
