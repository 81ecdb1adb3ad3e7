"""What the results of sweeps and efforts share."""

from pathlib import Path

from crowdsweep_common.errors import InputError


class Kept:
    """A result stands for its folder wherever a path is taken."""

    folder: Path | None

    def __fspath__(self) -> str:
        if self.folder is None:
            raise InputError(
                f"This {type(self).__name__} cannot be used here. It has no folder, as `out` was not given."
            )
        return str(self.folder)
