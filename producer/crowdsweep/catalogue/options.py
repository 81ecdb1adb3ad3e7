"""The options of `apply`, and of any verb that makes a catalogue."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from crowdsweep.options import Option, Repeated, group
from crowdsweep.reading.options import ColumnOptions, MarkOptions, OnVolunteers
from crowdsweep.shared_options import DoubtOptions, EngineOptions, IncludeOptions, LocalOptions, SettingOptions
from crowdsweep.writing.files import PathLike

if TYPE_CHECKING:
    from crowdsweep.reading.tables import Source
    from crowdsweep.sweeps.result import SweepResult

FORMATS = "table", "coco", "geojson", "gpkg"


@group("Tiles of a larger scene")
class TileOptions:
    tiles: Annotated[
        "Source | None", Option("Where each image lies in its scene: a table, or a folder of GeoTIFFs.", "FILE")
    ] = None
    scene_column: Annotated[str | None, Option("The column of that table to read as scene.")] = None


@group()
class CatalogueOptions(
    OnVolunteers, TileOptions, SettingOptions, IncludeOptions, MarkOptions, ColumnOptions, EngineOptions, LocalOptions
):
    inherited: ClassVar[tuple[type, ...]] = SettingOptions, MarkOptions, ColumnOptions

    from_sweep: Annotated[
        "PathLike | SweepResult | None",
        Option("Use this sweep's best row, and read the table as it did unless told otherwise.", "DIR", flag="--from"),
    ] = None
    row: Annotated[int | None, Option("Use this row of its frontier instead, from 1.", "N")] = None


@group()
class CorrectionOptions:
    corrections: Annotated[
        "Source | list[Source] | tuple[Source, ...] | None",
        Option("An expert's verdicts: a table from --doubtful, or the folder of a review.", "FILE", several=True),
    ] = None

    @property
    def correction_sources(self) -> "list[Source]":
        if isinstance(self.corrections, list | tuple):
            return list(self.corrections)
        return [] if self.corrections is None else [self.corrections]


@group("Further columns")
class VoteOptions:
    vote: Annotated[
        Repeated, Option("Give each object its volunteers' commonest answer in this column.", "COLUMN")
    ] = ()
    image_vote: Annotated[Repeated, Option("The same in --counts, among each image's viewers.", "COLUMN")] = ()
    field: Annotated[Repeated, Option("Copy this column, which is constant on each image.", "COLUMN")] = ()


@group("What to write")
class ApplyOptions(VoteOptions, CorrectionOptions, DoubtOptions, CatalogueOptions):
    out: Annotated[
        PathLike | None,
        Option("The catalogue: .csv, .parquet, .geojson, .gpkg, or .json (COCO).", "FILE", required=True),
    ] = None
    format: Annotated[str | None, Option("The catalogue's format.", choices=FORMATS, otherwise="by its suffix")] = None
    confidence: Annotated[
        bool, Option("Add the probability that the sweep's expert would have marked each object.")
    ] = False
    purity: Annotated[
        float | None, Option("Keep the most confident objects, so that this share of them is right.", "SHARE")
    ] = None
    labels: Annotated[PathLike | None, Option("Also write each mark with its object.", "FILE")] = None
    keep_columns: Annotated[bool, Option("Keep the input's other columns in --labels.")] = False
    counts: Annotated[PathLike | None, Option("Also write each image's number of objects.", "FILE")] = None
    skills: Annotated[PathLike | None, Option("Also write each volunteer's skill.", "FILE")] = None
    doubtful: Annotated[
        PathLike | None, Option("Also write every object and near miss, the most doubtful first, for verdicts.", "FILE")
    ] = None
    previous: Annotated[
        "Source | None", Option("An earlier catalogue of this study. Its objects keep their numbers.", "FILE")
    ] = None
    changes: Annotated[
        PathLike | None, Option("Also write what is new, gone or reclassified since --previous.", "FILE")
    ] = None
    returns: Annotated[
        Literal["catalogue", "labels", "counts", "skills", "doubtful", "changes"],
        Option("Which table to return. It needs no file.", python_only=True),
    ] = "catalogue"
