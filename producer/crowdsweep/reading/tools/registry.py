"""The formats that are no tables, by their suffix. An adapter makes one of the file."""

from pathlib import Path

from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.sheets import Sheet
from crowdsweep.reading.tools.coco import open_coco

ADAPTERS = {".json": open_coco}


def adapt(path: Path, options: ReadOptions) -> Sheet | None:
    adapter = ADAPTERS.get(path.suffix.lower())
    return adapter(path, options) if adapter else None
