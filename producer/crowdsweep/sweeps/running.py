"""What any kind of sweep does before its first task."""

import secrets
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from crowdsweep.executors.executor import Collector, Executor, Job
from crowdsweep.executors.local import LocalExecutor, all_cores
from crowdsweep.progress import progress_bar
from crowdsweep.reading.extract_record import find_extract_record
from crowdsweep.reading.study import identify
from crowdsweep.reading.tables import Source
from crowdsweep.shared_options import ExecutorOptions
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import JournalWriter, Outcomes
from crowdsweep.store.manifest import Dispatch, Manifest
from crowdsweep.writing.files import PathLike, require_distinct
from crowdsweep_common.errors import IncompleteSweepError, InputError, counted, require_number
from crowdsweep_common.log import log
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.study.codec import hash_study
from crowdsweep_common.study.study import Study

# Brings a folder's sweep to its end: the missing combinations first, then everything derived.

Result = TypeVar("Result")
# Writes all that a kind of sweep derives from its finished journal.
Conclude = Callable[[SweepFolder, Job, Outcomes], Result]


@dataclass(frozen=True)
class Execution:
    """Where this run evaluates the missing combinations. Without a broker, that is here. None of it is stored."""

    broker: Broker | None = None
    jobs: int | None = None
    detach: bool = False
    progress: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None:
            require_number("jobs", self.jobs, 1, 4096, whole=True)
        if self.detach and not self.broker:
            raise InputError("--detach needs a broker: give --broker, or set CROWDSWEEP_BROKER.")


def withdraw_abandoned(folder: SweepFolder, earlier: Manifest | None, broker: Broker | None) -> None:
    """Tasks left on a broker that the sweep no longer uses would only hold up other sweeps.

    A copy of a folder leaves them alone: they are the original's.
    """
    if earlier is None or not earlier.dispatch.sweep_id or earlier.dispatch.sender not in (None, folder.identity):
        return
    if (abandoned := earlier.dispatch.find_broker()) and abandoned != broker:
        from crowdsweep.executors.fleet.status import withdraw

        try:
            log.info(f"Withdrew {counted(withdraw(abandoned, earlier), 'queued task')} from {abandoned}.")
        except InputError:
            log.warning(f"Any tasks still queued at {abandoned} could not be withdrawn. They do no harm to this sweep.")


def complete(
    folder: SweepFolder, job: Job, outcomes: Outcomes, execution: Execution, conclude: Conclude[Result]
) -> Result | None:
    """None if the tasks were only enqueued. Needs the folder's lock."""
    manifest = job.manifest
    _describe_journal(manifest, outcomes)
    if pending := manifest.kind.in_working_order(manifest.plan.algorithm, manifest.grid, outcomes.pending()):
        executor: Executor
        if execution.broker:
            from crowdsweep.executors.fleet.executor import FleetExecutor

            resumed = manifest.dispatch.sweep_id is not None
            if not resumed:
                job = replace(job, manifest=_record_sweep_id(folder, manifest, secrets.token_hex(8)))
            executor = fleet = FleetExecutor(job, pending, execution.broker, folder.path.resolve().name, resumed)
            if execution.detach:
                with closing(fleet):
                    sent = fleet.enqueue_all()
                command = f"crowdsweep collect {shlex.quote(str(folder.path))}"
                log.info(f"Enqueued {counted(sent, 'task')}. Finish with: {command}")
                return None
        else:
            executor = LocalExecutor(job, pending, execution.jobs or all_cores())
        with closing(executor), _collecting(folder, manifest, outcomes, execution.progress) as collector:
            executor.run(collector)
        _require_no_failures(manifest, outcomes, executor.attempts)
        job = replace(job, warm=executor.warm)
    return conclude(folder, replace(job, manifest=_record_sweep_id(folder, manifest, None)), outcomes)


