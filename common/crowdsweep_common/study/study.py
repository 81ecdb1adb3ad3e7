"""A study: both tables of marks, and the bytes that carry it to a folder or a worker."""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crowdsweep_common.study.marks import Marks

_TABLES = ("volunteers", "experts")
_ARRAYS = ("starts", "xy", "users")


class DamagedStudyError(ValueError):
    """Stored bytes are not the study that they should be."""


@dataclass(frozen=True, eq=False)
class Study:
    volunteers: Marks
    experts: Marks
    # For each expert image, the group that must stay in one fold; empty without --group-by.
    groups: tuple[str, ...] = ()

    @cached_property
    def aligned(self) -> "Study":
        """What is scored: the expert table's images, in the same order on both sides."""
        same = self.volunteers.names == self.experts.names
        volunteers = self.volunteers if same else self.volunteers.select(self.experts.names)
        return Study(volunteers, self.experts, self.groups)

    @cached_property
    def content_hash(self) -> str:
        parts = [self.volunteers.content_hash, self.experts.content_hash, self.groups]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def to_bytes(self) -> bytes:
        """An .npz archive of plain arrays. Text goes as JSON, so that nothing needs pickle."""
        text = {"groups": self.groups} | {table: getattr(self, table).names for table in _TABLES}
        arrays: dict[str, Any] = {
            f"{table}_{array}": getattr(getattr(self, table), array) for table in _TABLES for array in _ARRAYS
        }
        archive = io.BytesIO()
        np.savez(archive, text=np.frombuffer(json.dumps(text).encode(), np.uint8), **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes, content_hash: str) -> "Study":
        try:
            with np.load(io.BytesIO(stored), allow_pickle=False) as archive:
                text = json.loads(archive["text"].tobytes())
                volunteers, experts = (
                    Marks(tuple(text[table]), *(archive[f"{table}_{array}"] for array in _ARRAYS)) for table in _TABLES
                )
            study = cls(volunteers, experts, tuple(text["groups"]))
            if study.content_hash == content_hash:
                return study
        except (ValueError, KeyError, TypeError, EOFError, OSError, zipfile.BadZipFile) as error:
            raise DamagedStudyError("it is not an archive of marks") from error
        raise DamagedStudyError("its hash is wrong")
