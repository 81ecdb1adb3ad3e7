"""The review folder: an expert's verdicts and signed-off images, and the record that says what they are.

The two tables are users' files. They get sorted, saved from spreadsheets, joined with a colleague's, and copied in
part. So nothing depends on the order of their rows, and review.json says how much each should hold.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.reading.corrections import Correction, read_corrections
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import OwnFile, Source
from crowdsweep.store.draw import Draw
from crowdsweep.writing.files import PathLike, write_json
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.findings import note, warn
from crowdsweep_common.shapes.registry import find_shape
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

FORMAT_VERSION = 2

# The objects that were signed off, each as a `yes`: by image, and then by expert.
ExpertObjects = dict[str, dict[str, list[Correction]]]


@dataclass(frozen=True)
class SignOff:
    """One expert's word that an image has their objects, and no others."""

    # Whether they began with an empty image, rather than from the crowd's objects.
    blind: bool
    reviewer: str
    time: str
    # How many objects experts.csv has for it. Format 1 does not say.
    objects: int | None = None
    # True while experts.csv is being written, so that a kill at that moment does not look like a damaged table.
    pending: bool = False


@dataclass(frozen=True)
class ReviewRecord:
    """What review.json holds."""

    shape: str
    # The volunteers' name for it, which experts.csv shares so that one --class-column serves both.
    class_column: str | None
    only_class: str | None
    # Of the random order.
    seed: int
    # By image, one for each expert, the latest last.
    sign_offs: dict[str, list[SignOff]] = field(default_factory=dict)
    # Whether the images are drawn by the crowd's count, under the weights in draw.json, or else evenly.
    draws_by_count: bool = False
    # Whether the review began blind.
    blind: bool = True
    # The number of verdicts that corrections.csv had when the review last ended. It is 0 while one runs.
    verdicts: int = 0
    # Whether it was ever shown tiles that overlap, of which the expert need mark only the parts that they own.
    shaded: bool = False
    # The options that were left out when it began, and what they became.
    chosen: dict[str, Any] = field(default_factory=dict)

    @property
    def led(self) -> list[str]:
        """The images that were not marked blind."""
        return [name for name, own in self.sign_offs.items() if not all(each.blind for each in own)]

    def sign_off_of(self, image: str, reviewer: str) -> SignOff | None:
        return next((each for each in self.sign_offs.get(image, []) if each.reviewer == reviewer), None)

    def with_sign_off(self, image: str, reviewer: str, sign_off: SignOff | None) -> "ReviewRecord":
        """With this in place of the reviewer's earlier sign-off of the image. None takes that away."""
        own = [each for each in self.sign_offs.get(image, []) if each.reviewer != reviewer]
        if sign_off:
            own.append(sign_off)
        sign_offs = self.sign_offs | {image: own}
        if not own:
            del sign_offs[image]
        return replace(self, sign_offs=sign_offs)


@dataclass(frozen=True)
class Draft:
    """An expert's objects on an image, which have not been signed off as they are."""

    image: str
    blind: bool
    # For each object, its cells under the shape's columns, and its class.
    cells: list[list[Any]]
    classes: list[str]
    # Format 1 does not say.
    reviewer: str | None = None