def _describe_journal(manifest: Manifest, outcomes: Outcomes) -> None:
    if reused := int(outcomes.done.sum()):
        verb = "is" if reused == 1 else "are"
        log.info(f"{reused:,} of {counted(len(manifest.grid), manifest.kind.task)} {verb} already finished.")
    if outcomes.done.all():
        return
    if outcomes.damaged:
        log.warning(f"Torn or damaged lines in the journal: {outcomes.damaged:,}. What they held is computed again.")
    if outcomes.outdated:
        log.warning(
            f"This release corrects {manifest.plan.algorithm}, which outdates "
            f"{counted(outcomes.outdated, 'finished ' + manifest.kind.task)}. That work is done again."
        )


def _record_sweep_id(folder: SweepFolder, manifest: Manifest, sweep_id: str | None) -> Manifest:
    dispatch = replace(manifest.dispatch, sweep_id=sweep_id, sender=folder.identity if sweep_id else None)
    folder.write_manifest(manifest := replace(manifest, dispatch=dispatch))
    return manifest


def _require_no_failures(manifest: Manifest, outcomes: Outcomes, attempts: int) -> None:
    if outcomes.failures:
        failed = f"failed {attempts} times" if attempts > 1 else "failed"
        raise IncompleteSweepError(
            f"{len(outcomes.failures):,} of {counted(len(manifest.grid), manifest.kind.task)} {failed}:\n"
            f"{outcomes.list_failures(manifest.grid)}\n"
            "Everything else is kept. The same command tries these again; a grid without them needs no new work."
        )


@contextmanager
def _collecting(folder: SweepFolder, manifest: Manifest, outcomes: Outcomes, progress: bool) -> Iterator[Collector]:
    grid, tasks = manifest.grid, f"{manifest.kind.task}s"
    with (
        closing(JournalWriter(folder.journal, outcomes.version)) as journal,
        progress_bar(tasks.capitalize(), len(grid), int(outcomes.done.sum()), shown=progress) as show,
    ):
        try:
            yield Collector(grid, outcomes, journal, show)
        except KeyboardInterrupt:
            log.info(f"Interrupted. Finished {tasks} are kept; the same command resumes.")
            raise


# Not None itself, which would make every caller's editor ask for a check that only `detach` needs.
NoneIfDetached: TypeAlias = Any


def where_it_runs(options: ExecutorOptions, sources: list[object], out: PathLike | None) -> tuple[Execution, Dispatch]:
    broker = Broker.parse(options.broker) if options.broker else None
    execution = Execution(broker, options.jobs, options.detach, options.progress)
    dispatch = Dispatch(broker.url() if broker else None, options.time_limit)
    if options.detach and out is None:
        raise InputError("A detached sweep needs a folder (`out`) to be collected into.")
    require_distinct(sources, [] if out is None else [Path(out)])
    if broker:
        broker.check()
    return execution, dispatch


def kept_or_temporary(out: PathLike | None) -> AbstractContextManager[PathLike]:
    return tempfile.TemporaryDirectory() if out is None else nullcontext(out)


def provenance(volunteers: Source, experts: "Source | None", study: Study) -> dict[str, Any]:
    """The fields of a manifest that say what was read."""
    of_experts = {"name": "no table", "sha256": None} if experts is None else identify(experts)
    inputs = {
        "volunteers": identify(volunteers) | {"marks_sha256": study.volunteers.content_hash},
        "experts": of_experts | {"marks_sha256": study.experts.content_hash},
    }
    return {"inputs": inputs, "study_hash": hash_study(study), "extract": find_extract_record(volunteers)}


def run_in(folder: SweepFolder, job: Job, execution: Execution, conclude: Conclude[Result]) -> Result | None:
    """Make this the folder's sweep, and bring it to its end."""
    with folder.locked():
        earlier = folder.earlier_manifest()
        if earlier and earlier.study_hash != job.manifest.study_hash and folder.began_with(earlier, job.study):
            earlier = replace(earlier, study_hash=job.manifest.study_hash)
        manifest = folder.adopt(job.manifest, earlier)
        folder.keep_snapshot(manifest, job.study)
        withdraw_abandoned(folder, earlier, execution.broker)
        return complete(folder, replace(job, manifest=manifest), folder.read_outcomes(manifest), execution, conclude)
