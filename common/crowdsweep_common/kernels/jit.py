"""How every kernel is compiled.

There is no fastmath: fused or reordered arithmetic moves marks across epsilon. Nor is there numba's runtime, so a
kernel makes no array: NumPy makes its working space. That is quicker to compile, to load and to run.
"""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.bytecode import FunctionIdentity

from crowdsweep_common.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# A plain integer. numba would compile a piece once more for a literal, and mixes an unsigned with a signed to a float.
signed = cast(Callable[[Any], int], np.int64)

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

# numba names machine code by counters that start anew in each process. Kernels that two processes stored, for points
# and for boxes, could then share a name, and a process that loaded both would run the one on the other's marks.
FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(63), None)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache can be written.
        compiled._cache = KernelCache(function)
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
