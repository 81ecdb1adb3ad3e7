"""How a sweep or an effort runs in its folder: the missing tasks first, here or on a fleet, and then its ending."""

import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from crowdsweep.executors.executor import Collector, Executor, Job
from crowdsweep.executors.local import LocalExecutor, all_cores
from crowdsweep.progress import progress_bar
from crowdsweep.reading.extract_record import find_extract_record
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import identify
from crowdsweep.reading.tables import Source
from crowdsweep.shared_options import ExecutorOptions
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import JournalWriter, Outcomes
from crowdsweep.store.manifest import Dispatch, Manifest
from crowdsweep.sweeps.stored import StoredResult
from crowdsweep.writing.files import PathLike, require_distinct, together
from crowdsweep_common import __version__
from crowdsweep_common.errors import IncompleteSweepError, InputError, counted, require_number
from crowdsweep_common.findings import Finding, Severity, say, warn
from crowdsweep_common.log import log
from crowdsweep_common.plan import Plan
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.study.codec import hash_study
from crowdsweep_common.study.study import Study

Result = TypeVar("Result", bound=StoredResult)
# Not None itself, which would make every caller's editor ask for a check that only `detach` needs.
NoneIfDetached: TypeAlias = Any
# Stands for the name of the experts' table in an effort that has none.
_NO_TABLE = "no table"


@dataclass(frozen=True)
class Execution:
    """Where this run computes the missing tasks. Without a broker, that is here. None of it is stored."""

    broker: Broker | None = None
    jobs: int | None = None
    detach: bool = False
    progress: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None:
            require_number("jobs", self.jobs, 1, 4096, whole=True)
        if self.detach and not self.broker:
            raise InputError("--detach needs a broker: give --broker, or set CROWDSWEEP_BROKER.")


def where_it_runs(options: ExecutorOptions, sources: list[object], out: PathLike | None) -> tuple[Execution, Dispatch]:
    """From a verb's options, which are checked here, before any table is read."""
    broker = Broker.parse(options.broker) if options.broker else None
    execution = Execution(broker, options.jobs, options.detach, options.progress)
    dispatch = Dispatch(broker.url() if broker else None, options.time_limit)
    if out is not None:
        require_distinct(sources, [Path(out)])
    elif options.detach:
        raise InputError("A detached sweep needs a folder (`out`) to be collected into.")
    if broker:
        broker.check()
    return execution, dispatch


def kept_or_temporary(out: PathLike | None) -> AbstractContextManager[PathLike]:
    """The folder to work in."""
    if out is None:
        return tempfile.TemporaryDirectory()
    return nullcontext(out)


def provenance(volunteers: Source, experts: "Source | None", study: Study, kept: Study | None = None) -> dict[str, Any]:
    """The fields of a manifest that say what was read. `kept` is the part that the folder keeps, if not all."""
    kept = kept or study
    of_experts = {"name": _NO_TABLE, "sha256": None} if experts is None else identify(experts)
    return {
        "inputs": {
            "volunteers": identify(volunteers) | {"marks_sha256": study.volunteers.content_hash},
            "experts": of_experts | {"marks_sha256": study.experts.content_hash},
        },
        "study_hash": hash_study(kept),
        "images_dropped": len(study.volunteers.names) - len(kept.volunteers.names),
        "extract": find_extract_record(volunteers),
    }


def resume_study(
    folder: SweepFolder,
    earlier: Manifest,
    volunteers: Source,
    experts: "Source | None",
    reading: ReadOptions,
    plan: Plan,
) -> tuple[Study, dict[str, Any]] | None:
    """The folder's own study and its `provenance`, if the files and the way to read them are those that it began with.

    They are then not read again. That spares a large table, and keeps the study as the release of its day read it.
    """
    if reading != earlier.reading or plan.algorithm != earlier.plan.algorithm:
        return None
    for role, source in (("volunteers", volunteers), ("experts", experts)):
        if source is not None and not _is_file_with_hash(source, earlier.inputs[role]["sha256"]):
            return None
    if experts is None and earlier.inputs["experts"]["name"] != _NO_TABLE:
        return None
    try:
        study = folder.read_study(earlier)
    except InputError:  # Reading the tables restores it.
        return None
    log.info(f"Study: as {folder.path} has it, since the tables have not changed.")
    for finding in earlier.findings:
        say(finding)
    origin = {
        "inputs": earlier.inputs,
        "study_hash": hash_study(study),
        "images_dropped": earlier.images_dropped,
        "extract": earlier.extract,
    }
    return study, origin


