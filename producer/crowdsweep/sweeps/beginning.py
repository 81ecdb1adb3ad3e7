"""What any kind of sweep does before its first task."""

import tempfile
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from crowdsweep.executors.executor import Job
from crowdsweep.options.running import ExecutorOptions
from crowdsweep.reading.extract_record import find_extract_record
from crowdsweep.reading.study import identify
from crowdsweep.reading.tables import Source
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import Dispatch
from crowdsweep.sweeps.completion import Conclude, Execution, Result, complete, withdraw_abandoned
from crowdsweep.writing.files import PathLike, require_distinct
from crowdsweep_common.errors import InputError
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.study.codec import hash_study
from crowdsweep_common.study.study import Study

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
