"""The review folder: its files, and what review.json says of them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from crowdsweep.reading.corrections import Correction
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.writing.files import PathLike, write_json
from crowdsweep_common.errors import InputError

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
    # By image. It is written before experts.csv, which alone says whether an image is signed off.
    sign_offs: dict[str, SignOff] = field(default_factory=dict)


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
