"""A JSON object on one line, whose last key is a checksum of all that comes before it."""

import json
import zlib
from pathlib import Path
from typing import Any

from crowdsweep.writing.files import write_text


def _ending(body: bytes) -> bytes:
    return b',"crc32":"%08x"}' % zlib.crc32(body)


def seal(content: dict[str, Any]) -> bytes:
    body = json.dumps(content, separators=(",", ":")).encode()[:-1]
    return body + _ending(body) + b"\n"


def unseal(line: bytes) -> dict[str, Any] | None:
    """None if the line is torn or damaged."""
    line = line.rstrip()
    body = line[: -len(_ending(b""))]
    return json.loads(body + b"}") if line == body + _ending(body) else None


def write_sealed(path: Path, content: dict[str, Any]) -> None:
    write_text(path, seal(content).decode())


def read_sealed(path: Path) -> dict[str, Any] | None:
    """For a file that is only a cache: None, whatever is wrong with it."""
    try:
        return unseal(path.read_bytes())
    except OSError:
        return None
