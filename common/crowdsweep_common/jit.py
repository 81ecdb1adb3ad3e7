"""How every kernel is compiled.

There is no fastmath: fused or reordered arithmetic moves marks across epsilon. numba notices
edits only in a kernel's own file: after changing a piece that other files' kernels call, delete `__pycache__`.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# A plain integer. numba would compile a piece once more for a literal, and mixes an unsigned with a signed to a float.
signed = cast(Callable[[Any], int], np.int64)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return cast(Function, numba.njit(**options)(function))


def piece(function: Function) -> Function:
    """A part of a kernel that only kernels call, and that makes no array.

    It is compiled once however many call it, and counts no references, so passing it arrays is free.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def inlined(function: Function) -> Function:
    """A small piece of a kernel, compiled as part of its callers."""
    return cast(Function, numba.njit(inline="always")(function))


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
