"""What a command's own files must never be written over."""

from pathlib import Path
from typing import Any

from crowdsweep.reading.study import identify
from crowdsweep.store.folder import open_folder
from crowdsweep.store.review_folder import ReviewFolder
from crowdsweep.writing.files import require_distinct, writing_errors
from crowdsweep_common.errors import InputError


def check_outputs(sources: list[object], outputs: list[Path], swept: dict[str, dict[str, Any]] | None = None) -> None:
    """Refuse to write over an input, a file of any sweep or review, or a table that the sweep in use was made from.

    `swept` is that sweep's `Manifest.inputs`.
    """
    require_distinct(sources, outputs)
    swept_hashes = {table["sha256"] for table in (swept or {}).values()}
    for output in map(Path.resolve, outputs):
        sweep = open_folder(output.parent)
        review = ReviewFolder(output.parent)
        with writing_errors(output):
            if output in sweep.files and sweep.manifest_file.exists():
                raise InputError(
                    f"{output} belongs to a sweep folder, and would overwrite its results. Choose another name."
                )
            if output in review.files and review.record_file.exists():
                raise InputError(f"{output} belongs to a review, and would overwrite its work. Choose another name.")
            if swept_hashes and output.is_file() and identify(output)["sha256"] in swept_hashes:
                raise InputError(f"{output} would overwrite a table that the sweep was made from. Choose another name.")
