"""The options of `total`."""

from typing import TYPE_CHECKING, Annotated

from crowdsweep.catalogue.options import CatalogueOptions, CorrectionOptions
from crowdsweep.options import Option, arguments, group
from crowdsweep.reading.options import ExpertOptions, OnVolunteers
from crowdsweep.shared_options import DoubtOptions
from crowdsweep.writing.files import PathLike

if TYPE_CHECKING:
    from crowdsweep.reading.tables import Source


@arguments
class OnSurvey(OnVolunteers):
    experts: Annotated[
        "Source | None",
        Option(
            "A review's folder, or an expert's marks or counts on a random sample of the images. Without it, the "
            "totals are the crowd's own, uncorrected."
        ),
    ] = None


@group()
class TotalOptions(CorrectionOptions, CatalogueOptions, OnSurvey, ExpertOptions, DoubtOptions):
    inherited = *CatalogueOptions.inherited, ExpertOptions

    by: Annotated[
        str | None, Option("A column of the marks or of --tiles, such as a site: give each group's total.", "COLUMN")
    ] = None
    out: Annotated[PathLike | None, Option("Write the totals: .csv or .parquet.", "FILE")] = None
    report: Annotated[PathLike | None, Option("Draw them on this .html page.", "FILE")] = None
