"""JSON and XML, compressed or not, within limits."""

import io
import json
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element

import msgspec
from defusedxml import DefusedXmlException, ElementTree

from crowdsweep.reading import sheets
from crowdsweep.reading.formats.text import unpacked
from crowdsweep.reading.sheets import open_bytes, open_text, reading_errors, require_at_most
from crowdsweep_common.errors import InputError


def parse_json(text: str) -> Any:
    """Every reader of users' JSON parses it here. Raises `json.JSONDecodeError`."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError):
        # More slowly, this also takes the NaN that QuPath and Python write, or says on which line it fails.
        return json.loads(text)


def load_json(path: Path, encoding: str | None, raw: IO[bytes] | None = None) -> Any:
    """`raw` is the content of a path that lies in an archive."""
    with reading_errors(str(path), encoding):
        text = open_text(_content(path, raw, sheets.MAX_JSON_BYTES), encoding).read()
    try:
        return parse_json(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def load_xml(path: Path, encoding: str | None, raw: IO[bytes] | None = None) -> Element:
    """The root. XML names its own encoding, so one is needed only where it does not."""
    with reading_errors(str(path), encoding):
        content = _content(path, raw, sheets.MAX_XML_BYTES)
        source = open_text(content, encoding).read() if encoding else content.getvalue()
    try:
        root: Element = ElementTree.fromstring(source)
    except DefusedXmlException:
        raise InputError(f"{path} declares entities in a DOCTYPE, which are not read. Remove that.") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML: {error}.") from None
    return root


def _content(path: Path, raw: IO[bytes] | None, limit: int) -> io.BytesIO:
    """Unpacked a piece at a time, since a small file can unpack to any size."""
    content = io.BytesIO()
    with raw or open_bytes(path) as file, unpacked(file) as binary:
        if raw is None:
            require_at_most(path, path.stat().st_size, limit, "bytes", advice="")
        while content.write(binary.read(2**16)):
            require_at_most(path, content.tell(), limit, "bytes", advice="")
    content.seek(0)
    return content
