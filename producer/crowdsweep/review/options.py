"""The options of `review`."""

from typing import Annotated

from crowdsweep.catalogue.options import CatalogueOptions
from crowdsweep.options import Option, group
from crowdsweep.sweeps.options import PictureOptions
from crowdsweep.writing.files import PathLike


@group()
class ReviewOptions(PictureOptions, CatalogueOptions):
    out: Annotated[PathLike, Option("The folder that keeps the review, and resumes it.", "DIR", required=True)] = ""
    blind: Annotated[
        bool | None,
        Option(
            "Mark whole images from nothing, as a new review does. --no-blind starts from the crowd's objects.",
            flag="--blind/--no-blind",
        ),
    ] = None
    reviewer: Annotated[str | None, Option("Saved with each verdict.", otherwise="your login name")] = None
    seed: Annotated[int | None, Option("For the random order of whole images.", "N", otherwise="0")] = None
    port: Annotated[int, Option("On 127.0.0.1.", "N", otherwise="any that is free")] = 0