class ReviewFolder:
    """Reads a review's files. The tables are written in `review.checking` and `review.marking`."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.record_file = self.path / "review.json"
        self.draw_file = self.path / "draw.json"
        self.corrections = self.path / "corrections.csv"
        self.experts = self.path / "experts.csv"
        self.drafts = self.path / "drafts"
        self.files = self.record_file, self.draw_file, self.corrections, self.experts

    def read_record(self) -> ReviewRecord:
        import msgspec  # A sweep is spared it.

        try:
            stored = json.loads(self.record_file.read_bytes())
            version = stored["format_version"]
            if version == 1:
                stored = _from_format_1(stored)
            if version <= FORMAT_VERSION:
                return msgspec.convert(stored, ReviewRecord)
        except FileNotFoundError:
            raise InputError(f"{self.path} is not a review folder: it has no {self.record_file.name}.") from None
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{self.record_file} cannot be read: {error}") from error
        raise InputError(f"{self.path} is a review folder of format {version}, which needs a newer crowdsweep.")

    def write_record(self, record: ReviewRecord) -> None:
        write_json(self.record_file, {"format_version": FORMAT_VERSION} | asdict(record))

    def read_draw(self, record: ReviewRecord) -> Draw:
        if record.draws_by_count:
            return Draw.read(self.draw_file, record.seed)
        return Draw(record.seed)

    def require_study(self, record: ReviewRecord, reading: ReadOptions) -> None:
        """A signed-off image is complete only for the shape and the classes that were reviewed."""
        if record.shape != reading.shape:
            raise InputError(f"{self.path} holds a review of --shape {record.shape}, and suits no other.")
        if record.only_class not in (None, reading.only_class):
            raise InputError(f"{self.path} holds a review of --only-class {record.only_class!r}, and suits no other.")

    def require_tiles(self, record: ReviewRecord, has_tiles: bool) -> None:
        """Without the tiles, all that the expert left unmarked in the shade would count as nothing being there."""
        if record.shaded and record.sign_offs and not has_tiles:
            raise InputError(
                f"{self.path} holds a review of --tiles that overlap, so its images are marked only in the parts that "
                "they own. Give the same --tiles."
            )

    def read_verdicts(self, record: ReviewRecord) -> list[Correction]:
        """The rows of corrections.csv, the earliest first."""
        had = counted(record.verdicts, "verdict")
        if not self.corrections.exists():
            if record.verdicts:
                raise InputError(f"{self.corrections} is missing, and had {had}. Restore it from a copy of the folder.")
            return []
        rows = read_corrections(self.corrections, find_shape(record.shape))
        found = sum(bool(row.verdict) for row in rows)
        if found < record.verdicts:
            warn(
                f"{self.corrections} had {had} when the review ended, and now has {found:,}. Unless you deleted the "
                "others, restore it from a copy of the folder."
            )
        return rows

    def read_experts(self, record: ReviewRecord) -> ExpertObjects:
        """All of experts.csv. It is refused unless it has every sign-off that the record lists, whole and once."""
        from crowdsweep.reading.marks import read_marks  # `extract` is spared the readers.

        found: ExpertObjects = {}
        if self.experts.exists():
            options = ReadOptions(shape=record.shape, class_column=record.class_column)
            marks = read_marks(self.experts, options, of_experts=True).by_image()
            for image, name in enumerate(marks.names):
                found[name] = _objects_by_expert(marks, image, record.sign_offs.get(name, []))
        self._require_sign_offs(record, found)
        return found

    def _require_sign_offs(self, record: ReviewRecord, found: ExpertObjects) -> None:
        problems = []
        for name, sign_offs in record.sign_offs.items():
            for sign_off in sign_offs:
                objects = found.get(name, {}).get(sign_off.reviewer)
                whose = f"{name!r} by {sign_off.reviewer!r}"
                if sign_off.pending:
                    continue
                if objects is None:
                    problems.append(f"It has no row for {whose}")
                elif sign_off.objects not in (None, len(objects)):
                    problems.append(f"It has {counted(len(objects), 'object')} for {whose}, not {sign_off.objects:,}")
        if not problems:
            return
        listed = self.record_file.name
        if not self.experts.exists():
            raise InputError(
                f"{self.experts} is missing, though {listed} lists {counted(len(problems), 'sign-off')}. "
                "Restore it from a copy of the folder."
            )
        raise InputError(
            f"{self.experts} differs from {counted(len(problems), 'sign-off')} that {listed} lists. {problems[0]}. "
            "If it was copied in part or pasted twice, restore it. If you changed it on purpose, delete those images "
            f"under sign_offs in {listed}, and their rows will count as they stand."
        )

    def read_signed_off(self, record: ReviewRecord) -> dict[str, list[Correction]]:
        """Each signed-off image's objects for a catalogue, which can follow only one expert on an image."""
        experts = self.read_experts(record)
        shared = [name for name, own in experts.items() if len(own) > 1]
        if shared:
            note(
                f"Several experts signed off {counted(len(shared), 'image')} of {self.path}. A catalogue has the "
                f"objects of the one whom {self.record_file.name} lists last, and a total takes their mean."
            )
        return {name: own[leading_expert(record, name, own)] for name, own in experts.items()}

    def draft_file(self, image: str, reviewer: str) -> Path:
        digest = hashlib.sha256(f"{image}\n{reviewer}".encode()).hexdigest()
        return self.drafts / f"{digest[:20]}.json"

    def read_drafts(self) -> dict[Path, Draft]:
        import msgspec

        drafts = {}
        for path in sorted(self.drafts.glob("[!.]*.json")):
            try:
                drafts[path] = msgspec.json.decode(path.read_bytes(), type=Draft)
            except (OSError, msgspec.DecodeError) as error:
                raise InputError(f"{path} is damaged. Restore it, or delete it to begin its image anew.") from error
        return drafts

    def changed_since_sign_off(self, record: ReviewRecord) -> list[str]:
        """The images that an expert has changed after signing them off. experts.csv has them as they were."""
        changed = set()
        for draft in self.read_drafts().values():
            signers = [each.reviewer for each in record.sign_offs.get(draft.image, [])]
            if signers and draft.reviewer in (None, *signers):
                changed.add(draft.image)
        return sorted(changed)


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one sign-off for an image. Only its first one tells whether the review began blind."""
    sign_offs = stored.get("sign_offs", {})
    first = min(sign_offs.values(), key=lambda each: each["time"], default={"blind": True})
    return stored | {"sign_offs": {name: [each] for name, each in sign_offs.items()}, "blind": first["blind"]}


def _objects_by_expert(marks: Marks, image: int, sign_offs: list[SignOff]) -> dict[str, list[Correction]]:
    """An expert who found the image empty has no objects. Rows without a user are the recorded reviewer's."""
    name = marks.names[image]
    unnamed = sign_offs[-1].reviewer if sign_offs else ""
    objects: dict[str, list[Correction]] = {marks.user_names[user]: [] for user in marks.viewers.of_image(image)}
    rows = marks.rows(image)
    for row in range(rows.start, rows.stop):
        user = marks.users[row]
        expert = marks.user_names[user] if user >= 0 else unnamed
        label = ""
        if marks.classes is not None and marks.classes[row] >= 0:
            label = marks.class_names[marks.classes[row]]
        objects.setdefault(expert, []).append(Correction(name, marks.geometry[row], "yes", label))
    return objects or {unnamed: []}


