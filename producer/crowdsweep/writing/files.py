"""Writing files so that none is ever seen half-written."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from crowdsweep_common.errors import IncompleteSweepError, InputError

PathLike = str | os.PathLike[str]


@contextmanager
def writing_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = f"Cannot write {path}: {error.strerror or error}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise IncompleteSweepError(
                f"{problem} Finished work is kept: free some disk space, and run the same command again."
            ) from error
        raise InputError(problem) from error


@contextmanager
def replacing(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    with writing_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open(mode, **text) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def require_distinct(inputs: list[object], outputs: list[Path]) -> None:
    """Refuse to write over an input or into one, or to write two things to one file."""
    taken = {Path(source).resolve() for source in inputs if isinstance(source, str | os.PathLike)}
    folders = {path for path in taken if os.path.isdir(path)}  # noqa: PTH112
    for output in outputs:
        if output.resolve() in taken:
            raise InputError(f"{output} would overwrite an input or another output. Choose another name.")
        if folder := next((path for path in output.resolve().parents if path in folders), None):
            raise InputError(
                f"{output} is in the folder of tables {folder}, and would be read as one. Choose another place."
            )
        taken.add(output.resolve())
