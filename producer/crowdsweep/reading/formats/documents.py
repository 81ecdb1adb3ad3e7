"""JSON and XML, compressed or not, within limits."""

import io
import json
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from crowdsweep.reading import sheets
from crowdsweep.reading.formats.text import unpacked
from crowdsweep.reading.sheets import open_bytes, open_text, reading_errors, require_at_most
from crowdsweep_common.errors import InputError


def load_document(path: Path, encoding: str | None, raw: IO[bytes] | None = None, *, xml: bool = False) -> Any:
    """`raw` is the content of a path that lies in an archive."""
    limit, data = sheets.MAX_XML_BYTES if xml else sheets.MAX_JSON_BYTES, io.BytesIO()
    with reading_errors(str(path), encoding), raw or open_bytes(path) as file, unpacked(file) as binary:
        require_at_most(path, 0 if raw else path.stat().st_size, limit, "bytes", advice="")
        while data.write(binary.read(2**16)):
            require_at_most(path, data.tell(), limit, "bytes", advice="")
        data.seek(0)
        # XML names its own encoding.
        content = data.getvalue() if xml and not encoding else open_text(data, encoding).read()
    try:
        return _parse_xml(content) if xml else json.loads(content)
    except (ValueError, LookupError, RecursionError, expat.ExpatError) as error:
        raise InputError(f"{path} is not valid {'XML' if xml else 'JSON'}: {error}.") from None


def _parse_xml(content: str | bytes) -> Element:
    builder, parser, open_tags = TreeBuilder(), expat.ParserCreate(), []

    def start(tag: str, attributes: dict[str, str]) -> None:
        open_tags.append(builder.start(tag, attributes))
        if len(open_tags) > sheets.MAX_XML_DEPTH:
            raise ValueError(f"it is nested past the limit of {sheets.MAX_XML_DEPTH} levels")

    def refuse(*declaration: object) -> None:
        raise ValueError("it has a DOCTYPE, which could declare entities. Remove that")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda tag: builder.end(open_tags.pop().tag)
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    parser.Parse(content, True)
    return builder.close()
