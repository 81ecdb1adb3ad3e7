"""Says what is in a study, so that a wrong file or option shows before the work begins."""

import logging

import numpy as np

from crowdsweep_common.errors import name_some
from crowdsweep_common.study.study import Study

log = logging.getLogger("crowdsweep")

# Each object normally gets one expert mark and several from volunteers.
_SWAPPED_RATIO = 2


def _count(images: list[str]) -> str:
    """The names give away a misspelt image, or a row of totals."""
    return f"{len(images):,} ({name_some(images, 2)})" if images else "0"


def describe_study(study: Study) -> None:
    marks, experts = study.aligned.volunteers, study.experts
    by_whom = f" by {marks.volunteer_count:,} volunteers" if marks.volunteer_count else ""
    log.info(
        f"Study: {len(experts.names):,} images, {len(marks.xy):,} marks{by_whom}, {len(experts.xy):,} expert marks"
    )
    unmarked = [marks.names[image] for image in np.flatnonzero(marks.sizes == 0)]
    left_out = sorted(set(study.volunteers.names) - set(experts.names))
    log.info(f"  Images without volunteer marks (F1 0): {_count(unmarked)}")
    log.info(f"  Images left out, as the expert table lacks them: {_count(left_out)}")
    empty = int((experts.sizes == 0).sum())
    advice = " (their F1 is 0 by definition; --objective pooled_F1 judges them fairly)" if empty else ""
    log.info(f"  Images that the expert found empty: {empty:,}{advice}")
    if len(marks.xy) and np.array_equal(marks.xy, experts.xy):
        log.warning("Both tables hold the same marks. Was one file given twice?")
    if len(experts.xy) > _SWAPPED_RATIO * len(marks.xy):
        log.warning(
            f"There are far more expert marks ({len(experts.xy):,}) than volunteer marks ({len(marks.xy):,}). "
            "Are the two files in the wrong order? The volunteers' table comes first."
        )
