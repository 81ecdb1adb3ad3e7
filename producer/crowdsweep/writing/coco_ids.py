"""The images and categories of the COCO files that were read, so that a catalogue can be scored against them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from crowdsweep_common.log import log

Entry = dict[str, Any]


@dataclass
class Listed:
    """The entries of one list, such as `images`, by name."""

    entries: dict[str, Entry] = field(default_factory=dict)
    ids_agree: bool = True

    def add(self, name: str, entry: Entry) -> None:
        self.ids_agree &= self.entries.setdefault(name, entry)["id"] == entry["id"]

    def numbered(self, names: Sequence[str], kind: str) -> dict[str, Entry]:
        """With an entry for each of `names` too. New ids follow the others, in the order of the names."""
        entries = self.entries
        if not self.ids_agree or len({entry["id"] for entry in entries.values()}) < len(entries):
            log.warning(f"The COCO that was read does not agree on the ids of its {kind}, so they get new ones.")
            entries = {name: entries[name] | {"id": number} for number, name in enumerate(sorted(entries), 1)}
        last = max((entry["id"] for entry in entries.values() if not isinstance(entry["id"], str)), default=0)
        new = (name for name in names if name not in entries)
        return entries | {name: {"id": number} for number, name in enumerate(new, int(last) + 1)}


@dataclass
class CocoIds:
    images: Listed = field(default_factory=Listed)
    categories: Listed = field(default_factory=Listed)
    # The names of the categories that some annotation has.
    used: set[str] = field(default_factory=set)
