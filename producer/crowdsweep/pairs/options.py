"""The options of `compare`."""

from pathlib import Path
from typing import Annotated

from crowdsweep.options import Option, Options, arguments, group
from crowdsweep.reading.options import TextOptions


@arguments
class OnClusterings(Options):
    first: Annotated[Path, Option("The reference: a table with id,cluster, or a JSON list of clusters.")]
    second: Annotated[Path, Option("The clustering to judge.")]


@group()
class CompareOptions(OnClusterings, TextOptions):
    beta: Annotated[float, Option("The weight of recall against precision.", "B")] = 1.0
    noise_special: Annotated[bool, Option("Noise pairs only with itself.")] = False
    hierarchical_special: Annotated[bool, Option("Ancestors' members pair with a cluster's.")] = False
    self_pairs: Annotated[bool, Option("Count every (a, a) as a pair.", flag="--no-self-pairs")] = True
    json: Annotated[bool, Option("Print JSON.")] = False
