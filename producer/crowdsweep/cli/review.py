"""The command that serves the review page."""

import shlex
from contextlib import suppress
from typing import Any

from crowdsweep.catalogue.options import CatalogueOptions
from crowdsweep.cli.commands import as_flags, command
from crowdsweep.cli.messages import apply_command, suggest
from crowdsweep.review.options import ReviewOptions
from crowdsweep_common.errors import counted, name_some, require_number
from crowdsweep_common.findings import warn


@command(ReviewOptions, usual="out images reviewer tiles from_sweep blind")
def review(**given: Any) -> None:
    """See the catalogue on the pictures, check its doubtful groups, and mark whole images."""
    import asyncio

    from crowdsweep.review.opening import open_review
    from crowdsweep.review.server import listen, serve

    options = ReviewOptions.of(**given, progress=True)
    require_number("port", options.port, 0, 65535, whole=True)
    volunteers = str(options.volunteers)
    folder = str(options.out)
    setting = as_flags(given, CatalogueOptions)
    apply = apply_command(volunteers, *setting, "--corrections", folder)
    total = ["total", volunteers, folder, *setting]

    with listen(options.port) as listener, open_review(options) as session:
        session.next_steps = {
            "Make the corrected catalogue": shlex.join(["crowdsweep", *apply]),
            "Count the objects, with an interval": shlex.join(["crowdsweep", *total]),
        }

        def tally() -> str:
            verdicts = counted(len(session.checking.standing), "verdict")
            images = counted(len(session.marking.signed_off), "signed-off image")
            return f"{folder} has {verdicts} and {images}."

        def announce(address: str) -> None:
            print(f"{tally()} Open this address, and press Ctrl-C here when you are done:\n  {address}", flush=True)

        with suppress(KeyboardInterrupt):
            asyncio.run(serve(session, listener, announce))
        print(f"\n{tally()}")
        if session.marking.changed:
            warn(f"Your changes to {name_some(session.marking.changed, 3)} count only once you sign off again.")
    suggest("make the catalogue", *apply)
