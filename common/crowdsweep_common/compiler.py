"""How every kernel is compiled.

There is no fastmath: fused or reordered arithmetic moves marks across epsilon. Nor is there numba's runtime, so a
kernel makes no array: NumPy makes its working space. That is quicker to compile, to load and to run.
"""

import hashlib
import logging
import pickle
import re
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.cpu import CPUTargetOptions
from numba.core.serialize import dumps

# Compiled kernels on disk. This holds all that crowdsweep knows of numba beyond its documentation.
#
# numba's own cache watches only a kernel's own file, trusts what it reads, and loads all of numba and SciPy first.

WITHOUT_RUNTIME = {"_nrt": False} if hasattr(CPUTargetOptions, "_nrt") else {}

_SEAL_BYTES = hashlib.sha256().digest_size
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _source_digest(module: str) -> bytes:
    """A hash of a module and of all that it imports from its own package, directly or not.

    Machine code holds whatever a kernel imports, even a constant, whose origin cannot be told afterwards.
    """
    file = Path(str(sys.modules[module].__file__))
    root = file.parents[module.count(".")]
    package = module.partition(".")[0]
    sources = {file: file.read_bytes()}
    unread = [file]
    while unread:
        for name in _imported_names(sources[unread.pop()].decode()):
            if name.partition(".")[0] != package:
                continue
            path = root.joinpath(*name.split("."))
            for candidate in (path.with_suffix(".py"), path / "__init__.py"):
                if candidate not in sources and candidate.is_file():
                    sources[candidate] = candidate.read_bytes()
                    unread.append(candidate)
    return hashlib.sha256(b"".join(sources[path] for path in sorted(sources))).digest()


def _imported_names(source: str) -> Iterator[str]:
    """Every dotted name that may be an imported module: `from a import b` gives a and a.b."""
    for origin, names in _IMPORT.findall(source):
        yield origin
        for name in re.findall(r"[\w.]+", names):
            yield f"{origin}.{name}".lstrip(".")


class KernelCache(NullCache):  # type: ignore[misc]
    """A file for each signature, sealed with the source that it came from. Whatever goes wrong is a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source = _source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            file = self._file(signature, context.codegen())
            stored = file.read_bytes()
            if stored[:_SEAL_BYTES] == self._seal(file, code := stored[_SEAL_BYTES:]):
                loaded = self._codec.rebuild(context, pickle.loads(code))
                return loaded if loaded.signature.args == signature else None
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if self._codec.check_cachable(compiled):
                file, code = self._file(signature, compiled.codegen), dumps(self._codec.reduce(compiled))
                file.write_bytes(self._seal(file, code) + code)

    @cached_property
    def _codec(self) -> Any:
        """It also finds a folder that can be written, or raises."""
        return CompileResultCacheImpl(self._function)

    def _file(self, signature: Any, generator: Any) -> Path:
        enclosed = [cell.cell_contents for cell in self._function.__closure__ or ()]
        variant = str(signature), generator.magic_tuple(), sys.version, numba.__version__, enclosed and dumps(enclosed)
        name = f"{self._function.__module__}.{self._function.__name__}"
        digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        return Path(self._codec.locator.get_cache_path(), f"{name}.{digest}.kernel")

    def _seal(self, file: Path, code: bytes) -> bytes:
        return hashlib.sha256(self._source + file.name.encode() + code).digest()


def keep_on_disk(compiled: Any) -> None:
    if WITHOUT_RUNTIME:  # Other code could not be loaded without numba's library.
        compiled._cache = KernelCache(compiled.py_func)


class _RandomNames(event.Listener):  # type: ignore[misc]
    """numba names machine code by counters that start anew in each process. Kernels that two processes stored, for
    points and for boxes, could then share a name, and a process that loaded both would run one on the other's marks.

    The counter is replaced only while a kernel compiles, which is under numba's lock.
    """

    def __init__(self) -> None:
        self._counter, self._depth = FunctionIdentity._unique_ids, 0

    def on_start(self, started: Any) -> None:
        if self._depth or isinstance(getattr(started.data["dispatcher"], "_cache", None), KernelCache):
            self._depth += 1
            FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(63), None)

    def on_end(self, ended: Any) -> None:
        self._depth = max(0, self._depth - 1)
        if not self._depth:
            FunctionIdentity._unique_ids = self._counter


event.register("numba:compile", _RandomNames())


Function = TypeVar("Function", bound=Callable[..., Any])

# A plain integer. numba would compile a piece once more for a literal, and mixes an unsigned with a signed to a float.
signed = cast(Callable[[Any], int], np.int64)

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, **WITHOUT_RUNTIME}


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    keep_on_disk(compiled)
    return cast(Function, compiled)


def piece(function: Function) -> Function:
    """A part of a kernel, which only kernels call. Passing it arrays costs nothing."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


@cache
def _announce_once() -> None:
    logging.getLogger("crowdsweep").info("Compiling the kernels. This takes a few seconds, on the first run.")


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("crowdsweep"):
            _announce_once()

    def on_end(self, ended: Any) -> None:
        """numba requires both methods."""


event.register("numba:compile", _CompileListener())
