"""Refuse work that cannot fit, before the machine starts to swap."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from crowdsweep_common.errors import InputError

# Any process that can load the libraries has room for this.
_ALWAYS_FITS = 2**26
# A matrix of distances, with the temporaries and copies that NumPy and scikit-learn make of it.
_BYTES_PER_DISTANCE = 3 * 8
# A compiled combination's labels, objects and matches, if every mark is an object.
_THREAD_BYTES_PER_MARK = 64
# The file that holds a control group's limit, by its controller: none in version 2 of Linux's interface.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


@cache
def usable_bytes() -> int:
    """Half of what this process may have: the machine's memory, or less in a container, a cluster's job or a ulimit."""
    import psutil

    limits = [psutil.virtual_memory().total, *cgroup_limits()]
    for name in ("RLIMIT_AS", "RLIMIT_DATA"):
        if hasattr(psutil, name):
            soft_limit, _ = psutil.Process().rlimit(getattr(psutil, name))
            limits.append(soft_limit)
    return min(int(limit) for limit in limits if limit > 0) // 2


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """The memory limits of this process's control group, and of all above it."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controller, name = line.split(":", 2)
        if controller not in _LIMIT_FILES:
            continue
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # A container sees only some of them; "max" is no limit.
                yield int((root / "sys/fs/cgroup" / controller / folder / _LIMIT_FILES[controller]).read_text())


def require_memory(needed: int, purpose: str, advice: str) -> None:
    """`purpose` starts a sentence that goes on "needs 3 GB". `advice` is a whole sentence."""
    if needed > _ALWAYS_FITS and needed > usable_bytes():
        raise InputError(
            f"{purpose} needs {needed / 1e9:,.1f} GB, and the limit is half of the memory that this process may have "
            f"({usable_bytes() / 1e9:,.1f} GB). {advice}"
        )


def threads_that_fit(wanted: int, marks: int) -> int:
    """Together they may take half as much again as the limit, which is for what they share."""
    each_needs = _THREAD_BYTES_PER_MARK * marks
    if wanted * each_needs <= _ALWAYS_FITS:
        return wanted
    return max(1, min(wanted, usable_bytes() // 2 // each_needs))


def matrix_bytes(marks: int) -> int:
    return marks * marks * _BYTES_PER_DISTANCE


def require_matrix(marks: int, image: str | None = None) -> None:
    where = "" if image is None else f" of image {image!r}"
    require_memory(
        matrix_bytes(marks),
        f"A full distance matrix for the {marks:,} marks{where}",
        "With --engine fast, none is needed.",
    )
