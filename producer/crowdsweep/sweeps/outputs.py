"""A finished sweep's tables and report."""

from crowdsweep.analysis.findings import recall_or_analyse, write_findings
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.tables import all_table, interval_table, ranked_table
from crowdsweep.executors.executor import Job
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import Outcomes
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.writing.files import together, write_json
from crowdsweep.writing.tables import write_columns
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.log import log


def conclude_sweep(folder: SweepFolder, job: Job, outcomes: Outcomes) -> SweepResult:
    warm = job.warm if isinstance(job.warm, Evaluator) else None
    return write_outputs(folder, FinishedSweep(job.manifest, job.study, outcomes, warm))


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
        write_findings(folder.statistics, sweep, findings)
        write_json(folder.validation, findings.validation)
        if findings.uncertainty:
            write_columns(folder.intervals, interval_table(ranking, findings.uncertainty))
        if findings.classes:
            write_columns(folder.classes, findings.classes)
        if sweep.manifest.presentation.report:
            from crowdsweep.report.page import write_page

            write_page(folder.report, sweep, findings)
    return SweepResult(sweep, findings, folder.path)
