"""The command that gives the number to publish."""

from typing import Any

import crowdsweep
from crowdsweep.cli.commands import command
from crowdsweep.cli.messages import suggest
from crowdsweep.totals.options import TotalOptions


@command(TotalOptions)
def total(**given: Any) -> None:
    """Estimate how many objects the expert would have counted on all the images, with an interval."""
    from crowdsweep.report.words import amount
    from crowdsweep.sweeps.summary import table_lines

    rows = crowdsweep.total(**given)
    print(*rows.attrs["answer"], sep="\n")
    if len(rows) > 1:
        cells = {str(name): [each if isinstance(each, str) else amount(each) for each in rows[name]] for name in rows}
        print("", *table_lines(cells), sep="\n")
    print(f"\nMethods: {rows.attrs['methods']}")
    suggest("`crowdsweep effort` tells how many viewers an image needs, for the next season")
