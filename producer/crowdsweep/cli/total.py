"""The command that gives the number to publish."""

from typing import Any

import crowdsweep
from crowdsweep.cli.commands import command
from crowdsweep.cli.messages import suggest
from crowdsweep.totals.options import TotalOptions


@command(TotalOptions, usual="by corrections count_column tiles from_sweep out report")
def total(**given: Any) -> None:
    """Estimate how many objects the expert would have counted on all the images, with an interval."""
    from crowdsweep.totals.summary import table_lines

    totals = crowdsweep.total(**given)
    print(*totals.attrs["answer"], sep="\n")
    if len(totals) > 1:
        print("", *table_lines(totals), sep="\n")
    print(f"\nMethods: {totals.attrs['methods']}")
    suggest("`crowdsweep effort` tells how many viewers an image needs, for the next season")