def leading_expert(record: ReviewRecord, image: str, experts: Mapping[str, object]) -> str:
    """Of those who signed an image off, the latest in the record, or else the first by name."""
    listed = [each.reviewer for each in record.sign_offs.get(image, []) if each.reviewer in experts]
    return listed[-1] if listed else min(experts)


def review_at(source: object) -> ReviewFolder | None:
    """The review whose folder this is, or whose experts.csv."""
    if not isinstance(source, str | os.PathLike):
        return None
    folder = ReviewFolder(Path(source).parent)
    if Path(source) != folder.experts:
        folder = ReviewFolder(source)
    return folder if folder.record_file.is_file() else None


def expert_table(source: Source) -> Source:
    """Of a review, that is its signed-off images and never its verdicts, which are no fair sample."""
    if isinstance(source, str | os.PathLike):
        around = ReviewFolder(Path(source).parent)
        if Path(source) == around.corrections and review_at(around.path):
            raise InputError(
                f"{source} holds verdicts on the hardest cases, and is no expert table. Give {around.experts}."
            )
    review = review_at(source)
    if not review:
        return source
    if not review.read_experts(review.read_record()):
        raise InputError(f"{review.path} has no expert table yet. Sign off some images in the review's Mark view.")
    return OwnFile(review.experts)


def scored_against(source: Source) -> Source:
    """The `expert_table`, with a warning if it flatters the crowd or lacks the expert's latest changes."""
    table = expert_table(source)
    review = review_at(source)
    if not review:
        return table
    record = review.read_record()
    if record.shaded:
        warn(
            f"{review.path} is a review of tiles that overlap. Unless the expert marked their shaded parts too, the "
            "crowd's objects there count as false. For fair scores, review some images without --tiles."
        )
    if record.led:
        warn(
            f"{counted(len(record.led), 'image')} of {review.path} began from the crowd's objects when signed off, "
            "which flatters the scores, and the setting that they began from. For fair ones, review them blind."
        )
    changed = review.changed_since_sign_off(record)
    if changed:
        warn(
            f"The scores use {name_some(changed, 3)} as signed off, without the changes made since. "
            "Sign off again in the review's Mark view."
        )
    return table


def evenly_drawn(study: Study, experts: object) -> Study:
    """The study with only those of a review's images that an even draw would have given. Others stay as they are.

    A review favours crowded images, which would bias any score that counts each image once.
    """
    review = review_at(experts)
    if review is None:
        return study
    names = study.experts.names
    even = review.read_draw(review.read_record()).even_subsample(set(names))
    if len(even) == len(names):
        return study
    if not even:
        raise InputError(f"{review.path} has too few signed-off images to score a setting fairly. Sign off some more.")
    note(
        f"The review favours crowded images, so the scores use the {len(even):,} of its {len(names):,} that an even "
        "draw would have given."
    )
    kept = np.flatnonzero([name in even for name in names])
    groups = tuple(study.groups[image] for image in kept) if study.groups else ()
    return replace(study, experts=study.experts.take(kept), groups=groups)
