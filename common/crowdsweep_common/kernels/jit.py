"""How every kernel is compiled.

There is no fastmath: fused or reordered arithmetic moves marks across epsilon. Nor is there numba's runtime, so a
kernel makes no array: NumPy makes its working space. That is quicker to compile, to load and to run.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

try:
    from crowdsweep_common.kernels.cache import WITHOUT_RUNTIME, keep_on_disk
except (ImportError, AttributeError):  # This numba's internals differ, so each process compiles for itself.
    WITHOUT_RUNTIME, keep_on_disk = {}, lambda compiled: None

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
