"""What is learnt of a source besides its marks, gathered over its files so that it is said once."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from crowdsweep.writing.coco import CocoIds
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.log import log
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.shapes.shape import Shape


@dataclass
class Notes:
    # What is no look or no mark, by a plural noun.
    dropped: Counter[str] = field(default_factory=Counter)
    # For each kind of drawing that the source holds, whatever --shape is, their classes.
    held: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # The drawings that --shape does not take, by their kind.
    other_kinds: Counter[str] = field(default_factory=Counter)
    # Rotated boxes that were read as upright ones.
    turned: int = 0
    # Files that list every image, seen or not, and have no drawing.
    idle_files: list[str] = field(default_factory=list)
    # For formats with a file for each image: the file of each image and user.
    file_of_look: dict[tuple[str, str], str] = field(default_factory=dict)
    # Each completes a sentence that starts with the source's name.
    warnings: set[str] = field(default_factory=set)
    # For each plane of a stack, which is an image of its own, the name of the stack.
    planes: dict[str, str] = field(default_factory=dict)
    coco: CocoIds = field(default_factory=CocoIds)

    def report(self, source: str, shape: Shape, has_marks: bool) -> None:
        if dropped := _listed(self.dropped):
            log.info(f"Dropped from {source}: {dropped}.")
        if kinds := _listed(self.other_kinds):
            if not has_marks:
                readable = [kind for kind, _ in self.other_kinds.most_common() if kind in SHAPES]
                advice = f" Read it with --shape {readable[0]}." if readable else ""
                raise InputError(f"{source} holds no {shape.plural}, but other kinds of drawing: {kinds}.{advice}")
            log.warning(
                f"{source} also holds other kinds of drawing than {shape.plural}, which are dropped: {kinds}. "
                "Those who drew them stay viewers."
            )
        if self.turned:
            log.warning(
                f"{source} holds {counted(self.turned, 'rotated box', 'rotated boxes')}. Each is read as the upright "
                "box around it; --shape rotated-box keeps the angle."
            )
        if self.idle_files:
            log.warning(
                f"These files in {source} have no annotations at all: {name_some(self.idle_files)}. Their authors "
                "count as viewers who marked nothing. If one never started, remove the file."
            )
        for warning in sorted(self.warnings):
            log.warning(f"{source} {warning}")


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name[:80]} ({count:,})" for name, count in counts.most_common(20) if count)
