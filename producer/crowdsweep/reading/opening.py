"""Opens a source of marks as tables. The tools' adapters are imported late, so that a plain table starts quickly."""

import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from crowdsweep.reading.folders import unpacked_name
from crowdsweep.reading.formats.typed import open_parquet
from crowdsweep.reading.sheets import DOCUMENT_SUFFIXES, Sheet, open_bytes, reading_errors
from crowdsweep.reading.tables import MissingColumnsError, Source, Table, Wanted, open_table
from crowdsweep.reading.tools.imagej import ROI_LIST
from crowdsweep.reading.tools.tabulating import File
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.shapes.registry import SHAPES

# Columns that only a Zooniverse export, or a panoptes_aggregation extract, has.
_EXPORT_COLUMNS = ({"annotations", "subjectids"}, {"annotations", "subjectdata"}, {"subjectid", "username", "task"})
_YOLO_LINE = re.compile(r"\d+([01]\.\d+){4,}")


@contextmanager
def open_marks(source: Source, file: File) -> Iterator[list[Table]]:
    path, encoding = Path(file.name), file.options.encoding
    suffix = "" if hasattr(source, "iloc") else unpacked_name(path).suffix.lower()
    partition = file.member.partition if file.member else {}
    wanted = file.request.wanted(in_folder=file.member is not None and not partition)
    corners = file.request.other_headers

    def table_of(sheet: Sheet, name: str = file.name) -> Table:
        return Table(name, [sheet], wanted, file.skipped, corners)

    try:
        with reading_errors(file.name, encoding), ExitStack() as stack:
            if suffix in (*DOCUMENT_SUFFIXES, ".zip"):
                from crowdsweep.reading.tools.exports import open_archive, open_document

                found = open_archive(path, file) if suffix == ".zip" else [(file.name, open_document(path, None, file))]
                yield [table_of(sheet, name) for name, sheet in found]
                return
            if partition:
                part = stack.enter_context(open_parquet(path, stack.enter_context(open_bytes(path)), limited=True))
                yield [table_of(part.with_constants(partition))]
                return
            others, skipped = _other_headers(corners), file.skipped
            table = stack.enter_context(
                open_table(
                    source,
                    wanted,
                    others=others,
                    encoding=encoding,
                    skipped=skipped,
                    frame_name=file.name,
                    limited=not file.request.any_shape,
                )
            )
            # A user's own table may have kept a tool's columns. Only ImageJ's list has an x and a y itself.
            if table.has(*ROI_LIST.headers) or not any(map(table.has, [wanted, *corners])):
                from crowdsweep.reading.tools.exports import open_export

                table = table_of(open_export(table, file))
            yield [table]
    except MissingColumnsError as error:
        raise _with_advice(error, source, file) from None


def _other_headers(corners: list[Wanted]) -> Iterator[Wanted]:
    from crowdsweep.reading.tools.exports import HEADERS

    yield from (*corners, *HEADERS)


def _with_advice(error: MissingColumnsError, source: Source, file: File) -> InputError:
    from crowdsweep.reading.tools.exports import unsupported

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
            message = f"{error} {option_name(field)} names a column of the {table} table."
            return MissingColumnsError(message, error.missing, sorted(error.found))
    asked = set(options.geometry_columns)
    held = [shape for shape in SHAPES.values() if error.found >= set(shape.columns) and set(shape.columns) - asked]
    other = ""
    if held and set(error.missing) <= asked:
        fullest = max(held, key=lambda shape: len(shape.columns))
        other = f" It has those of {fullest.plural}, which --shape {fullest.name} reads."
    flags = ", ".join(option_name(f"{name}_column") for name in ["image", *options.geometry_columns])
    counts = " Counts need --count-column." if file.request.of_experts and not options.count_column else ""
    return InputError(f"{error}{other} Other names can be given with {flags} and --user-column.{counts}")
