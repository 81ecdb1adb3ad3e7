"""Errors whose message is all that a user needs."""

from collections.abc import Collection


class InputError(ValueError):
    """A bad option or input. The command line exits with status 2."""


class IncompleteSweepError(RuntimeError):
    """A sweep stopped short, and kept what it had finished. The command line exits with status 1."""


class WorkStoppedError(IncompleteSweepError):
    """Work other than a sweep stopped short, for a cause that is not in its input, such as a full disk."""


def name_some(names: Collection[str], most: int = 5) -> str:
    """A few quoted names for a message, and how many are not shown."""
    shown = ", ".join(repr(name[:80]) for name, _ in zip(names, range(most), strict=False))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def require_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}; got {value!r}.")
