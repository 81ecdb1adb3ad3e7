"""Delimited text, compressed or not.

Python's `csv` module defines how a file is read: it allows for short rows, spaces and cells of several lines, and
knows the line of each fault. A block of lines that has none of those is handed to Arrow, which gives the same cells
many times faster, and on several cores. So which of the two reads a line depends on the file alone.
"""

import csv
import io
import itertools
import lzma
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from crowdsweep.reading import sheets
from crowdsweep.reading.sheets import Asked, Row, Rows, Sheet, next_batch_size, open_bytes, open_text, require_at_most
from crowdsweep_common.errors import InputError

BLOCK_BYTES = 2**23
# The first block is so small, for a caller that wants only a look. So is the most that one odd row slows down.
SMALL_BLOCK_BYTES = 2**18
# About that of a line with just an image, a user, x and y.
_NARROW_LINE_BYTES = 40
# With more, the checks that follow could not keep up.
_PARSING_THREADS = 2
_SEPARATORS = (",", ";", "\t", "|", " ")


class _Block(NamedTuple):
    """Whole lines of UTF-8, and what Arrow made of them."""

    data: bytes
    lines_are_rows: bool
    # Numbered from 0. None if a row or a number is irregular.
    rows: Rows | None


@dataclass
class DelimitedText(Sheet):
    """A text file, as it reads under one separator."""

    path: Path
    raw: IO[bytes]
    # The lines that may hold the header, and the file from there on.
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
        first = "".join(self.first_lines[header + 1 :]).encode()
        # Arrow does not know that a run of spaces is one separator, and gives a column only one type.
        suits_arrow = self.separator != " " and set(asked.numbers).isdisjoint([*asked.texts, *asked.optional])
        if not suits_arrow or not _lines_are_rows(first, self.separator):
            yield self.rows(header, ())
            return

        # These show the decimal sign, which Arrow has to be told.
        yield self._numbered(_lines_of([first]), header + 2)
        line = len(self.first_lines) + 1
        parse = partial(self._parse, width=len(self.head[header]), asked=asked)
        blocks = _in_background(parse, self._blocks())
        for block in blocks:
            if not block.lines_are_rows:
                # A cell may run on into the next block, so from here on only `csv` knows where a row starts.
                rest = itertools.chain([block], blocks)
                yield self._numbered(_lines_of(each.data for each in rest), line)
                return
            pieces: Iterable[_Block] = [block]
            if block.rows is None:
                pieces = map(parse, _small_blocks(block.data))
            for piece in pieces:
                if piece.rows is None:
                    yield self._numbered(_lines_of([piece.data]), line)
                    line += len(piece.data.splitlines())
                else:
                    yield piece.rows._replace(lines=piece.rows.lines + line)
                    line += len(piece.rows.lines)

    def _blocks(self) -> Iterator[bytes]:
        """What follows the first lines, as whole lines of UTF-8."""
        file: Any = self.rest
        if file.encoding == "utf-8-sig" and self.first_lines[-1].endswith("\n"):
            # To decode and encode again would take a third as long as the parsing.
            file = self.rest.buffer
            file.seek(0)
            for _ in range(sum(line.count("\n") for line in self.first_lines)):
                file.readline()
        size = min(SMALL_BLOCK_BYTES, BLOCK_BYTES)
        done = 0
        line_bytes = 0.0
        while block := file.read(size) + file.readline():
            if isinstance(block, str):
                block = block.encode()
            elif not block.isascii():
                block.decode()  # Raises UnicodeError, whichever column is at fault.
            yield block
            done += len(block)
            line_bytes = line_bytes or len(block) / (block.count(b"\n") + 1)
            # Blocks grow with the rows, and not with their width: columns that are not read must cost no memory.
            size = next_batch_size(int(done * min(_NARROW_LINE_BYTES / line_bytes, 1)), BLOCK_BYTES)

    def _parse(self, data: bytes, width: int, asked: Asked) -> _Block:
        from crowdsweep.reading.formats import arrow  # A short file never waits for this import.

        if not _lines_are_rows(data, self.separator):
            return _Block(data, lines_are_rows=False, rows=None)
        return _Block(data, lines_are_rows=True, rows=arrow.parse_lines(data, self.separator, width, asked))

    def _split(self, lines: Iterable[str], strict: bool = False) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _numbered(self, lines: Iterable[str], first_line: int) -> Iterator[Row]:
        # Strict, or a quote that is never closed would swallow the rest of the file in silence.
        reader = self._split(lines, strict=True)
        line = first_line
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.path}, line {line}: a quote is misplaced or never closed ({error}).") from None


