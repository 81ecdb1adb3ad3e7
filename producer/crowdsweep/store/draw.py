"""The draw: the random order in which a review offers whole images to the expert.

A total is least certain where the objects are. So an image with x objects of the crowd's is drawn with a chance in
proportion to x + mean x (after DISCount, Perez et al. 2024). The order is that of sequential Poisson sampling: each
image has a random number of its own, and the images are sorted by that number over their weight. Wherever the expert
stops, the images so far are such a sample.

An image keeps the weight that it had when the review first met it. So a newer export changes no chance and moves no
image, and its new images fall among the others.
"""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from crowdsweep.writing.files import write_text
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError

_DECIMALS = 3


@dataclass(frozen=True)
class Draw:
    seed: int
    # By image name. None for an even draw, which gives every image the same chance.
    weights: Mapping[str, float] | None = None

    @classmethod
    def read(cls, path: Path, seed: int) -> Self:
        """A draw by count, with the weights that `write` stored."""
        import msgspec

        try:
            weights = msgspec.json.decode(path.read_bytes(), type=dict[str, float])
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(
                f"{path} records how the review's images were drawn, and cannot be read: {error}. "
                "Restore it from a copy of the folder."
            ) from error
        return cls(seed, weights)

    def write(self, path: Path) -> None:
        write_text(path, json.dumps(self.weights, indent=0) + "\n")

    def including(self, names: Sequence[str], counts: Floats | Integers) -> Self:
        """The draw with the images that it has not met yet. `counts` are the crowd's objects on each of `names`."""
        if self.weights is None:
            return self
        new_weights = dict(zip(names, weights_by_count(counts).tolist(), strict=True))
        return replace(self, weights={**new_weights, **self.weights})

    def weights_of(self, names: Sequence[str]) -> Floats:
        """An image that the review has never met had no chance, and has a weight of 0."""
        if self.weights is None:
            return np.ones(len(names))
        return np.array([self.weights.get(name, 0) for name in names], float)

    def order(self, names: Sequence[str]) -> list[int]:
        """The places in `names`, in the order in which those images are to be marked."""
        with np.errstate(divide="ignore"):
            keys = _random_numbers(f"{self.seed}", names) / self.weights_of(names)
        return list(np.argsort(keys, kind="stable").tolist())

    def passed_over(self, names: Sequence[str], signed_off: Collection[str]) -> list[str]:
        """The images that are not signed off, though the order has them before one that is."""
        in_order = [names[image] for image in self.order(names)]
        last = max((place for place, name in enumerate(in_order) if name in signed_off), default=0)
        return [name for name in in_order[:last] if name not in signed_off]

    def even_subsample(self, signed_off: Collection[str]) -> set[str]:
        """Those of the signed-off images that make a sample in which every image had the same chance.

        Scores that count each image once are fair on these. An image that was three times as likely as the least
        likely one is kept one time in three. What is kept stays kept as more images are signed off.
        """
        if self.weights is None:
            return set(signed_off)
        names = list(self.weights)
        drawn = [image for image, name in enumerate(names) if name in signed_off]
        if not drawn:
            return set(signed_off)
        chances = inclusion_chances(self.weights_of(names), len(drawn))
        drawn_names = [names[image] for image in drawn]
        is_kept = _random_numbers(f"{self.seed} even", drawn_names) * chances[drawn] <= chances.min()
        return set(signed_off) - {name for name, kept in zip(drawn_names, is_kept, strict=True) if not kept}


def weights_by_count(counts: Floats | Integers) -> Floats:
    """x + mean x, in units of the mean, so that the weights of two exports compare."""
    if not counts.any():
        return np.ones(len(counts))
    return np.asarray(1 + counts / counts.mean()).round(_DECIMALS)


def inclusion_chances(weights: Floats, drawn: int) -> Floats:
    """Each image's chance of being among so many drawn ones: in proportion to its weight, but at most 1."""
    chances = np.zeros(len(weights))
    is_open = weights > 0
    while is_open.any():
        chances[is_open] = weights[is_open] * drawn / weights[is_open].sum()
        is_certain = is_open & (chances >= 1)
        if not is_certain.any():
            break
        chances[is_certain] = 1
        is_open &= ~is_certain
        drawn -= int(is_certain.sum())
    return chances


def _random_numbers(key: str, names: Sequence[str]) -> Floats:
    """One from 0 to 1 for each name. It is a hash, so it does not depend on which other images there are."""
    digests = b"".join(hashlib.sha256(f"{key} {name}".encode()).digest()[:8] for name in names)
    return np.asarray(np.frombuffer(digests, ">u8") / 2.0**64)
