"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_READING = "Reading tables"
FLEET = "Fleet"

Volunteers = Annotated[Path, Argument(help="The volunteers' marks: a table (file_rad, x, y, user), a folder or COCO.")]
Experts = Annotated[Path, Argument(help="The experts' marks: file_rad, x, y.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A sweep folder.")]
Objective = Annotated[
    str | None,
    Option(
        metavar="SCORE", help="F1, pooled_F1 or pair_F; for counts, count_rmse or count_mae.", show_default="the first"
    ),
]
MinF1 = Annotated[
    float | None,
    Option(metavar="SCORE", help="results.csv keeps the rows whose objective is above this.", show_default="0.5"),
]
Jobs = Annotated[int | None, Option(metavar="N", help="Cores to use here.", show_default="all")]
Images = Annotated[Path | None, Option(metavar="DIR", help="Pictures to draw the report's marks on.")]
NoReport = Annotated[bool, Option("--no-report", help="Skip report.html.")]
Encoding = Annotated[str | None, Option(help="Of text files.", show_default="UTF-8", rich_help_panel=_READING)]
SkipBadRows = Annotated[bool, Option("--skip-bad-rows", help="Drop and count them.", rich_help_panel=_READING)]
BrokerUrl = Annotated[
    str | None,
    Option("--broker", metavar="URL", envvar="CROWDSWEEP_BROKER", help="redis://HOST:PORT", rich_help_panel=FLEET),
]
OtherBroker = Annotated[
    str | None,
    Option(metavar="URL", help="In place of the sweep's own, whose password is read from CROWDSWEEP_BROKER."),
]
