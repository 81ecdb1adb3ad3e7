"""A folder of tables, in which each file is an image, and each subfolder a user."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from crowdsweep.reading import sheets
from crowdsweep.reading.sheets import FORMATS, is_name, reading_errors, require_at_most
from crowdsweep.reading.tables import PARQUET, WORKBOOKS
from crowdsweep.reading.tools.registry import ADAPTERS
from crowdsweep_common.errors import InputError

_TABLES = (".csv", ".tsv", ".txt", *PARQUET, *WORKBOOKS)
_PACKED = (".gz", ".bz2", ".xz", ".zst")
# What systems and spreadsheets leave behind.
_HIDDEN = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")


class Member(NamedTuple):
    path: Path
    stem: str
    subfolder: str | None

    def user(self, has_images: bool) -> str | None:
        """A file that names its own images is one user's work."""
        return self.subfolder or (self.stem if has_images else None)


class Listing(NamedTuple):
    members: list[Member]
    # The names of the files that are no tables.
    others: list[str]


def is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and source != "" and os.path.isdir(source)  # noqa: PTH112


def _unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix in _PACKED else path


def _visible(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(_HIDDEN)]  # noqa: PTH208


def _files(folder: Path) -> Iterator[tuple[Path, str | None]]:
    for entry in _visible(folder):
        if not entry.is_dir():
            yield entry, None
            continue
        for inner in _visible(entry):
            if inner.is_dir():
                raise InputError(f"{inner} is a folder in a subfolder. A subfolder is one user, and holds only tables.")
            yield inner, entry.name


def list_folder(folder: Path) -> Listing:
    """In the order of the names, which is thus the order of the marks."""
    members: dict[tuple[str | None, str], Member] = {}
    others, size = [], 0
    with reading_errors(str(folder), None):
        for path, subfolder in _files(folder):
            if (name := _unpacked_name(path)).suffix.lower() not in (*_TABLES, *ADAPTERS):
                others.append(path.name)
                continue
            if not is_name(name.stem) or (subfolder and not is_name(subfolder)):
                raise InputError(f"{str(path)!r} cannot name an image or a user. Rename it.")
            first = members.setdefault((subfolder, name.stem), Member(path, name.stem, subfolder))
            if first.path != path:
                raise InputError(f"{first.path} and {path} are both named {name.stem!r}. Keep one.")
            size += path.stat().st_size
            require_at_most(folder, len(members), sheets.MAX_FILES, "tables")
            require_at_most(folder, size, sheets.MAX_TEXT_BYTES, "bytes")
    if not members:
        raise InputError(f"The folder {folder} holds no tables. {FORMATS}")
    return Listing(list(members.values()), others)
