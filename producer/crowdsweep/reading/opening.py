"""Opens a source of marks as tables: a tool's file through its adapter, and any other as it is."""

import re
import shlex
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from crowdsweep.reading import sheets
from crowdsweep.reading.folders import HIDDEN, unpacked_name
from crowdsweep.reading.formats.documents import load_document
from crowdsweep.reading.formats.text import open_delimited
from crowdsweep.reading.formats.typed import open_parquet
from crowdsweep.reading.sheets import DOCUMENT_SUFFIXES, FORMATS, Sheet, open_bytes, reading_errors, require_at_most
from crowdsweep.reading.tables import MissingColumnsError, Source, Table, header_key, open_table
from crowdsweep.reading.tools.registry import DOCUMENTS, TABLES, recognise, signs_of, unsupported
from crowdsweep.reading.tools.tabulating import File, tabulate
from crowdsweep_common.errors import InputError, option_name

# Columns that only a Zooniverse export, or a panoptes_aggregation extract, has.
_EXPORT_COLUMNS = ({"annotations", "subjectids"}, {"annotations", "subjectdata"}, {"subjectid", "username", "task"})
_YOLO_LINE = re.compile(r"\d+([01]\.\d+){4,}")
_TOOLS_HEADERS = [[[name] for name in signs.split()] for form in TABLES for signs in form.signs]


class UnknownFormatError(InputError):
    """The file is whole, but is nothing that holds marks."""


@contextmanager
def open_marks(source: Source, file: File) -> Iterator[list[Table]]:
    path, encoding = Path(file.name), file.options.encoding
    suffix = "" if hasattr(source, "iloc") else unpacked_name(path).suffix.lower()
    partition = file.member.partition if file.member else {}
    wanted = file.request.wanted(in_folder=file.member is not None and not partition)
    corners = [form.names for form in file.request.corner_forms]

    def table_of(sheet: Sheet, name: str = file.name) -> Table:
        return Table(name, [sheet], wanted, file.skipped, corners)

    try:
        with reading_errors(file.name, encoding), ExitStack() as stack:
            if suffix in DOCUMENT_SUFFIXES:
                yield [table_of(_of_document(path, None, file))]
            elif suffix == ".zip":
                yield [table_of(sheet, name) for name, sheet in _in_archive(path, file)]
            elif partition:
                part = stack.enter_context(open_parquet(path, stack.enter_context(open_bytes(path)), limited=True))
                yield [table_of(part.with_constants(partition))]
            else:
                others = [*corners, *_TOOLS_HEADERS]
                with open_table(
                    source, wanted, others=others, encoding=encoding, skipped=file.skipped, frame_name=file.name
                ) as table:
                    # A user's own table may have kept a tool's columns. Only ImageJ's list has an x and y itself.
                    formats = TABLES[:1] if any(map(table.has, [wanted, *corners])) else TABLES
                    form = recognise(set(map(header_key, table.header)), formats)
                    yield [table_of(tabulate(form, table, file)) if form else table]
    except MissingColumnsError as error:
        raise _with_advice(error, source, file) from None


def _of_document(path: Path, raw: IO[bytes] | None, file: File) -> Sheet:
    suffix = unpacked_name(path).suffix.lower()
    document = load_document(path, file.options.encoding, raw, xml=suffix == ".xml")
    # An empty list could be anything, unless it stands for an image.
    signs = set() if document == [] and suffix == ".json" and not file.subfolder else signs_of(document)
    if known := unsupported(signs):
        raise UnknownFormatError(f"{path} {known}")
    if not (form := recognise(signs, DOCUMENTS)):
        kind = "the XML of CVAT or Pascal VOC" if suffix == ".xml" else "COCO JSON, nor any other JSON of marks"
        raise UnknownFormatError(f"{path} is not {kind}. {FORMATS}")
    return tabulate(form, document, file)


def _in_archive(path: Path, file: File) -> Iterator[tuple[str, Sheet]]:
    """As tools hand them out: one document, perhaps beside its pictures, or BIIGLE's tables."""
    refusal = UnknownFormatError(
        f"{path} is no zip of one tool's export, so it cannot be read. Unpack it, and give the file or the folder."
    )
    try:
        with open_bytes(path) as packed, zipfile.ZipFile(packed) as archive, ExitStack() as stack:
            parts = {path / each.filename.lstrip("/"): each for each in archive.infolist()}
            if any(inner.suffix == ".roi" for inner in parts):
                raise UnknownFormatError(f"{path} {sheets.UNREADABLE['.roi']}")
            suffixes = (".csv", *DOCUMENT_SUFFIXES)
            inners = [each for each in sorted(parts) if each.suffix in suffixes and not each.name.startswith(HIDDEN)]
            require_at_most(path, sum(parts[inner].file_size for inner in inners), sheets.MAX_TEXT_BYTES, "bytes")
            if len(inners) != 1 and {inner.suffix for inner in inners} != {".csv"}:
                raise refusal
            for inner in inners:
                raw, own = stack.enter_context(archive.open(parts[inner])), replace(file, name=str(inner))
                if inner.suffix != ".csv":
                    yield own.name, _of_document(inner, raw, own)
                    continue
                text = open_delimited(inner, raw, file.options.encoding, False, stack)
                table = Table(own.name, text, _TOOLS_HEADERS[0], file.skipped, _TOOLS_HEADERS)
                form = recognise(set(map(header_key, table.header)), TABLES)
                assert form is not None
                yield own.name, tabulate(form, table, own)
    except MissingColumnsError as error:
        known = unsupported(error.found)
        raise UnknownFormatError(f"{path} {known}") if known else refusal from None
    # The last two are for a password, and for a rare way of packing.
    except (zipfile.BadZipFile, RuntimeError, NotImplementedError) as error:
        raise InputError(f"{path} is not a readable zip file: {error}.") from None


def _with_advice(error: MissingColumnsError, source: Source, file: File) -> InputError:
    options = file.options
    if any(columns <= error.found for columns in _EXPORT_COLUMNS):
        return InputError(
            "This is a Zooniverse export, not a table of marks. Turn it into one first:\n"
            f"  crowdsweep extract {shlex.quote(str(source))} --out marks"
        )
    if known := unsupported(error.found):
        return InputError(f"{file.name} {known}")
    if any(map(_YOLO_LINE.fullmatch, error.found)):
        return InputError(f"{file.name} is YOLO's text, which lacks the image's size. Export as COCO or Pascal VOC.")
    if list(error.missing) == [options.image_column or "file_rad"] and not hasattr(source, "iloc"):
        return InputError(
            f"{error} If it holds one image's marks, as ImageJ and napari save them, name it after the image, "
            "put it in a folder, and give that folder instead. Otherwise name the images' column with --image-column."
        )
    whose = dict.fromkeys(("group_by", "count_column"), "expert")
    whose |= dict.fromkeys(("viewers_column", "class_column"), "volunteers'")
    for field, table in whose.items():
        if getattr(options, field) in error.missing:
            return InputError(f"{error} {option_name(field)} names a column of the {table} table.")
    flags = ", ".join(option_name(f"{name}_column") for name in ["image", *options.geometry_columns])
    return InputError(f"{error} Other names can be given with {flags} and --user-column.")
