"""Opens a source of marks as tables. The tools' adapters are imported late, so that a plain table starts quickly."""

import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from crowdsweep.reading.folders import Member, unpacked_name
from crowdsweep.reading.formats.typed import open_parquet
from crowdsweep.reading.layout import Request
from crowdsweep.reading.sheets import DOCUMENT_SUFFIXES, Sheet, open_bytes, reading_errors
from crowdsweep.reading.tables import MissingColumnsError, Source, Table, Wanted, open_table
from crowdsweep.reading.tools.imagej import ROI_LIST
from crowdsweep.reading.tools.tabulating import File
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.shapes.registry import SHAPES

# Columns that only a Zooniverse export, or a panoptes_aggregation extract, has.
_EXPORT_COLUMNS = ({"annotations", "subjectids"}, {"annotations", "subjectdata"}, {"subjectid", "username", "task"})
_YOLO_LINE = re.compile(r"\d+([01]\.\d+){4,}")
_TABLE_OF_OPTION = {
    "group_by": "expert",
    "count_column": "expert",
    "viewers_column": "volunteers'",
    "class_column": "volunteers'",
}


@contextmanager
def open_marks(source: Source, file: File) -> Iterator[list[Table]]:
    """The tables of one file or DataFrame. Only a zip can have several."""
    suffix = "" if hasattr(source, "iloc") else unpacked_name(Path(file.name)).suffix.lower()
    try:
        with reading_errors(file.name, file.options.encoding), ExitStack() as stack:
            if suffix in (*DOCUMENT_SUFFIXES, ".zip"):
                yield _open_documents(file, is_zip=suffix == ".zip")
            elif file.member and file.member.partition:
                yield [_open_partition(file.member, file, stack)]
            else:
                yield [_open_table(source, file, stack)]
    except MissingColumnsError as error:
        raise _with_advice(error, source, file) from None


def _wanted(file: File) -> Wanted:
    return file.request.wanted(in_folder=file.member is not None and not file.member.partition)


def _table_of(name: str, sheet: Sheet, file: File) -> Table:
    return Table(name, [sheet], _wanted(file), file.skipped, file.request.other_headers)


def _open_documents(file: File, is_zip: bool) -> list[Table]:
    from crowdsweep.reading.tools.exports import open_archive, open_document

    path = Path(file.name)
    if is_zip:
        return [_table_of(name, sheet, file) for name, sheet in open_archive(path, file)]
    return [_table_of(file.name, open_document(path, None, file), file)]


def _open_partition(member: Member, file: File, stack: ExitStack) -> Table:
    raw = stack.enter_context(open_bytes(member.path))
    sheet = stack.enter_context(open_parquet(member.path, raw, limited=True))
    return _table_of(file.name, sheet.with_constants(member.partition), file)


def _open_table(source: Source, file: File, stack: ExitStack) -> Table:
    """A plain table of marks, or a tool's export that has the form of a table."""
    request = file.request
    opening = open_table(
        source,
        _wanted(file),
        others=_other_headers(request.other_headers),
        encoding=file.options.encoding,
        skipped=file.skipped,
        frame_name=file.name,
        limited=not request.any_shape,  # A mere look does not wait for the rows to be counted.
    )
    table = stack.enter_context(opening)
    # A user's own table may have kept a tool's columns. Only ImageJ's list has an x and a y itself.
    has_marks = any(table.has(header) for header in [_wanted(file), *request.other_headers])
    if has_marks and not table.has(*ROI_LIST.headers):
        return table
    from crowdsweep.reading.tools.exports import open_export

    return _table_of(file.name, open_export(table, file), file)


def _other_headers(of_marks: list[Wanted]) -> Iterator[Wanted]:
    """A generator, so that the adapters are imported only for a table that lacks the usual header."""
    from crowdsweep.reading.tools.exports import HEADERS

    yield from (*of_marks, *HEADERS)


def _with_advice(error: MissingColumnsError, source: Source, file: File) -> InputError:
    """Say what the file seems to be, or else which option would help."""
    from crowdsweep.reading.tools.exports import unsupported

    options = file.options
    if any(columns <= error.found for columns in _EXPORT_COLUMNS):
        return InputError(
            "This is a Zooniverse export, not a table of marks. Turn it into one first:\n"
            f"  crowdsweep extract {shlex.quote(str(source))} --out marks"
        )
    what_it_is = unsupported(error.found)
    if what_it_is:
        return InputError(f"{file.name} {what_it_is}")
    if any(map(_YOLO_LINE.fullmatch, error.found)):
        return InputError(f"{file.name} is YOLO's text, which lacks the image's size. Export as COCO or Pascal VOC.")
    if list(error.missing) == [options.image_column or "file_rad"] and not hasattr(source, "iloc"):
        return InputError(
            f"{error} Name the images' column with --image-column. If it has none, as when ImageJ or napari saves one "
            "image's marks, name it after the image, put it in a folder, and give that folder instead."
        )
    for option, table in _TABLE_OF_OPTION.items():
        if getattr(options, option) in error.missing:
            message = f"{error} {option_name(option)} names a column of the {table} table."
            return MissingColumnsError(message, error.missing, sorted(error.found))
    return InputError(f"{error} {_advice_on_columns(error, file.request)}")


def _advice_on_columns(error: MissingColumnsError, request: Request) -> str:
    sentences = []
    asked = request.options.geometry_columns.keys()
    others = [shape for shape in SHAPES.values() if error.found >= set(shape.columns) and set(shape.columns) - asked]
    if others and set(error.missing) <= asked:
        fullest = max(others, key=lambda shape: len(shape.columns))
        sentences.append(f"It has those of {fullest.plural}, which --shape {fullest.name} reads.")
    flags = ", ".join(option_name(f"{name}_column") for name in ["image", *asked])
    sentences.append(f"Other names can be given with {flags} and --user-column.")
    if request.of_experts and not request.is_of_counts:
        sentences.append("Counts need --count-column.")
    return " ".join(sentences)
