"""Opens a tool's export, which may be a document, a table or a zip of either, through its adapter."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

from crowdsweep.reading import sheets
from crowdsweep.reading.folders import HIDDEN, unpacked_name
from crowdsweep.reading.formats.documents import load_document
from crowdsweep.reading.formats.text import open_delimited
from crowdsweep.reading.sheets import DOCUMENT_SUFFIXES, FORMATS, Sheet, UnknownFormatError, open_bytes, require_at_most
from crowdsweep.reading.tables import MissingColumnsError, Table
from crowdsweep.reading.tools.registry import TABLES, recognise, signs_of, unsupported
from crowdsweep.reading.tools.tabulating import File, tabulate
from crowdsweep_common.errors import InputError

HEADERS = [header for form in TABLES for header in form.headers]


def open_export(table: Table, file: File) -> Sheet:
    """The table has one of `HEADERS`."""
    return tabulate(next(form for form in TABLES if any(map(table.has, form.headers))), table, file)


def open_document(path: Path, raw: IO[bytes] | None, file: File) -> Sheet:
    suffix = unpacked_name(path).suffix.lower()
    document = load_document(path, file.options.encoding, raw, xml=suffix == ".xml")
    # An empty list could be anything, unless it stands for an image.
    signs = set() if document == [] and suffix == ".json" and not file.subfolder else signs_of(document)
    if known := unsupported(signs):
        raise UnknownFormatError(f"{path} {known}")
    if not (form := recognise(signs)):
        kind = "the XML of CVAT or Pascal VOC" if suffix == ".xml" else "COCO JSON, nor any other JSON of marks"
        raise UnknownFormatError(f"{path} is not {kind}. {FORMATS}")
    return tabulate(form, document, file)


def open_archive(path: Path, file: File) -> Iterator[tuple[str, Sheet]]:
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
                    yield own.name, open_document(inner, raw, own)
                    continue
                text = open_delimited(inner, raw, file.options.encoding, False, stack)
                yield own.name, open_export(Table(own.name, text, HEADERS[0], file.skipped, HEADERS), own)
    except MissingColumnsError as error:
        known = unsupported(error.found)
        raise UnknownFormatError(f"{path} {known}") if known else refusal from None
    # The last two are for a password, and for a rare way of packing.
    except (zipfile.BadZipFile, RuntimeError, NotImplementedError) as error:
        raise InputError(f"{path} is not a readable zip file: {error}.") from None
