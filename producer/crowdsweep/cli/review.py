"""The command that serves the review page."""

from contextlib import suppress
from typing import Any

from crowdsweep.catalogue.options import CatalogueOptions
from crowdsweep.cli.commands import as_flags, command
from crowdsweep.cli.sweep import suggest_apply
from crowdsweep.review.options import ReviewOptions
from crowdsweep_common.errors import counted, require_number


@command(ReviewOptions)
def review(**given: Any) -> None:
    """See the catalogue on the pictures, check its doubtful groups, and mark whole images."""
    import asyncio

    from crowdsweep.review.opening import open_desk
    from crowdsweep.review.server import listen, serve

    options = ReviewOptions.of(**given)
    require_number("port", options.port, 0, 65535, whole=True)
    with open_desk(options) as desk, listen(options.port) as listener:

        def tally() -> str:
            verdicts, images = len(desk.verdicts.standing), len(desk.sheets.signed_off)
            return f"{options.out} has {counted(verdicts, 'verdict')} and {counted(images, 'signed-off image')}."

        def announce(address: str) -> None:
            print(f"{tally()} Open this address, and press Ctrl-C here when you are done:\n  {address}", flush=True)

        with suppress(KeyboardInterrupt):
            asyncio.run(serve(desk, listener, announce))
        print(f"\n{tally()}")
    suggest_apply(options.volunteers, *as_flags(given, CatalogueOptions), "--corrections", options.out)
