"""Delimited text, compressed or not."""

import codecs
import csv
import io
import itertools
import lzma
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from crowdsweep.reading import sheets
from crowdsweep.reading.sheets import Row, Sheet, Sheets, open_text, require_at_most
from crowdsweep_common.errors import InputError

_SEPARATORS = (",", ";", "\t", "|", " ")


@dataclass(frozen=True)
class DelimitedText:
    path: Path
    separator: str
    # The first lines, and the file from there on.
    head: list[str]
    rest: io.TextIOWrapper

    def split(self, lines: Iterable[str], strict: bool = False) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def rows(self, lines: Iterable[str], first_line: int) -> Iterator[Row]:
        # Strict, or a quote that is never closed would swallow the rest of the file in silence.
        reader, line = self.split(lines, strict=True), first_line
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.path}, line {line}: a quote is misplaced or never closed ({error}).") from None

    def body(self, header: int, columns: Sequence[int]) -> Iterator[Row]:
        return self.rows(itertools.chain(self.head[header + 1 :], self.rest), header + 2)

    def blocks(self, header: int, size: int) -> Iterator[bytes]:
        """The body as whole lines of UTF-8: what is left of the head, then about `size` bytes at a time."""
        yield "".join(self.head[header + 1 :]).encode()
        if self.rest.encoding != "utf-8-sig" or not self.head[-1].endswith("\n"):
            while text := self.rest.read(size) + self.rest.readline():
                yield text.encode()
            return
        # To decode and encode again would take half as long as the parsing.
        binary: Any = self.rest.buffer
        binary.seek(0)
        mark = len(codecs.BOM_UTF8) if binary.read(3) == codecs.BOM_UTF8 else 0
        binary.seek(mark + len("".join(self.head).encode()))
        while block := binary.read(size) + binary.readline():
            if not block.isascii():
                block.decode()  # Raises UnicodeError, whichever column is at fault.
            yield block


@contextmanager
def unpacked(raw: IO[bytes]) -> Iterator[IO[bytes]]:
    import xopen

    libraries: Any = xopen  # Each of those that it chooses from has its own error.
    errors = lzma.LZMAError, libraries.zstd.ZstdError, *(z.error for z in (xopen.isal_zlib, xopen.zlib_ng) if z)
    try:
        yield xopen.xopen(raw, "rb", threads=0)
    except errors as error:
        raise OSError(str(error)) from error


def open_delimited(path: Path, raw: IO[bytes], encoding: str | None, limited: bool, stack: ExitStack) -> Sheets:
    size = path.stat().st_size
    if limited:
        require_at_most(path, size, sheets.MAX_TEXT_BYTES, "bytes")
        _check_unpacked_size(path)
    text, longest = open_text(stack.enter_context(unpacked(raw)), encoding), sheets.MAX_CELL_CHARACTERS
    csv.field_size_limit(max(csv.field_size_limit(), longest))
    head = [line for _ in range(sheets.HEADER_SEARCH_ROWS) if (line := text.readline(longest))]
    if any(len(line) == longest for line in head):
        raise InputError(f"{path} has a line past the limit of {longest:,} characters.")
    ways = (DelimitedText(path, separator, head, text) for separator in _SEPARATORS)
    return Sheets(
        [
            Sheet([next(way.split([line])) for line in head], way.body, separator=way.separator, content=way)
            for way in ways
        ],
        lambda: raw.tell() / size,
    )


def _check_unpacked_size(path: Path) -> None:
    """Counting is far quicker than parsing, so a refusal comes at once."""
    import numpy as np

    size, lines = 0, -1
    with path.open("rb") as raw, unpacked(raw) as binary:
        while block := binary.read(2**20):
            size, lines = size + len(block), lines + int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            require_at_most(path, lines, sheets.MAX_ROWS, "rows")
            require_at_most(path, size, sheets.MAX_TEXT_BYTES, "bytes")
