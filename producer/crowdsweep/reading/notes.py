"""What is learnt of a source besides its marks. It is gathered over all its files, so that each thing is said once."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from crowdsweep.writing.coco import CocoIds
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.findings import note, warn
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.shapes.shape import Shape


@dataclass
class ImageFacts:
    """What a labelling tool's files say of their images, by name."""

    # The width and height in pixels, as the tool showed the picture.
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    # For an image that is one plane of a stack in QuPath: its z and t.
    planes: dict[str, tuple[int, int]] = field(default_factory=dict)
    # Whether the tool shows a photograph as it is stored, where a browser would turn it by its EXIF tag.
    ignores_exif: bool = False

    def rename(self, new_names: Mapping[str, str]) -> None:
        self.sizes = {new_names.get(name, name): size for name, size in self.sizes.items()}
        self.planes = {new_names.get(name, name): plane for name, plane in self.planes.items()}


@dataclass
class Notes:
    # For each kind of drawing that the source holds, whatever --shape is: how many there are, and their classes.
    drawn: Counter[str] = field(default_factory=Counter)
    held: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    # What is no look or no mark, by a plural noun.
    dropped: Counter[str] = field(default_factory=Counter)
    # The drawings that --shape does not take, by their kind.
    other_kinds: Counter[str] = field(default_factory=Counter)
    # For each person's file or subfolder: all its drawings, and those that no --shape would take, by their kind.
    drawings_in: Counter[str] = field(default_factory=Counter)
    unreadable_in: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # Rotated boxes that were read as upright ones.
    turned: int = 0
    # Files that list every image, seen or not, and have no drawing.
    idle_files: list[str] = field(default_factory=list)
    # Each completes a sentence that starts with the source's name.
    warnings: set[str] = field(default_factory=set)

    # For each plane of a stack, which is an image of its own, the name of the stack.
    planes: dict[str, str] = field(default_factory=dict)
    facts: ImageFacts = field(default_factory=ImageFacts)
    coco: CocoIds = field(default_factory=CocoIds)

    # What `tools.identity` remembers from file to file.
    # For formats with a file for each image: the file of each image and subfolder.
    file_of_look: dict[tuple[str, str], str] = field(default_factory=dict)
    # For each look that has a serial number: its file and its revision.
    serials: dict[tuple[object, ...], tuple[str, object]] = field(default_factory=dict)
    # The stem of an image's name, with each person who has seen it.
    people_of_images: set[tuple[str, str]] = field(default_factory=set)
    # For each subfolder and name: the images that a tool numbers apart under it, with a longer name for each.
    namesakes: defaultdict[tuple[str, str], dict[object, str]] = field(default_factory=lambda: defaultdict(dict))

    def new_names(self) -> dict[str, str]:
        """The first of several namesakes was read under the name that they share, and needs its longer one too."""
        return {name: next(iter(longer.values())) for (_, name), longer in self.namesakes.items() if len(longer) > 1}

    def report(self, source: str, shape: Shape, has_marks: bool, skip_bad_rows: bool) -> None:
        """Say all that was left out or changed. Refuse a source of which too little is left."""
        if self.dropped.total():
            note(f"Dropped from {source}: {_listed(self.dropped)}.")
        if self.other_kinds:
            self._report_other_kinds(source, shape, has_marks, skip_bad_rows)
        if self.turned:
            warn(
                f"{source} holds {counted(self.turned, 'rotated box', 'rotated boxes')}. Each is read as the upright "
                "box around it; --shape rotated-box keeps the angle."
            )
        if self.idle_files:
            warn(
                f"These files in {source} have no annotations at all: {name_some(self.idle_files)}. Their authors "
                "count as viewers who marked nothing. If one never started, remove the file."
            )
        shared_names = self.new_names()
        if shared_names:
            name = min(shared_names)
            warn(
                f"In {source}, different images share {counted(len(shared_names), 'file name')}, and are kept apart: "
                f"one {name!r} is {shared_names[name]!r}. If they are each person's copy of the same picture, put each "
                "person's report in a subfolder."
            )
        for warning in sorted(self.warnings):
            warn(f"{source} {warning}")

    def _report_other_kinds(self, source: str, shape: Shape, has_marks: bool, skip_bad_rows: bool) -> None:
        kinds = _listed(self.other_kinds)
        if not has_marks:
            readable = [kind for kind, _ in self.other_kinds.most_common() if kind in SHAPES]
            advice = f" Read it with --shape {readable[0]}." if readable else ""
            raise InputError(f"{source} holds no {shape.plural}, but other kinds of drawing: {kinds}.{advice}")
        for work, unreadable in self.unreadable_in.items():
            drawings = self.drawings_in[work]
            if unreadable.total() > drawings / 2 and not skip_bad_rows:
                raise InputError(
                    f"Of {counted(drawings, 'drawing')} in {work or source}, {unreadable.total():,} cannot be read, "
                    f"and would be dropped: {_listed(unreadable)}. To take the rest all the same, give --skip-bad-rows."
                )
        warn(
            f"{source} also holds other kinds of drawing than {shape.plural}, which are dropped: {kinds}. "
            "Those who drew them stay viewers."
        )


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name[:80]} ({count:,})" for name, count in counts.most_common(20) if count)
