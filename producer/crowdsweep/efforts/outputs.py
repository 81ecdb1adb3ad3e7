"""A finished effort's tables and report."""

from crowdsweep.analysis.effort import Effort
from crowdsweep.analysis.standing import Standing, find_standing, recall_standing
from crowdsweep.efforts.result import EffortResult
from crowdsweep.executors.executor import Job
from crowdsweep.report import effort_words
from crowdsweep.store.folder import EffortFolder, SweepFolder
from crowdsweep.store.journal import Outcomes
from crowdsweep.store.sealed import write_sealed
from crowdsweep.writing.files import together, write_json, write_text
from crowdsweep.writing.tables import write_columns
from crowdsweep_common.effort.replayer import Replayer
from crowdsweep_common.errors import InputError, name_some
from crowdsweep_common.log import log


def _standing(folder: SweepFolder, job: Job, outcomes: Outcomes) -> Standing:
    if stored := recall_standing(job.manifest, outcomes.version, folder.statistics):
        return stored
    if outcomes.version != job.manifest.scoring_version:
        raise InputError(
            f"Another release made the rows in {folder.path}, and their {folder.statistics.name} is missing or "
            "damaged. Run `crowdsweep effort` with another --out."
        )
    replayer = job.answerer()
    assert isinstance(replayer, Replayer)
    return find_standing(job.manifest, replayer)


def open_effort(folder: SweepFolder, job: Job, outcomes: Outcomes) -> EffortResult:
    return EffortResult(Effort(job.manifest, job.study, outcomes, _standing(folder, job, outcomes)), folder.path)


def conclude_effort(folder: SweepFolder, job: Job, outcomes: Outcomes) -> EffortResult:
    result, own = open_effort(folder, job, outcomes), EffortFolder(folder.path)
    effort = result._effort
    for note in effort_words.notes(effort):
        log.warning(note)
    if effort.doubts:
        heading = f"This result is in doubt. Deal with that before you retire any image in {own.settled.name}."
        log.warning("\n".join([heading, *effort.doubts]), extra={"grave": True})
    if broken := [name for name in result.settled if name.splitlines() != [name]]:
        log.warning(f"{own.settled.name} leaves out the names that hold a line break: {name_some(broken)}.")
    tables = effort.curve_table(), effort.stop_table(), effort.image_table()
    with together([*own.derived, own.statistics]):
        for path, columns in zip(own.tables, tables, strict=True):
            write_columns(path, columns)
        write_text(own.settled, "".join(f"{name}\n" for name in result.settled if name not in broken))
        write_json(own.summary, result.summary)
        write_sealed(own.statistics, vars(effort.standing))
        if job.manifest.presentation.report:
            from crowdsweep.report.effort_page import write_effort_page

            write_effort_page(own.report, effort)
    return result
