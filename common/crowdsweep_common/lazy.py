"""What is worked out, or imported, only when it is first needed."""

from collections.abc import Callable, Hashable, Sequence
from importlib import import_module
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):  # noqa: N801
    """`cached_property` without the lock that, before Python 3.12, lets one thread at a time into any instance's."""

    def __init__(self, work_out: Callable[[Any], Value]) -> None:
        self._work_out, self.__doc__ = work_out, work_out.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._work_out.__name__] = self._work_out(instance)
        return value


class LateModule:
    """Stands for a library that most runs do not need, and so are spared."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # As doctest and `help` ask.
            raise AttributeError(attribute)
        return getattr(import_module(self._name), attribute)


class Memo:
    """Results by key, of which the missing are worked out together. Threads may share one."""

    def __init__(self, marks: int) -> None:
        """When it has many results for each of so many marks, it starts afresh."""
        self._most, self._known = 8 * marks, dict[Hashable, Any]()

    def __call__(self, keys: Sequence[Hashable], work_out: Callable[[list[int]], Sequence[Value]]) -> list[Value]:
        """`work_out` is given places among the keys."""
        known = self._known = self._known if len(self._known) <= self._most else {}
        results: list[Any] = list(map(known.get, keys))
        if new := [at for at, result in enumerate(results) if result is None]:
            for at, result in zip(new, work_out(new), strict=True):
                results[at] = known[keys[at]] = result
        return results
