"""What a command's own files must never be written over."""

from pathlib import Path
from typing import Any

from crowdsweep.reading.study import identify
from crowdsweep.store.folder import open_folder
from crowdsweep.store.review_folder import ReviewFolder
from crowdsweep.writing.files import require_distinct, writing_errors
from crowdsweep_common.errors import InputError


def check_outputs(sources: list[object], outputs: list[Path], swept: dict[str, dict[str, Any]] | None = None) -> None:
    """Refuse to write over an input, a file of any sweep folder, or a table that the sweep in use was made from."""
    require_distinct(sources, outputs)
    tables = {table["sha256"] for table in (swept or {}).values()}
    for output in map(Path.resolve, outputs):
        home = open_folder(output.parent)
        with writing_errors(output):
            if output in home.files and home.manifest_file.exists():
                raise InputError(
                    f"{output} belongs to a sweep folder, and would overwrite its results. Choose another name."
                )
            if output in (review := ReviewFolder(output.parent)).files and review.record_file.exists():
                raise InputError(f"{output} belongs to a review, and would overwrite its work. Choose another name.")
            if swept and output.is_file() and identify(output)["sha256"] in tables:
                raise InputError(f"{output} would overwrite a table that the sweep was made from. Choose another name.")
