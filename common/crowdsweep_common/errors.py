"""Errors whose message is all that a user needs, and helpers that check options and word messages."""

from collections.abc import Collection
from itertools import islice
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A bad option or input. The command line exits with status 2."""


class IncompleteSweepError(RuntimeError):
    """A sweep stopped short, and kept what it had finished. The command line exits with status 1."""


class WorkStoppedError(IncompleteSweepError):
    """Work other than a sweep stopped short, for a cause that is not in its input, such as a full disk."""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """As in "1 mark" and "1,200 marks". Give `plural` where an s will not do."""
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"


def name_some(names: Collection[str], most: int = 5) -> str:
    """A few quoted names for a message, and how many are not shown."""
    shown = ", ".join(repr(name[:80]) for name in islice(names, most))
    if len(names) > most:
        shown += f" and {len(names) - most:,} more"
    return shown


def require_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}; got {value!r}.")


def option_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def require_number(name: str, value: Any, least: float, most: float, whole: bool = False) -> float:
    """The value as a plain int or float."""
    is_number = isinstance(value, Integral if whole else Real)
    if not (is_number and least <= value <= most):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} ({option_name(name)}) must be {kind} from {least:,} to {most:,}; got {value!r}.")
    return int(value) if whole else float(value)
