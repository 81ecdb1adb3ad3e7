"""`effort`: how many viewers an image needs, and which images need more."""

from dataclasses import replace

import numpy as np

from crowdsweep.efforts.options import EffortOptions
from crowdsweep.efforts.result import EffortResult
from crowdsweep.executors.executor import Job
from crowdsweep.options import verb
from crowdsweep.reading.checks import lacks_blank_rows
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import crowd_in_words, describe_study, read_in_turns
from crowdsweep.reading.tables import Source
from crowdsweep.store.folder import EffortFolder
from crowdsweep.store.manifest import Manifest, Presentation
from crowdsweep.store.review_folder import scored_against
from crowdsweep.sweeps.defaults import choose_distance
from crowdsweep.sweeps.running import NoneIfDetached, kept_or_temporary, provenance, run_in, where_it_runs
from crowdsweep.sweeps.settings import plan_of
from crowdsweep_common.clustering.consensus_learning import obstacle
from crowdsweep_common.effort.replay import Replayer, grid_of, score_for
from crowdsweep_common.errors import InputError, counted, option_name, require_number
from crowdsweep_common.kinds import EFFORT
from crowdsweep_common.log import log
from crowdsweep_common.study.study import Study

_MOST_ORDERS = 100


@verb(EffortOptions)
def effort(options: EffortOptions) -> EffortResult | NoneIfDetached:
    """Replay a study with fewer viewers, to find how many an image needs, as `crowdsweep effort` does.

    Tables are paths or DataFrames. Without `out`, nothing is kept.

    Returns
    -------
    EffortResult
        With `detach`, None while tasks are outstanding; `collect` finishes later.

    Examples
    --------
    >>> result = crowdsweep.effort(volunteers, orders=1, max_distance=20)
    >>> result.summary["score"], result.summary["all_viewers"]["score"]
    ('agreement', 1.0)
    """
    reading, out = ReadOptions().with_given(options), options.out
    plan = replace(plan_of(options, reading), algorithm="consensus")
    score = score_for(counts=bool(reading.count_column))
    presentation = Presentation(score.name, report=options.report and out is not None, tolerance=options.tolerance)
    orders = range(1, 1 + int(require_number("orders", options.orders, 1, _MOST_ORDERS, whole=True)))
    experts = None if options.experts is None else scored_against(options.experts)
    execution, dispatch = where_it_runs(options, [options.volunteers, experts], out)

    study = _read(options.volunteers, experts, reading)
    replayer = Replayer(study, plan)
    matches_by_distance = not (study.volunteers.shape.has_area or reading.count_column)
    auto = options.auto and matches_by_distance and "max_distance" not in options.given
    if auto:
        aligned = replayer.scored.aligned
        replayer = Replayer(study, replace(plan, max_distance=choose_distance(aligned, auto=True)))
        log.info(f"Taken from the study: --max-distance {replayer.plan.max_distance:g}")
    manifest = Manifest(
        **provenance(options.volunteers, experts, study),
        kind=EFFORT,
        reading=reading,
        plan=replayer.plan,
        grid=grid_of(orders, replayer.choose_rules()),
        folds_made=int(replayer.blocks.max()) + 1,
        sums=replayer.sums,
        presentation=presentation,
        dispatch=dispatch,
        auto=("max_distance",) if auto else (),
    )
    with kept_or_temporary(out) as path:
        result = run_in(EffortFolder(path), Job(manifest, study, replayer), execution, EffortResult)
    if result and out is None:
        result.folder = None
    return result


def _read(volunteers: Source, experts: "Source | None", reading: ReadOptions) -> Study:
    needing_experts = [name for name in ("count_column", "pool_experts", "group_by") if getattr(reading, name)]
    if experts is None and needing_experts:
        raise InputError(f"{option_name(needing_experts[0])} concerns the experts' table, and none is given.")
    study = read_in_turns(volunteers, experts, reading)
    marks, viewers = study.volunteers, study.volunteers.viewers.counts
    if viewers.max() == 1 and not marks.without_user:
        raise InputError(
            "effort replays a study with fewer viewers, and no image has more than one. "
            "Check that --user-column names the right column."
        )
    if problem := obstacle(marks):
        raise InputError(f"effort {problem}")
    if study.experts.names:
        describe_study(study, pooled=True)
    else:
        log.info(f"Study: {counted(len(marks.names), 'image')}, {crowd_in_words(marks)}")
    log.info(f"  Viewers an image: {viewers.min():,} to {viewers.max():,}, with a median of {np.median(viewers):g}")
    if lacks_blank_rows(marks, reading):
        log.warning(
            "Nobody has a blank row, so the curve leaves out any viewers who marked nothing, and an image may need "
            "more than it says. Give each of them a blank row, or give the number of viewers with --viewers-column."
        )
    return study
