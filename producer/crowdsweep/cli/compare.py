"""The command that compares two clusterings."""

import json
import math
from typing import Any

from crowdsweep.cli.commands import command
from crowdsweep.pairs.options import CompareOptions
from crowdsweep_common.findings import warn

_FIGURE_NAMES = {
    "in_both": "Pairs in both",
    "in_first": "Pairs in the first only",
    "in_second": "Pairs in the second only",
    "precision": "Pair precision",
    "recall": "Pair recall",
    "F": "Pair F",
    "jaccard": "Jaccard",
    "rand": "Rand",
    "adjusted_rand": "Adjusted Rand",
    "fowlkes_mallows": "Fowlkes-Mallows",
}


@command(CompareOptions)
def compare(**given: Any) -> None:
    """Compare two clusterings by counting pairs."""
    from crowdsweep.pairs import comparison
    from crowdsweep.pairs.counting import check_beta

    options = CompareOptions.of(**given)
    first = options.first
    second = options.second
    check_beta(options.beta)
    figures = comparison.compare(
        comparison.read_clusters(first, options.encoding, options.skip_bad_rows),
        comparison.read_clusters(second, options.encoding, options.skip_bad_rows),
        options.beta,
        noise_special=options.noise_special,
        hierarchical_special=options.hierarchical_special,
        self_pairs=options.self_pairs,
    )
    only_first = figures["objects_only_in_first"]
    only_second = figures["objects_only_in_second"]
    if only_first or only_second:
        warn(f"The files cover different objects: {only_first:,} only in {first}, {only_second:,} only in {second}.")
    if options.json:
        print(json.dumps({name: None if math.isnan(value) else value for name, value in figures.items()}, indent=2))
    else:
        for name, title in _FIGURE_NAMES.items():
            if name in figures:
                print(f"{title + ':':<26}{figures[name]}")
