"""Compiled kernels on disk. This holds all that crowdsweep knows of numba beyond its documentation.

numba's own cache watches only a kernel's own file, trusts what it reads, and loads all of numba and SciPy first.
"""

import hashlib
import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.cpu import CPUTargetOptions
from numba.core.serialize import dumps

WITHOUT_RUNTIME = {"_nrt": False} if hasattr(CPUTargetOptions, "_nrt") else {}

_SEAL_BYTES = hashlib.sha256().digest_size


@cache
def _source_digest(package: str) -> bytes:
    """Of all its files: machine code holds whatever a kernel imports, even a constant, whose origin cannot be told."""
    module = sys.modules[package]
    files = [file for folder in getattr(module, "__path__", ()) for file in Path(folder).rglob("*.py")]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files) or [Path(str(module.__file__))]))).digest()


class KernelCache(NullCache):  # type: ignore[misc]
    """A file for each signature, sealed with the source that it came from. Whatever goes wrong is a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._source = function, _source_digest(function.__module__.partition(".")[0])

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
