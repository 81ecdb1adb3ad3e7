"""Delimited text, compressed or not."""

import csv
import io
import itertools
import lzma
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from crowdsweep.reading import sheets
from crowdsweep.reading.sheets import Asked, Row, Rows, Sheet, open_bytes, open_text, require_at_most
from crowdsweep_common.errors import InputError

BLOCK_BYTES = 2**23
# Less is read row by row in the time that importing pyarrow takes.
_BYTES_WORTH_IMPORT = 1_000_000
_SEPARATORS = (",", ";", "\t", "|", " ")


@dataclass
class _Text(Sheet):
    path: Path
    raw: IO[bytes]
    # The first lines, and the file from there on.
    first_lines: list[str]
    rest: io.TextIOWrapper
    separator: str

    @cached_property
    def head(self) -> Sequence[Sequence[str]]:  # type: ignore[override]
        return [next(self._split([line])) for line in self.first_lines]

    def fraction_read(self) -> float:
        return self.raw.tell() / self.path.stat().st_size

    def rows(self, header: int, columns: Sequence[int]) -> Iterator[Row]:
        return self._numbered(itertools.chain(self.first_lines[header + 1 :], self.rest), header + 2)

    def parts(self, header: int, asked: Asked) -> Iterator[Rows | Iterator[Row]]:
        """Arrow parses the blocks that are regular. The first lines are not given to it, but show the decimal sign."""
        line, blocks = header + 2, self._blocks(header)
        # Runs of spaces are one separator, which Arrow does not know.
        suits_arrow = self.separator != " " and set(asked.texts).isdisjoint(asked.numbers)
        for number, block in enumerate(blocks):
            pays = suits_arrow and number > 0 and (len(block) >= _BYTES_WORTH_IMPORT or "pyarrow" in sys.modules)
            if not _lines_are_rows(block, self.separator):
                yield self._numbered(_lines_of(itertools.chain([block], blocks)), line)
            elif pays and (rows := self._parsed(block, line, len(self.head[header]), asked)):
                yield rows
                line += len(rows.lines)
            else:
                yield self._numbered(_lines_of([block]), line)
                line += len(block.splitlines())

    def _blocks(self, header: int) -> Iterator[bytes]:
        """Whole lines of UTF-8."""
        yield "".join(self.first_lines[header + 1 :]).encode()
        if self.rest.encoding != "utf-8-sig" or not self.first_lines[-1].endswith("\n"):
            yield from iter(lambda: (self.rest.read(BLOCK_BYTES) + self.rest.readline()).encode(), b"")
            return
        # To decode and encode again would take a third as long as the parsing.
        binary: Any = self.rest.buffer
        binary.seek(0)
        for _ in range(sum(line.count("\n") for line in self.first_lines)):
            binary.readline()
        while block := binary.read(BLOCK_BYTES) + binary.readline():
            if not block.isascii():
                block.decode()  # Raises UnicodeError, whichever column is at fault.
            yield block

    def _parsed(self, data: bytes, line: int, width: int, asked: Asked) -> Rows | None:
        from crowdsweep.reading.formats.arrow import parse_lines

        return parse_lines(data, line, self.separator, width, asked)

    def _split(self, lines: Iterable[str], strict: bool = False) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _numbered(self, lines: Iterable[str], first_line: int) -> Iterator[Row]:
        # Strict, or a quote that is never closed would swallow the rest of the file in silence.
        reader, line = self._split(lines, strict=True), first_line
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.path}, line {line}: a quote is misplaced or never closed ({error}).") from None


def _lines_of(blocks: Iterable[bytes]) -> Iterator[str]:
    return itertools.chain.from_iterable(io.TextIOWrapper(io.BytesIO(each), "utf-8", newline="") for each in blocks)


def _lines_are_rows(data: bytes, separator: str) -> bool:
    """Whether quotes only enclose whole cells, each on one line. All parsers then agree on the cells."""
    if b'"' not in data:
        return True
    characters = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    ends = np.flatnonzero((characters == ord("\n")) | (characters == ord("\r")))
    outside = np.concatenate([characters[quotes[0::2] - 1], characters[quotes[1::2] + 1]]).tobytes()
    return not (np.searchsorted(quotes, ends) % 2).any() and not outside.translate(None, b'"\r\n' + separator.encode())


@contextmanager
def unpacked(raw: IO[bytes]) -> Iterator[IO[bytes]]:
    import xopen

    libraries: Any = xopen  # Each of those that it chooses from has its own error.
    errors = lzma.LZMAError, libraries.zstd.ZstdError, *(z.error for z in (xopen.isal_zlib, xopen.zlib_ng) if z)
    try:
        yield xopen.xopen(raw, "rb", threads=0)
    except errors as error:
        raise OSError(str(error)) from error


def open_delimited(path: Path, raw: IO[bytes], encoding: str | None, limited: bool, stack: ExitStack) -> list[Sheet]:
    if limited:
        require_at_most(path, path.stat().st_size, sheets.MAX_TEXT_BYTES, "bytes")
        _check_unpacked_size(path)
    text, longest = open_text(stack.enter_context(unpacked(raw)), encoding), sheets.MAX_CELL_CHARACTERS
    csv.field_size_limit(max(csv.field_size_limit(), longest))
    lines = [line for _ in range(sheets.HEADER_SEARCH_ROWS) if (line := text.readline(longest))]
    if any(len(line) == longest for line in lines):
        raise InputError(f"{path} has a line past the limit of {longest:,} characters.")
    return [_Text(path, raw, lines, text, separator) for separator in _SEPARATORS]


def _check_unpacked_size(path: Path) -> None:
    """Counting is far quicker than parsing, so a refusal comes at once."""
    size, lines = 0, -1
    with open_bytes(path) as raw, unpacked(raw) as binary:
        while block := binary.read(2**20):
            size, lines = size + len(block), lines + int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            require_at_most(path, lines, sheets.MAX_ROWS, "rows")
            require_at_most(path, size, sheets.MAX_TEXT_BYTES, "bytes")
