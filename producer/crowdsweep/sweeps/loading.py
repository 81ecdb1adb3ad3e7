"""`load`: open the result of a finished sweep or effort, and write nothing."""

from typing import Any, TypeAlias, TypeVar

from crowdsweep.efforts.result import EffortResult
from crowdsweep.store.folder import SweepFolder, open_folder
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.stored import StoredResult
from crowdsweep.writing.files import PathLike
from crowdsweep_common.errors import IncompleteSweepError
from crowdsweep_common.kinds import EFFORT

Result = TypeVar("Result", bound=StoredResult)
# Stands for EffortResult. With a true union, type checkers would make everyone who opens a sweep test which it is.
OrAnEffort: TypeAlias = Any


def load(folder: PathLike) -> SweepResult | OrAnEffort:
    """Open the finished sweep in a folder, as it was stored. Nothing is written, so the folder may be read-only.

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
    opened = open_folder(folder)
    if opened.kind is EFFORT:
        return _read(opened, EffortResult)
    return load_sweep(opened.path)


def load_sweep(source: PathLike) -> SweepResult:
    """The result of a sweep, from its folder or from that result itself. An effort's folder is refused."""
    if isinstance(source, SweepResult):
        return source
    result = _read(SweepFolder(source), SweepResult)
    result.add_missing_statistics()
    return result


def finished_sweep(source: PathLike) -> FinishedSweep:
    """A sweep's study and rows, for work that needs its objects again."""
    return load_sweep(source).reopen()


def folder_of(source: PathLike) -> SweepFolder | None:
    """None for a result that was not kept."""
    if isinstance(source, StoredResult) and source.folder is None:
        return None
    return open_folder(source)


def result_type_of(folder: SweepFolder) -> type[StoredResult]:
    return EffortResult if folder.kind is EFFORT else SweepResult


def _read(folder: SweepFolder, result_type: type[Result]) -> Result:
    manifest = folder.read_manifest()
    result = result_type.read(folder, manifest)
    if result is None:
        folder.read_finished(manifest)  # Says how far the work is, if that is the cause.
        raise IncompleteSweepError(
            f"The results in {folder.path} are missing, or were changed. "
            f"Write them again with: {folder.collect_command}"
        )
    return result
