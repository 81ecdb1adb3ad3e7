"""numba's store of compiled kernels, made quicker to read and harder to fool."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.core.caching import FunctionCache


def _with_imports(module: ModuleType, found: set[ModuleType]) -> set[ModuleType]:
    """Add the module to `found`, and whatever it has imported from its own package, however indirectly."""
    found.add(module)
    package = module.__name__.partition(".")[0]
    for value in vars(module).values():
        origin = value if isinstance(value, ModuleType) else sys.modules.get(getattr(value, "__module__", ""))
        if origin and origin not in found and origin.__name__.startswith(f"{package}."):
            _with_imports(origin, found)
    return found


@cache
def _source_digest(module: str) -> str:
    files = sorted(str(each.__file__) for each in _with_imports(sys.modules[module], set()))
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba watches only the kernel's own file, and unpickles a stale entry before it notices, which fails once
        # a type has moved. An entry of another version it leaves unread.
        self._cache_file._version += _source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first load its whole library, and SciPy with it. Code that makes no arrays runs without."""
        with self._guard_against_spurious_io_errors():
            loaded = self._load_overload(signature, context)
        # Two processes that store different signatures at once may take the same file, so that it holds the other's.
        return loaded if loaded and loaded.signature.args == signature else None
