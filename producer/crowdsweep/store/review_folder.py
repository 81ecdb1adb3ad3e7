"""The review folder: its files, and what review.json says of them."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from crowdsweep.reading.corrections import Correction
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import OwnFile, Source
from crowdsweep.store.draw import Draw
from crowdsweep.writing.files import PathLike, write_json
from crowdsweep_common.errors import InputError, counted
from crowdsweep_common.findings import note
from crowdsweep_common.log import log
from crowdsweep_common.study.study import Study

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SignOff:
    # Whether the reviewer began with an empty image, rather than from the crowd's objects.
    blind: bool
    reviewer: str
    time: str


@dataclass(frozen=True)
class ReviewRecord:
    shape: str
    # The volunteers' name for it, which experts.csv shares so that one --class-column serves both.
    class_column: str | None
    only_class: str | None
    # Of the random order.
    seed: int
    # By image. One is entered before experts.csv gains it, and leaves after that has lost it.
    sign_offs: dict[str, SignOff] = field(default_factory=dict)
    # Whether the images are drawn by the crowd's count, under the weights in draw.json, or else evenly.
    draws_by_count: bool = False

    @property
    def led(self) -> list[str]:
        """The images that were not marked blind."""
        return [name for name, each in self.sign_offs.items() if not each.blind]


class ReviewFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.record_file = self.path / "review.json"
        self.draw_file = self.path / "draw.json"
        self.corrections = self.path / "corrections.csv"
        self.experts = self.path / "experts.csv"
        # Images that are being marked, and are not yet signed off.
        self.drafts = self.path / "drafts"
        self.files = self.record_file, self.draw_file, self.corrections, self.experts

    def read_record(self) -> ReviewRecord:
        import msgspec  # A sweep is spared it.

        try:
            stored = json.loads(self.record_file.read_bytes())
            if (version := stored["format_version"]) <= FORMAT_VERSION:
                return msgspec.convert(stored, ReviewRecord)
        except FileNotFoundError:
            raise InputError(f"{self.path} is not a review folder: it has no {self.record_file.name}.") from None
        except (OSError, ValueError, KeyError, TypeError) as error:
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

    def read_signed_off(self, record: ReviewRecord) -> dict[str, list[Correction]]:
        """Each signed-off image's objects, as a `yes` for each."""
        from crowdsweep.reading.marks import read_marks  # `extract` is spared the readers.

        if not self.experts.exists():
            return {}
        options = ReadOptions(shape=record.shape, class_column=record.class_column)
        marks = read_marks(self.experts, options, of_experts=True).by_image()
        classes = np.full(len(marks), -1) if marks.classes is None else marks.classes
        labels = np.array([*marks.class_names, ""], object)[classes]
        return {
            name: [
                Correction(name, geometry, "yes", label)
                for geometry, label in zip(marks.of_image(image), labels[marks.rows(image)], strict=True)
            ]
            for image, name in enumerate(marks.names)
        }


def review_at(source: object) -> ReviewFolder | None:
    """The review whose folder this is, or whose experts.csv."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    folder = ReviewFolder(path.parent if path == ReviewFolder(path.parent).experts else path)
    return folder if folder.record_file.is_file() else None


def expert_table(source: Source) -> Source:
    """Of a review, that is its signed-off images and never its verdicts, which are no fair sample."""
    if isinstance(source, str | os.PathLike):
        around = ReviewFolder(Path(source).parent)
        if Path(source) == around.corrections and review_at(around.path):
            raise InputError(
                f"{source} holds verdicts on the hardest cases, and is no expert table. Give {around.experts}."
            )
    if not (review := review_at(source)):
        return source
    if not review.experts.exists():
        raise InputError(f"{review.path} has no expert table yet. Sign off some images in the review's Mark view.")
    return OwnFile(review.experts)


def scored_against(source: Source) -> Source:
    """The `expert_table`, with a warning if it flatters the crowd."""
    if (review := review_at(source)) and (led := review.read_record().led):
        log.warning(
            f"{counted(len(led), 'image')} of {review.path} began from the crowd's objects when signed off, which "
            "flatters the scores, and the setting that they began from. For fair ones, mark with `review --blind`."
        )
    return expert_table(source)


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
