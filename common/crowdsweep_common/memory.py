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


@cache
def usable_bytes() -> int:
    """Half of what this process may have: the machine's memory, or less in a container, a cluster's job or a ulimit."""
    import psutil

    kinds = [getattr(psutil, name) for name in ("RLIMIT_AS", "RLIMIT_DATA") if hasattr(psutil, name)]
    own = [psutil.Process().rlimit(kind)[0] for kind in kinds]
    return min(int(limit) for limit in (psutil.virtual_memory().total, *own, *cgroup_limits()) if limit > 0) // 2


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """Those of this process's control group and of all above it, under either version of Linux's interface."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
                for folder in (own := Path(group.lstrip("/")), *own.parents):
                    with suppress(OSError, ValueError):  # A container sees only some of them; "max" is no limit.
                        yield int((root / "sys/fs/cgroup" / controller / folder / name).read_text())


def require_memory(needed: int, purpose: str, advice: str) -> None:
    if needed > _ALWAYS_FITS and needed > usable_bytes():
        raise InputError(
            f"{purpose} needs {needed / 1e9:,.1f} GB, and the limit is half of the memory that this process may have "
            f"({usable_bytes() / 1e9:,.1f} GB). {advice}"
        )


def threads_that_fit(wanted: int, marks: int) -> int:
    """Together they may take half as much again as the limit, which is for what they share."""
    needed = _THREAD_BYTES_PER_MARK * marks
    return wanted if wanted * needed <= _ALWAYS_FITS else max(1, min(wanted, usable_bytes() // 2 // needed))


def matrix_bytes(marks: int) -> int:
    return marks * marks * _BYTES_PER_DISTANCE


def require_matrix(marks: int, image: str | None = None) -> None:
    where = "" if image is None else f" of image {image!r}"
    require_memory(
        matrix_bytes(marks),
        f"A full distance matrix for the {marks:,} marks{where}",
        "With --engine fast, none is needed.",
    )
