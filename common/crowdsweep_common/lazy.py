"""What is worked out, or imported, only when it is first needed."""

from collections.abc import Callable, Hashable, Sequence
from importlib import import_module
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_RESULTS_PER_MARK = 8


class lazy(Generic[Value]):  # noqa: N801
    """`cached_property` without its lock, which before Python 3.12 is one for all instances, and stalls threads."""

    def __init__(self, work_out: Callable[[Any], Value]) -> None:
        self._work_out = work_out
        self._name = work_out.__name__
        self.__doc__ = work_out.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = self._work_out(instance)
        instance.__dict__[self._name] = value  # From now on, Python finds this first.
        return value


class LateModule:
    """Stands for a module that is slow to import, such as Shapely or any kernels, until something in it is used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # As doctest and `help` ask.
            raise AttributeError(attribute)
        value = getattr(import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


class Memo:
    """Remembers costly results by key, and has the missing ones worked out together. Threads may share one."""

    def __init__(self, marks: int) -> None:
        """`marks` is the size of the study. To bound its memory, it forgets all once it has several results a mark."""
        self._most = _RESULTS_PER_MARK * marks
        self._known: dict[Hashable, Any] = {}

    def __call__(self, keys: Sequence[Hashable], work_out: Callable[[list[int]], Sequence[Value]]) -> list[Value]:
        """The result for each key. `work_out` is given the places of the keys that are new."""
        if len(self._known) > self._most:
            self._known = {}
        known = self._known
        results: list[Any] = list(map(known.get, keys))
        missing = [place for place, result in enumerate(results) if result is None]
        if missing:
            for place, result in zip(missing, work_out(missing), strict=True):
                results[place] = result
                known[keys[place]] = result
        return results
