"""Refuse work that cannot fit, before the machine starts to swap."""

from functools import cache

from crowdsweep_common.errors import InputError

_ALWAYS_FITS = 2**28
# A matrix of distances, with the temporaries and copies that NumPy and scikit-learn make of it.
_BYTES_PER_DISTANCE = 3 * 8
# A compiled combination's labels, objects and matches, if every mark is an object.
_THREAD_BYTES_PER_MARK = 64


@cache
def usable_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().total) // 2


def require_memory(needed: int, purpose: str, advice: str) -> None:
    if needed > _ALWAYS_FITS and needed > usable_bytes():
        raise InputError(
            f"{purpose} needs {needed / 1e9:,.1f} GB, and the limit is half of this machine's memory "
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
