"""`effort`: how many viewers an image needs, and which images need more."""

from dataclasses import replace

import numpy as np

from crowdsweep.efforts.options import EffortOptions
from crowdsweep.efforts.result import EffortResult
from crowdsweep.executors.executor import Job
from crowdsweep.options import say_chosen, verb
from crowdsweep.reading.checks import lacks_blank_rows
from crowdsweep.reading.defaults import choose_reading
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import crowd_in_words, describe_study, read_in_turns
from crowdsweep.reading.tables import Source
from crowdsweep.store.folder import EffortFolder
from crowdsweep.store.manifest import Dispatch, Manifest, Presentation
from crowdsweep.store.review_folder import evenly_drawn, scored_against
from crowdsweep.sweeps.defaults import choose_distance, matches_by_distance
from crowdsweep.sweeps.running import NoneIfDetached, kept_or_temporary, provenance, resume_study, run_in, where_it_runs
from crowdsweep.sweeps.settings import plan_of
from crowdsweep_common.clustering.consensus import CONSENSUS
from crowdsweep_common.clustering.consensus_learning import obstacle
from crowdsweep_common.effort.replay import Replayer, grid_of, rules_of, score_for
from crowdsweep_common.errors import InputError, counted, option_name, require_number
from crowdsweep_common.findings import gathering, warn
from crowdsweep_common.kinds import EFFORT
from crowdsweep_common.log import log
from crowdsweep_common.plan import Plan
from crowdsweep_common.study.study import Study

_MOST_ORDERS = 100


@verb(EffortOptions)
def effort(options: EffortOptions) -> EffortResult | NoneIfDetached:
    """Replay a study with fewer viewers, to find how many an image needs, as `crowdsweep effort` does.

    Tables are paths or DataFrames. What is left out is chosen from the study. Without `out`, nothing is kept.

    Returns
    -------
    EffortResult
        With `detach`, None while tasks are outstanding; `collect` finishes later.

    Examples
    --------
    >>> result = crowdsweep.effort(volunteers, orders=1)
    >>> result.summary["score"], result.summary["all_viewers"]["score"]
    ('agreement', 1.0)
    """
    execution, dispatch = where_it_runs(options, [options.volunteers, options.experts], options.out)
    with kept_or_temporary(options.out) as path:
        folder = EffortFolder(path)
        with gathering() as findings:
            job = _prepare(options, dispatch, folder)
        job = replace(job, manifest=replace(job.manifest, findings=tuple(findings)))
        result = run_in(folder, job, execution, EffortResult)
    if result and options.out is None:
        result.folder = None
    return result


def _prepare(options: EffortOptions, dispatch: Dispatch, folder: EffortFolder) -> Job:
    """Read the study, and choose what was left out."""
    orders = int(require_number("orders", options.orders, 1, _MOST_ORDERS, whole=True))
    earlier = folder.earlier_manifest()
    experts = None if options.experts is None else scored_against(options.experts)
    reading, chosen = choose_reading(options, options.volunteers, experts, earlier.reading if earlier else None)
    plan = replace(plan_of(options, reading), algorithm=CONSENSUS.name)
    objective = score_for(counts=bool(reading.count_column)).name
    has_report = options.report and options.out is not None
    presentation = Presentation(objective, report=has_report, tolerance=options.tolerance)

    resumed = earlier and resume_study(folder, earlier, options.volunteers, experts, reading, plan)
    if resumed:
        study, origin = resumed
    else:
        study = _read(options.volunteers, experts, reading)
        origin = provenance(options.volunteers, experts, study)
    if matches_by_distance(study) and "max_distance" not in options.given:
        chosen["max_distance"] = _distance(study, plan, earlier, options.auto)
        plan = replace(plan, max_distance=chosen["max_distance"])
    say_chosen(chosen)

    replayer = Replayer(study, plan)
    # A finished folder keeps its rules. Another release might choose others, and so lose the stored result.
    finished = earlier if resumed and folder.summary.exists() else None
    rules = rules_of(finished.grid) if finished else replayer.choose_rules()
    manifest = Manifest(
        **origin,
        kind=EFFORT,
        reading=reading,
        plan=plan,
        grid=grid_of(range(1, orders + 1), rules),
        folds_made=int(replayer.blocks.max()) + 1,
        sums=replayer.sums,
        presentation=presentation,
        dispatch=dispatch,
        chosen=chosen,
        auto=("max_distance",) if options.auto and "max_distance" in chosen else (),
    )
    return Job(manifest, study, replayer)


def _distance(study: Study, plan: Plan, earlier: Manifest | None, auto: bool) -> float:
    """A folder resumes under the distance that was chosen when it began."""
    if earlier and "max_distance" in earlier.chosen and (earlier.auto or not auto):
        return float(earlier.chosen["max_distance"])
    return choose_distance(Replayer(study, plan).scored.aligned, auto)


def _read(volunteers: Source, experts: "Source | None", reading: ReadOptions) -> Study:
    for name in "count_column", "pool_experts", "group_by":
        if experts is None and getattr(reading, name):
            raise InputError(f"{option_name(name)} concerns the experts' table, and none is given.")
    study = evenly_drawn(read_in_turns(volunteers, experts, reading), experts)
    marks = study.volunteers
    viewers = marks.viewers.counts
    if viewers.max() == 1 and marks.users_are_known:
        raise InputError(
            "effort replays a study with fewer viewers, and no image has more than one. "
            "Check that --user-column names the right column."
        )
    problem = obstacle(marks)
    if problem:
        raise InputError(f"effort {problem}")

    if study.experts.names:
        describe_study(study, pooled=True)
    else:
        log.info(f"Study: {counted(len(marks.names), 'image')}, {crowd_in_words(marks)}")
    log.info(f"  Viewers an image: {viewers.min():,} to {viewers.max():,}, with a median of {np.median(viewers):g}")
    if lacks_blank_rows(marks, reading):
        warn(
            "Nobody has a blank row, so the curve leaves out any viewers who marked nothing, and an image may need "
            "more than it says. Give each of them a blank row, or give the number of viewers with --viewers-column."
        )
    return study
