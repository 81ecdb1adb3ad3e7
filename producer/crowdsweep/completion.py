"""Brings a folder's sweep to its end: the missing combinations first, then everything derived."""

import logging
import secrets
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from crowdsweep.analysis.edges import edge_warnings
from crowdsweep.analysis.ranking import Ranking
from crowdsweep.analysis.tables import all_table, ranked_table
from crowdsweep.analysis.validation import validate
from crowdsweep.executors.collector import Collector
from crowdsweep.executors.fleet.task_ledger import ATTEMPTS
from crowdsweep.executors.local import all_cores, run_locally
from crowdsweep.output import write_json, write_text
from crowdsweep.progress import progress_bar
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import JournalWriter, Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep.store.settings import require_number
from crowdsweep.sweep_result import SweepResult
from crowdsweep_common.errors import IncompleteSweepError, InputError
from crowdsweep_common.grid import Grid, describe
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.study.study import Study

log = logging.getLogger("crowdsweep")

_FAILURES_NAMED = 20


@dataclass(frozen=True)
class Execution:
    """Where the missing combinations are evaluated. Without a broker, that is here."""

    broker: Broker | None = None
    jobs: int | None = None
    detach: bool = False
    progress: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None:
            require_number("jobs", self.jobs, 1, 4096, whole=True)
        if self.detach and not self.broker:
            raise InputError("--detach needs a broker: give --broker, or set CROWDSWEEP_BROKER.")


def complete(
    folder: SweepFolder, manifest: Manifest, study: Study, outcomes: Outcomes, execution: Execution
) -> SweepResult | None:
    """None if the tasks were only enqueued. Needs the folder's lock."""
    pending = manifest.grid.in_working_order(outcomes.pending())
    if reused := len(manifest.grid) - len(pending):
        log.info(f"{reused:,} of {len(manifest.grid):,} combinations are already finished.")
    if pending and execution.broker:
        from crowdsweep.executors.fleet.executor import FleetExecutor

        resumed = manifest.sweep_id is not None
        manifest = replace(manifest, sweep_id=manifest.sweep_id or secrets.token_hex(6))
        manifest.write(folder.manifest_file)
        with closing(FleetExecutor(execution.broker, study.aligned, manifest, pending, resumed)) as fleet:
            if execution.detach:
                sent = fleet.enqueue_all()
                log.info(f"Enqueued {sent:,} tasks. Finish with: crowdsweep collect {shlex.quote(str(folder.path))}")
                return None
            with _collecting(folder, manifest.grid, outcomes, execution.progress) as collector:
                fleet.run(collector)
    elif pending:
        with _collecting(folder, manifest.grid, outcomes, execution.progress) as collector:
            run_locally(study.aligned, manifest, pending, execution.jobs or all_cores(), collector)
    if outcomes.failures:
        raise IncompleteSweepError(
            f"{len(outcomes.failures):,} of {len(manifest.grid):,} combinations failed {ATTEMPTS} times:\n"
            f"{list_failures(manifest.grid, outcomes)}\n"
            "Everything else is kept. The same command tries these again; a grid without them needs no new work."
        )
    if manifest.sweep_id:
        manifest = replace(manifest, sweep_id=None)
        manifest.write(folder.manifest_file)
    return write_outputs(folder, manifest, study, outcomes)


def list_failures(grid: Grid, outcomes: Outcomes) -> str:
    lines = [f"  {describe(grid[position])}: {reason}" for position, reason in sorted(outcomes.failures.items())]
    more = [f"  and {len(lines) - _FAILURES_NAMED:,} more, named in the journal"] * (len(lines) > _FAILURES_NAMED)
    return "\n".join(lines[:_FAILURES_NAMED] + more)


@contextmanager
def _collecting(folder: SweepFolder, grid: Grid, outcomes: Outcomes, progress: bool) -> Iterator[Collector]:
    with (
        closing(JournalWriter(folder.journal)) as journal,
        progress_bar("Combinations", len(grid), int(outcomes.done.sum()), shown=progress) as show,
    ):
        try:
            yield Collector(grid, outcomes, journal, show)
        except KeyboardInterrupt:
            log.info("Interrupted. Finished combinations are kept; the same command resumes.")
            raise


def rank_finished(folder: SweepFolder, manifest: Manifest, outcomes: Outcomes) -> Ranking:
    if not outcomes.done.all():
        raise IncompleteSweepError(
            f"The sweep in {folder.path} is not finished ({outcomes.done.sum():,} of {len(manifest.grid):,} "
            f"combinations). Finish it with: crowdsweep collect {shlex.quote(str(folder.path))}"
        )
    return Ranking(manifest.grid, outcomes.aggregates[:, 0], manifest.settings.objective, manifest.settings.min_f1)


def write_outputs(folder: SweepFolder, manifest: Manifest, study: Study, outcomes: Outcomes) -> SweepResult:
    ranking = rank_finished(folder, manifest, outcomes)
    tables = (all_table(ranking), ranked_table(ranking, ranking.passing), ranked_table(ranking, ranking.frontier))
    for path, text in zip(folder.tables, tables, strict=True):
        write_text(path, text)
    validation = validate(study, manifest, outcomes.aggregates)
    write_json(folder.validation, validation)
    for warning in filter(None, [validation.get("note"), *edge_warnings(ranking)]):
        log.warning(warning)
    uncertainty = None
    if manifest.settings.report:
        from crowdsweep.report.page import write_report

        uncertainty = write_report(folder, manifest, study, ranking, validation)
    return SweepResult(tables, ranking, validation, uncertainty)
