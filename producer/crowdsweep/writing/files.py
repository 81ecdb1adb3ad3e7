"""Writing files so that none is ever seen half-written, or beside another run's."""

import errno
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from crowdsweep_common.errors import IncompleteSweepError, InputError
from crowdsweep_common.log import log

PathLike = str | os.PathLike[str]


# The files that are to appear together, and whether each has been written.
_awaited: ContextVar[dict[Path, bool] | None] = ContextVar("awaited", default=None)


@contextmanager
def writing_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write into a message. A full disk is no fault of the input, and the work can be resumed."""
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
def together(paths: Iterable[Path]) -> Iterator[None]:
    """Those of these files that the block writes all appear at its end or, if it fails, none does.

    Another process that wants any of them waits its turn.
    """
    awaited = dict.fromkeys(paths, False)
    with ExitStack() as stack:
        for path in sorted(awaited, key=os.path.realpath):  # In one order, so that no two wait for each other.
            stack.enter_context(_reserved(path))
        stack.callback(_awaited.reset, _awaited.set(awaited))
        yield
        _put_in_place([path for path, written in awaited.items() if written])


@contextmanager
def replacing(path: Path, mode: str = "w", *, private: bool = False) -> Iterator[IO[Any]]:
    """A file that takes the place of `path` once it is whole and on the disk, and any that go `together` are too.

    A `private` file can be read by its owner alone, from its first byte on.
    """
    awaited = _awaited.get()
    if awaited is None or path not in awaited:
        with together([path]), replacing(path, mode, private=private) as file:
            yield file
        return
    with writing_errors(path), _new_file(_hidden(path, "partial"), mode, private) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    awaited[path] = True


def _new_file(path: Path, mode: str, private: bool) -> IO[Any]:
    # What a killed run left here would keep its own permissions.
    path.unlink(missing_ok=True)
    path.touch(0o600 if private else 0o666, exist_ok=False)
    if "b" in mode:
        return path.open(mode)
    return path.open(mode, encoding="utf-8", newline="")


@contextmanager
def held_alone(folder: Path, refusal: str, seconds: float = 0) -> Iterator[None]:
    """Keep other processes out of a folder, which is made if need be. A lock goes with its process: none is stale."""
    from filelock import FileLock, Timeout

    with writing_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(folder / ".lock").acquire(seconds)
        except Timeout:
            raise InputError(refusal) from None
    with held:
        yield


def _hidden(path: Path, role: str) -> Path:
    """The name is always the same, so what a killed run leaves behind goes with the next one."""
    return path.with_name(f".{path.name}.{role}")


@contextmanager
def _reserved(path: Path) -> Iterator[None]:
    """Hold the right to write this file, and clear up afterwards."""
    from filelock import FileLock, Timeout

    with writing_errors(path):
        if path.is_dir():
            raise IsADirectoryError("it is a folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(_hidden(path, "lock"))
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.info(f"Waiting for another command, which is writing {path}.")
            lock.acquire()
    try:
        yield
    finally:
        for role in ("partial", "lock"):
            with suppress(OSError):
                _hidden(path, role).unlink()
        lock.release()


def _put_in_place(paths: list[Path]) -> None:
    """The old files step aside first, so that not even a kill leaves old beside new. A failure brings them back."""
    with ExitStack() as undo:

        def move(path: Path, source: Path, target: Path) -> None:
            with writing_errors(path):
                source.replace(target)
            undo.callback(target.replace, source)

        for path in paths:
            if len(paths) > 1 and os.path.lexists(path):
                move(path, path, _hidden(path, "old"))
        for path in paths:
            move(path, _hidden(path, "partial"), path)
        undo.pop_all()
    for path in paths:
        _hidden(path, "old").unlink(missing_ok=True)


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
        for folder in output.resolve().parents:
            if folder in folders:
                raise InputError(
                    f"{output} is in the folder of tables {folder}, and would be read as one. Choose another place."
                )
        taken.add(output.resolve())
