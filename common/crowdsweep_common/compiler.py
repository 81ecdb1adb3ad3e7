"""How kernels are compiled by numba, and kept on disk between runs.

There is no fastmath: fused or reordered arithmetic moves marks across epsilon. Nor is there numba's runtime, so a
kernel makes no array: NumPy makes its working space. That is quicker to compile, to load and to run.

This module holds all that crowdsweep knows of numba beyond its documentation, and is why numba's version is capped.
numba's own `cache=True` would not do. It watches only a kernel's own file, it runs whatever it reads, and it lets the
code of two processes share a name.
"""

import hashlib
import logging
import pickle
import re
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SEAL_BYTES = hashlib.sha256().digest_size
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function on first use, keep the result on disk, and release the GIL while it runs."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def piece(function: Function) -> Function:
    """A part of a kernel, which only kernels call. It is inlined, so passing it arrays costs nothing."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


# In a kernel, `signed(0)` is a plain integer. numba would compile a piece once more for a literal, and it makes a float
# of a signed and an unsigned integer that meet. An index is often made unsigned, which spares the check for wrapping.
signed = cast(Callable[[Any], int], np.int64)


class _KernelCache(NullCache):  # type: ignore[misc]
    """A file for each of a kernel's signatures, sealed with a hash of the file and of the source that it came from.

    Whatever goes wrong, from a stale or damaged file to a full disk, only means that the kernel is compiled again.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source_hash = _hash_source(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            file = self._file(signature, context.codegen())
            stored = file.read_bytes()
            code = stored[_SEAL_BYTES:]
            if stored[:_SEAL_BYTES] == self._seal(file, code):
                loaded = self._codec.rebuild(context, pickle.loads(code))
                if loaded.signature.args == signature:
                    return loaded
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if self._codec.check_cachable(compiled):
                file = self._file(signature, compiled.codegen)
                code = dumps(self._codec.reduce(compiled))
                file.write_bytes(self._seal(file, code) + code)

    @cached_property
    def _codec(self) -> Any:
        """numba's way to turn machine code into bytes. It also finds a folder that can be written, or raises."""
        return CompileResultCacheImpl(self._function)

    def _file(self, signature: Any, generator: Any) -> Path:
        enclosed = [cell.cell_contents for cell in self._function.__closure__ or ()]
        processor = generator.magic_tuple()
        variant = (str(signature), processor, sys.version, numba.__version__, enclosed and dumps(enclosed))
        digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        name = f"{self._function.__module__}.{self._function.__name__}.{digest}.kernel"
        return Path(self._codec.locator.get_cache_path(), name)

    def _seal(self, file: Path, code: bytes) -> bytes:
        return hashlib.sha256(self._source_hash + file.name.encode() + code).digest()


@cache
def _hash_source(module: str) -> bytes:
    """A hash of a module and of all that it imports from its own package, directly or not.

    Machine code holds whatever a kernel imports, even a constant, whose origin cannot be told afterwards. So a module
    of kernels should import little.
    """
    file = Path(str(sys.modules[module].__file__))
    root = file.parents[module.count(".")]
    package = module.partition(".")[0]
    files = {file}
    unread = [file]
    while unread:
        imported = _imported_files(unread.pop(), root, package)
        unread += imported - files
        files |= imported
    return hashlib.sha256(b"".join(each.read_bytes() for each in sorted(files))).digest()


@cache
def _imported_files(file: Path, root: Path, package: str) -> set[Path]:
    """The files of a package that one file imports. `from a import b` may mean the module a.b."""
    names = set()
    for origin, imported in _IMPORT.findall(file.read_text(encoding="utf-8")):
        names.add(origin)
        names.update(f"{origin}.{name}".lstrip(".") for name in re.findall(r"[\w.]+", imported))
    paths = [root.joinpath(*name.split(".")) for name in names if name.partition(".")[0] == package]
    candidates = [path.with_suffix(".py") for path in paths] + [path / "__init__.py" for path in paths]
    return {candidate for candidate in candidates if candidate.is_file()}


class _WhileCompiling(event.Listener):  # type: ignore[misc]
    """Says once that kernels are being compiled, and has their machine code named at random.

    numba names it by counters that start anew in each process. Kernels that two processes stored, for points and for
    boxes, could then share a name, and a process that loaded both would run one on the other's marks. The counter is
    replaced only while a kernel compiles, which is under numba's lock, so a program's own use of numba is untouched.
    """

    def __init__(self) -> None:
        self._counter = FunctionIdentity._unique_ids
        self._depth = 0
        self._has_announced = False

    def on_start(self, started: Any) -> None:
        is_kernel = isinstance(getattr(started.data["dispatcher"], "_cache", None), _KernelCache)
        if is_kernel and not self._has_announced:
            self._has_announced = True
            logging.getLogger("crowdsweep").info("Compiling the kernels. This takes a few seconds, on the first run.")
        if is_kernel or self._depth:
            self._depth += 1
            FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(63), None)

    def on_end(self, ended: Any) -> None:
        self._depth = max(0, self._depth - 1)
        if not self._depth:
            FunctionIdentity._unique_ids = self._counter


event.register("numba:compile", _WhileCompiling())
