"""The options of `total`."""

from typing import Annotated

from crowdsweep.catalogue.options import CatalogueOptions, CorrectionOptions
from crowdsweep.options import Option, group
from crowdsweep.reading.options import ExpertOptions, OnStudy
from crowdsweep.writing.files import PathLike


@group()
class TotalOptions(CorrectionOptions, CatalogueOptions, OnStudy, ExpertOptions):
    inherited = *CatalogueOptions.inherited, ExpertOptions

    by: Annotated[
        str | None, Option("A column of the volunteers' table, such as a site: give each group's total.", "COLUMN")
    ] = None
    out: Annotated[PathLike | None, Option("Write the totals: .csv or .parquet.", "FILE")] = None
    report: Annotated[PathLike | None, Option("Draw them on this .html page.", "FILE")] = None