def _is_file_with_hash(source: Source, sha256: str | None) -> bool:
    """A DataFrame has no hash, and nor has a pipe. A file that cannot be read is left for the reader to name."""
    if sha256 is None:
        return False
    try:
        return identify(source)["sha256"] == sha256
    except (OSError, InputError):
        return False


def run_in(folder: SweepFolder, job: Job, execution: Execution, result_type: type[Result]) -> Result | None:
    """Make this the folder's sweep, and bring it to its end. None if the tasks were only enqueued."""
    with folder.locked():
        earlier = folder.earlier_manifest()
        has_other_hash = earlier and earlier.study_hash != job.manifest.study_hash
        if earlier and has_other_hash and folder.began_with(earlier, job.manifest, job.study):
            earlier = replace(earlier, study_hash=job.manifest.study_hash)
        manifest = folder.adopt(job.manifest, earlier)
        folder.keep_snapshot(manifest, job.study)
        withdraw_abandoned(folder, earlier, execution.broker)

        outcomes, stored = find_progress(folder, manifest, result_type)
        if stored is None:
            return complete(
                folder, replace(job, manifest=manifest), outcomes, execution, result_type, manifest.findings
            )
        if earlier:
            # The result is still the work of the release that made it.
            stored.manifest = replace(manifest, crowdsweep_version=earlier.crowdsweep_version)
        return hand_over(folder, stored, manifest.findings)


def find_progress(
    folder: SweepFolder, manifest: Manifest, result_type: type[Result], *, recompute: bool = False
) -> tuple[Outcomes, Result | None]:
    """The rows that the folder has, and its stored result if that stands. Otherwise the rows are today's alone."""
    outcomes = folder.read_outcomes(manifest)
    is_current = outcomes.version == manifest.scoring_version
    stored = None
    if outcomes.done.all() and not recompute:
        stored = result_type.read(folder, manifest)
    # What a folder has lost is worked out again, but not at the price of the rows of another release.
    if stored and is_current and not stored.is_whole:
        stored = None
    if stored is None and not is_current:
        outcomes = folder.read_outcomes(manifest, of_any_version=False)
    _describe_journal(manifest, outcomes)
    return outcomes, stored


def complete(
    folder: SweepFolder,
    job: Job,
    outcomes: Outcomes,
    execution: Execution,
    result_type: type[Result],
    already_said: Sequence[Finding] = (),
) -> Result | None:
    """Compute the missing tasks, and then work out the result and store it. Needs the folder's lock.

    None if the tasks were only enqueued.
    """
    manifest = replace(job.manifest, crowdsweep_version=__version__)
    job = replace(job, manifest=manifest)
    pending = manifest.kind.in_working_order(manifest.plan.algorithm, manifest.grid, outcomes.pending())
    if pending:
        folder.remove_derived()
        executor: Executor
        if execution.broker:
            from crowdsweep.executors.fleet.executor import FleetExecutor

            resumed = manifest.dispatch.sweep_id is not None
            if not resumed:
                job = replace(job, manifest=_record_sweep_id(folder, manifest, secrets.token_hex(8)))
            executor = FleetExecutor(job, pending, execution.broker, folder.path.resolve().name, resumed)
            if execution.detach:
                with closing(executor):
                    sent = executor.enqueue_all()
                log.info(f"Enqueued {counted(sent, 'task')}. Finish with: {folder.collect_command}")
                return None
        else:
            executor = LocalExecutor(job, pending, execution.jobs or all_cores())
        with closing(executor), _collecting(folder, manifest, outcomes, execution.progress) as collector:
            executor.run(collector)
        _require_no_failures(manifest, outcomes, executor.attempts)
        job = replace(job, warm=executor.warm)

    job = replace(job, manifest=_record_sweep_id(folder, manifest, None))
    result = result_type.work_out(folder, job, outcomes)
    _say_findings(result, already_said)
    with together(folder.derived):
        result.write(folder)
        if manifest.presentation.report:
            result.write_page(folder.report)
    if not manifest.presentation.report:
        folder.report.unlink(missing_ok=True)  # It would show the result that this one replaces.
    result.drop_caches()
    return result


