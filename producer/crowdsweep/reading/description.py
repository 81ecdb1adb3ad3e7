"""Says what is in a study, so that a wrong file or option shows before the work begins."""

import numpy as np

from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.log import log
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

# Each object normally gets one expert mark and several from volunteers.
_SWAPPED_RATIO = 2


def _count(images: list[str]) -> str:
    """The names give away a misspelt image, or a row of totals."""
    return f"{len(images):,} ({name_some(images, 2)})" if images else "0"


def _nouns(shape: Shape) -> tuple[str, str]:
    return ("mark", "marks") if shape.is_position else (shape.name, shape.plural)


def crowd_in_words(marks: Marks) -> str:
    by_whom = f" by {counted(marks.volunteer_count, 'volunteer')}" if marks.volunteer_count else ""
    return counted(len(marks), *_nouns(marks.shape)) + by_whom


def expert_marks_in_words(marks: Marks) -> str:
    return counted(len(marks), *(f"expert {noun}" for noun in _nouns(marks.shape)))


def describe_study(study: Study, *, pooled: bool = False) -> None:
    marks, experts = study.aligned.volunteers, study.experts
    if study.counts is None:
        found, reference = experts.sizes, expert_marks_in_words(experts)
    else:
        found, reference = study.counts, f"{counted(int(study.counts.sum()), 'object')} in the expert's counts"
    log.info(f"Study: {counted(len(experts.names), 'image')}, {crowd_in_words(marks)}, {reference}")
    unmarked = [marks.names[image] for image in np.flatnonzero(marks.sizes == 0)]
    left_out = sorted(set(study.volunteers.names) - set(experts.names))
    log.info(f"  Images without volunteer marks ({'F1' if study.counts is None else 'count'} 0): {_count(unmarked)}")
    log.info(f"  Images left out, as the expert table lacks them: {_count(left_out)}")
    empty, advice = int((found == 0).sum()), ""
    if empty and study.counts is None and not pooled:
        advice = " (their F1 is 0 by definition; --objective pooled_F1 judges them fairly)"
    log.info(f"  Images that the expert found empty: {empty:,}{advice}")
    if several := int((experts.viewers.counts > 1).sum()):
        log.info(
            f"  Images with several experts: {several:,} (each is scored against each of its experts; "
            "--pool-experts takes them as one)"
        )
    if marks.classes is not None:
        _, plural = _nouns(marks.shape)
        log.info(
            f"  Classes of the volunteers' {plural}: {len(marks.class_names):,} ({name_some(marks.class_names, 10)})"
        )
    _warn_of_wrong_files(study.aligned)


def _warn_of_wrong_files(study: Study) -> None:
    marks, experts = study.volunteers, study.experts
    if len(marks) and np.array_equal(marks.geometry, experts.geometry):
        log.warning("Both tables hold the same marks. Was one file given twice?")
    if len(experts) > _SWAPPED_RATIO * len(marks):
        log.warning(
            f"There are far more expert marks ({len(experts):,}) than volunteer marks ({len(marks):,}). "
            "Are the two files in the wrong order? The volunteers' table comes first."
        )