def _in_background(parse: Callable[[bytes], _Block], blocks: Iterator[bytes]) -> Iterator[_Block]:
    """Like `map`, but once a second block is asked for, other threads keep a few blocks ahead."""
    yield from map(parse, itertools.islice(blocks, 1))
    pending: deque[Future[_Block]] = deque()
    with ThreadPoolExecutor(_PARSING_THREADS) as pool:
        for block in blocks:
            pending.append(pool.submit(parse, block))
            if len(pending) > _PARSING_THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _small_blocks(data: bytes) -> Iterator[bytes]:
    file = io.BytesIO(data)
    while block := file.read(SMALL_BLOCK_BYTES) + file.readline():
        yield block


def _lines_of(blocks: Iterable[bytes]) -> Iterator[str]:
    for block in blocks:
        yield from io.TextIOWrapper(io.BytesIO(block), "utf-8", newline="")


def _lines_are_rows(data: bytes, separator: str) -> bool:
    """Whether quotes only enclose whole cells, each on one line. All parsers then agree on the cells."""
    if b'"' not in data:
        return True
    characters = np.frombuffer(b"".join([b"\n", data, b"\n"]), np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    line_ends = np.flatnonzero((characters == ord("\n")) | (characters == ord("\r")))
    quotes_before_end = np.searchsorted(quotes, line_ends)
    if (quotes_before_end % 2).any():
        return False
    before_opening = characters[quotes[0::2] - 1].tobytes()
    after_closing = characters[quotes[1::2] + 1].tobytes()
    return not (before_opening + after_closing).translate(None, b'"\r\n' + separator.encode())


@contextmanager
def unpacked(raw: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file's content, whether or not it is compressed."""
    import xopen

    libraries: Any = xopen  # Each of those that it chooses from has its own error.
    gzip_errors = [library.error for library in (xopen.isal_zlib, xopen.zlib_ng) if library]
    errors = (lzma.LZMAError, libraries.zstd.ZstdError, *gzip_errors)
    try:
        yield xopen.xopen(raw, "rb", threads=0)
    except errors as error:
        raise OSError(str(error)) from error


def open_delimited(path: Path, raw: IO[bytes], encoding: str | None, limited: bool, stack: ExitStack) -> list[Sheet]:
    """A sheet for each separator that the file could have. Only one of them may be read past its head."""
    if limited:
        _check_size(path)
    text = open_text(stack.enter_context(unpacked(raw)), encoding)
    longest = sheets.MAX_CELL_CHARACTERS
    csv.field_size_limit(max(csv.field_size_limit(), longest))
    lines = list(itertools.islice(iter(partial(text.readline, longest), ""), sheets.HEADER_SEARCH_ROWS))
    if any(len(line) == longest for line in lines):
        raise InputError(f"{path} has a line past the limit of {longest:,} characters.")
    return [DelimitedText(path, raw, lines, text, separator) for separator in _SEPARATORS]


def _check_size(path: Path) -> None:
    """Counting lines is far quicker than parsing them, so a refusal comes before the work."""
    on_disk = path.stat().st_size
    require_at_most(path, on_disk, sheets.MAX_TEXT_BYTES, "bytes")
    with open_bytes(path) as raw, unpacked(raw) as binary:
        if binary is raw and on_disk <= sheets.MAX_ROWS:
            return
        size = 0
        rows = -1  # The header is none.
        while block := binary.read(2**20):
            size += len(block)
            rows += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            require_at_most(path, rows, sheets.MAX_ROWS, "rows")
            require_at_most(path, size, sheets.MAX_TEXT_BYTES, "bytes")