def hand_over(folder: SweepFolder, stored: Result, already_said: Sequence[Finding] = ()) -> Result:
    """End with a result that the folder has already. Needs the folder's lock."""
    manifest = stored.manifest
    _record_sweep_id(folder, manifest, None)
    _say_findings(stored, already_said)
    if manifest.presentation.report and not folder.report.exists():
        stored.write_page(folder.report)
    return stored


def withdraw_abandoned(folder: SweepFolder, earlier: Manifest | None, broker: Broker | None) -> None:
    """Withdraw the tasks on a broker that the sweep no longer uses, as they would only hold up other sweeps.

    A copy of a folder leaves them alone: they are the original's.
    """
    if earlier is None or not earlier.dispatch.sweep_id:
        return
    if earlier.dispatch.sender not in (None, folder.identity):
        return
    abandoned = earlier.dispatch.find_broker()
    if abandoned is None or abandoned == broker:
        return
    from crowdsweep.executors.fleet.status import withdraw

    try:
        log.info(f"Withdrew {counted(withdraw(abandoned, earlier), 'queued task')} from {abandoned}.")
    except InputError:
        warn(f"Any tasks still queued at {abandoned} could not be withdrawn. They do no harm to this sweep.")


def _say_findings(result: StoredResult, already_said: Sequence[Finding]) -> None:
    """The doubts are not repeated here: they open the result's summary."""
    for finding in result.findings:
        if finding.severity is not Severity.DOUBT and finding not in already_said:
            say(finding)
    if result.doubts:
        log.warning("The result is in doubt. Its summary says why.")


def _describe_journal(manifest: Manifest, outcomes: Outcomes) -> None:
    task = manifest.kind.task
    algorithm = manifest.plan.algorithm
    reused = int(outcomes.done.sum())
    if reused:
        verb = "is" if reused == 1 else "are"
        log.info(f"{reused:,} of {counted(len(manifest.grid), task)} {verb} already finished.")
    if outcomes.version != manifest.scoring_version:
        warn(
            f"These rows are from another release's {algorithm}, and their results are given as they were stored. "
            f"For today's, run the {manifest.kind.name} into a new folder."
        )
    if outcomes.done.all():
        return
    if outcomes.damaged:
        warn(f"Torn or damaged lines in the journal: {outcomes.damaged:,}. What they held is computed again.")
    if outcomes.outdated:
        outdated = counted(outcomes.outdated, f"finished {task}")
        cause = "The code has changed for" if manifest.plan.code else "This release corrects"
        warn(f"{cause} {algorithm}, which outdates {outdated}. That work is done again.")


def _record_sweep_id(folder: SweepFolder, manifest: Manifest, sweep_id: str | None) -> Manifest:
    """Store the id under which the sweep's tasks are on a fleet, or None once none are."""
    sender = folder.identity if sweep_id else None
    manifest = replace(manifest, dispatch=replace(manifest.dispatch, sweep_id=sweep_id, sender=sender))
    folder.write_manifest(manifest)
    return manifest


def _require_no_failures(manifest: Manifest, outcomes: Outcomes, attempts: int) -> None:
    if not outcomes.failures:
        return
    failed = f"failed {attempts} times" if attempts > 1 else "failed"
    raise IncompleteSweepError(
        f"{len(outcomes.failures):,} of {counted(len(manifest.grid), manifest.kind.task)} {failed}:\n"
        f"{outcomes.list_failures(manifest.grid)}\n"
        "Everything else is kept. The same command tries these again; a grid without them needs no new work."
    )


@contextmanager
def _collecting(folder: SweepFolder, manifest: Manifest, outcomes: Outcomes, progress: bool) -> Iterator[Collector]:
    """A collector that writes to the folder's journal, and shows how far the work is."""
    tasks = f"{manifest.kind.task}s"
    with (
        closing(JournalWriter(folder.journal, outcomes.version)) as journal,
        progress_bar(tasks.capitalize(), len(manifest.grid), int(outcomes.done.sum()), shown=progress) as show,
    ):
        try:
            yield Collector(manifest.grid, outcomes, journal, folder.kept_labels(manifest), show)
        except KeyboardInterrupt:
            log.info(f"Interrupted. Finished {tasks} are kept; the same command resumes.")
            raise
