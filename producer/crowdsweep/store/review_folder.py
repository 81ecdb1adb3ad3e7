"""The review folder: its files, and what review.json says of them."""

import hashlib
import json
import os
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from crowdsweep.reading.corrections import Correction
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import OwnFile, Source
from crowdsweep.writing.files import PathLike, write_json
from crowdsweep_common.errors import InputError, counted
from crowdsweep_common.log import log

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

    @property
    def led(self) -> list[str]:
        """The images that were not marked blind."""
        return [name for name, each in self.sign_offs.items() if not each.blind]

    def random_order(self, names: Sequence[str]) -> list[int]:
        """By a hash of each name, so that the images of a newer export fall among the others and move none."""
        return sorted(range(len(names)), key=lambda at: hashlib.sha256(f"{self.seed} {names[at]}".encode()).digest())

    def passed_over(self, names: Sequence[str], signed_off: Collection[str]) -> list[str]:
        """The images that are not signed off, though the random order has them before one that is."""
        in_order = [names[image] for image in self.random_order(names)]
        last = max((place for place, name in enumerate(in_order) if name in signed_off), default=0)
        return [name for name in in_order[:last] if name not in signed_off]


class ReviewFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.record_file = self.path / "review.json"
        self.corrections = self.path / "corrections.csv"
        self.experts = self.path / "experts.csv"
        # Images that are being marked, and are not yet signed off.
        self.drafts = self.path / "drafts"
        self.files = self.record_file, self.corrections, self.experts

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
