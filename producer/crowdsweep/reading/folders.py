"""A folder of tables, in which each file is an image, and each subfolder a user."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from crowdsweep.reading import sheets
from crowdsweep.reading.extract_record import RECORD_NAME
from crowdsweep.reading.image_names import is_picture
from crowdsweep.reading.sheets import FORMATS, is_name, reading_errors, require_at_most
from crowdsweep.reading.tables import PARQUET, WORKBOOKS
from crowdsweep_common.errors import InputError

_TABLES = (".csv", ".tsv", ".txt", ".json", *PARQUET, *WORKBOOKS)
# These often lie beside tables, and are read only if they turn out to be a tool's export.
_MAYBE_MARKS = (".geojson", ".xml", ".zip")
_PACKED = (".gz", ".bz2", ".xz", ".zst")
# What systems and spreadsheets leave behind.
HIDDEN = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")
_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Member(NamedTuple):
    """A file in a folder of marks."""

    path: Path
    # Its name without the suffixes of its format and its compression.
    stem: str
    subfolder: str | None
    # In partitioned Parquet, the columns that the file's folders stand for. Its names then mean nothing.
    partition: Mapping[str, str] = {}

    @property
    def is_optional(self) -> bool:
        """Whether it is passed over if it holds no marks."""
        return unpacked_name(self.path).suffix.lower() in _MAYBE_MARKS

    def user(self, has_images: bool) -> str | None:
        """Its subfolder or, for a file that names its own images and so is one user's work, its own name."""
        if self.subfolder:
            return self.subfolder
        return self.stem if has_images else None


def is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and source != "" and os.path.isdir(source)  # noqa: PTH112


def unpacked_name(path: Path) -> Path:
    """Without the suffix of its compression."""
    return path.with_suffix("") if path.suffix in _PACKED else path


def list_folder(folder: Path) -> tuple[list[Member], list[str]]:
    """Its tables in the order of their names, which is thus that of the marks; and the names of its other files."""
    if (folder / RECORD_NAME).is_file():
        raise InputError(f"{folder} holds all that `extract` wrote. Give one table, as in {folder / 'volunteers.csv'}.")
    members: dict[tuple[str | None, str], Member] = {}
    others = []
    size = 0
    with reading_errors(str(folder), None):
        for member in sorted(_files(folder), key=_precedence):
            path = member.path
            namesake = members.get((member.subfolder, member.stem))
            is_table = unpacked_name(path).suffix.lower() in _TABLES
            if is_picture(path.name) and namesake:
                continue  # LabelMe and others save the marks beside their picture.
            if not is_table and (namesake or not member.is_optional):
                others.append(path.name)
                continue
            if not is_name(member.stem) or (member.subfolder and not is_name(member.subfolder)):
                raise InputError(f"{str(path)!r} cannot name an image or a user. Rename it.")
            if namesake:
                raise InputError(f"{namesake.path} and {path} are both named {member.stem!r}. Keep one.")
            members[member.subfolder, member.stem] = member
            if path.suffix.lower() != ".zip":  # It may be mostly pictures, and has a limit of its own.
                size += path.stat().st_size
            require_at_most(folder, len(members), sheets.MAX_FILES, "tables")
            require_at_most(folder, size, sheets.MAX_TEXT_BYTES, "bytes")
    if not members:
        raise InputError(f"The folder {folder} holds no tables. {FORMATS}")
    return sorted(members.values(), key=lambda member: member.path.parts), others


def _precedence(member: Member) -> tuple[bool, bool]:
    """Tables come first, as each takes the place of an export of the same name, from which it may have been made."""
    return is_picture(member.path.name), member.is_optional


def _files(folder: Path, within: tuple[str, ...] = ()) -> Iterator[Member]:
    """`within` are the subfolders on the way here. Only partitioned Parquet, as `site=a/year=1`, may have several."""
    is_partition = all("=" in name for name in within)
    subfolder = "/".join(within) or None
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(HIDDEN):
            continue
        if entry.is_dir():
            if within and not (is_partition and "=" in entry.name):
                raise InputError(f"{entry} is a folder in a subfolder. A subfolder is one user, and holds only tables.")
            yield from _files(entry, (*within, entry.name))
        elif within and is_partition and entry.suffix.lower() in PARQUET:
            yield Member(entry, entry.stem, subfolder, _partition_columns(within))
        else:
            yield Member(entry, unpacked_name(entry).stem, subfolder)


def _partition_columns(folders: tuple[str, ...]) -> dict[str, str]:
    columns = {}
    for folder in folders:
        name, _, value = folder.removesuffix(_BLANK_PARTITION).partition("=")
        columns[unquote(name)] = unquote(value)
    return columns
