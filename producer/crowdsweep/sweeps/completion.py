"""Brings a folder's sweep to its end: the missing combinations first, then everything derived."""

import logging
import secrets
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from crowdsweep.analysis.findings import encode_findings, recall_or_analyse
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.tables import all_table, interval_table, ranked_table
from crowdsweep.executors.collector import Collector
from crowdsweep.executors.executor import Executor, Job
from crowdsweep.executors.local import LocalExecutor, all_cores
from crowdsweep.progress import progress_bar
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import JournalWriter, Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.writing.files import replacing, together, write_json
from crowdsweep.writing.tables import write_columns
from crowdsweep_common.errors import IncompleteSweepError, InputError, counted, require_number
from crowdsweep_common.grid import Grid
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.space import in_working_order
from crowdsweep_common.study.study import Study

log = logging.getLogger("crowdsweep")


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
    folder: SweepFolder, manifest: Manifest, study: Study, outcomes: Outcomes, execution: Execution
) -> SweepResult | None:
    """None if the tasks were only enqueued. Needs the folder's lock."""
    pending = in_working_order(manifest.plan.algorithm, manifest.grid, outcomes.pending())
    _describe_journal(manifest, outcomes)
    warm = None
    if pending:
        job = Job(manifest, study.aligned, pending)
        executor: Executor
        if execution.broker:
            from crowdsweep.executors.fleet.executor import FleetExecutor

            resumed = manifest.dispatch.sweep_id is not None
            if not resumed:
                job = replace(job, manifest=_record_sweep_id(folder, manifest, secrets.token_hex(8)))
            executor = fleet = FleetExecutor(job, execution.broker, folder.path.resolve().name, resumed)
            if execution.detach:
                with closing(fleet):
                    sent = fleet.enqueue_all()
                command = f"crowdsweep collect {shlex.quote(str(folder.path))}"
                log.info(f"Enqueued {counted(sent, 'task')}. Finish with: {command}")
                return None
        else:
            executor = LocalExecutor(job, execution.jobs or all_cores())
        with closing(executor), _collecting(folder, manifest.grid, outcomes, execution.progress) as collector:
            executor.run(collector)
        _require_no_failures(manifest.grid, outcomes, executor.attempts)
        warm = job.evaluator
    return write_outputs(folder, FinishedSweep(_record_sweep_id(folder, manifest, None), study, outcomes, warm))


def _describe_journal(manifest: Manifest, outcomes: Outcomes) -> None:
    if reused := int(outcomes.done.sum()):
        verb = "is" if reused == 1 else "are"
        log.info(f"{reused:,} of {counted(len(manifest.grid), 'combination')} {verb} already finished.")
    if outcomes.done.all():
        return
    if outcomes.damaged:
        log.warning(f"Torn or damaged lines in the journal: {outcomes.damaged:,}. What they held is computed again.")
    if outcomes.outdated:
        log.warning(
            f"This release corrects {manifest.plan.algorithm}, which outdates "
            f"{counted(outcomes.outdated, 'finished combination')}. That work is done again."
        )


def _record_sweep_id(folder: SweepFolder, manifest: Manifest, sweep_id: str | None) -> Manifest:
    dispatch = replace(manifest.dispatch, sweep_id=sweep_id, sender=folder.identity if sweep_id else None)
    folder.write_manifest(manifest := replace(manifest, dispatch=dispatch))
    return manifest


def _require_no_failures(grid: Grid, outcomes: Outcomes, attempts: int) -> None:
    if outcomes.failures:
        failed = f"failed {attempts} times" if attempts > 1 else "failed"
        raise IncompleteSweepError(
            f"{len(outcomes.failures):,} of {counted(len(grid), 'combination')} {failed}:\n"
            f"{outcomes.list_failures(grid)}\n"
            "Everything else is kept. The same command tries these again; a grid without them needs no new work."
        )


@contextmanager
def _collecting(folder: SweepFolder, grid: Grid, outcomes: Outcomes, progress: bool) -> Iterator[Collector]:
    with (
        closing(JournalWriter(folder.journal, outcomes.version)) as journal,
        progress_bar("Combinations", len(grid), int(outcomes.done.sum()), shown=progress) as show,
    ):
        try:
            yield Collector(grid, outcomes, journal, show)
        except KeyboardInterrupt:
            log.info("Interrupted. Finished combinations are kept; the same command resumes.")
            raise


def write_outputs(folder: SweepFolder, sweep: FinishedSweep) -> SweepResult:
    ranking, findings = sweep.ranking, recall_or_analyse(sweep, folder.statistics)
    if findings.validation["doubts"]:
        log.warning("The scores are in doubt. The summary says why, and so does `doubts` in validation.json.")
    for note in findings.notes:
        log.warning(note)
    tables = all_table(ranking), ranked_table(ranking, ranking.passing), ranked_table(ranking, ranking.frontier)
    with together(folder.derived):
        for path, columns in zip(folder.tables, tables, strict=True):
            write_columns(path, columns)
        with replacing(folder.statistics, "wb") as file:
            file.write(encode_findings(sweep, findings))
        write_json(folder.validation, findings.validation)
        if findings.uncertainty:
            write_columns(folder.intervals, interval_table(ranking, findings.uncertainty))
        if findings.classes:
            write_columns(folder.classes, findings.classes)
        if sweep.manifest.presentation.report:
            from crowdsweep.report.page import write_page

            write_page(folder.report, sweep, findings)
    return SweepResult(sweep, findings, folder.path)
