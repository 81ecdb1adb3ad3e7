"""What an algorithm learns from all the volunteers' images, before it labels any."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

# In the name of each of its stored arrays.
LEARNED = "_learned_"


@dataclass(frozen=True, eq=False)
class Fitted:
    """An algorithm that learns has its own subclass, whose fields are numbers and arrays of numbers."""

    # Changed whenever what is learned does. A study that was stored under another name is fitted again.
    stored_as: ClassVar[str]

    def arrays(self) -> dict[str, Any]:
        return {self.stored_as + LEARNED + each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}

    @classmethod
    def restored(cls, arrays: Mapping[str, Any]) -> "Fitted | None":
        for kind in cls.__subclasses__():
            prefix = kind.stored_as + LEARNED
            if own := {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}:
                return kind(**{name: array if array.ndim else array.item() for name, array in own.items()})
        return None
