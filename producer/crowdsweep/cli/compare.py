"""Commands that turn tables into other tables, or into figures."""

import json
import logging
import math
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import crowdsweep
from crowdsweep.cli import option_groups as groups
from crowdsweep.cli import options as shared
from crowdsweep_common.errors import counted

log = logging.getLogger("crowdsweep")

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


EVALUATE_OPTIONS = {
    "Setting": groups.axes(grid=False),
    "The experts": groups.Experts,
    "The marks": groups.Marks,
    "Reading tables": groups.Reading,
    "Where it runs": groups.Engine,
}
APPLY_OPTIONS = {heading: group for heading, group in EVALUATE_OPTIONS.items() if group is not groups.Experts}


def evaluate(
    context: Context,
    volunteers: shared.Volunteers,
    experts: shared.Experts,
    matches: Annotated[
        Path | None, Option(metavar="FILE", help="Also write each match, false object and missed expert mark.")
    ] = None,
) -> None:
    """Print one combination's scores as CSV, a row for each image."""
    from crowdsweep.analysis.tables import score_text
    from crowdsweep.writing.tables import print_csv

    rows = crowdsweep.evaluate(volunteers, experts, matches=matches, **context.obj)
    print_csv(rows, sys.stdout)
    scores = [name for name in ("F1", "delta", "pair_F", "error") if name in rows]
    log.info("Means: " + ", ".join(f"{name} {score_text(name, rows[name].mean())}" for name in scores))


def apply(
    context: Context,
    volunteers: shared.Volunteers,
    out: Annotated[Path, Option(metavar="FILE", help="The catalogue: .csv or .parquet, or .json for COCO.")],
    format: Annotated[str, Option("--format", metavar="table|coco", help="The catalogue's format.")] = "table",
    from_sweep: Annotated[Path | None, Option("--from", metavar="DIR", help="Use this sweep's best row.")] = None,
    row: Annotated[int | None, Option(metavar="N", help="Use this row of its frontier instead, from 1.")] = None,
    confidence: Annotated[
        bool, Option("--confidence", help="Add the probability that the sweep's expert would have marked each object.")
    ] = False,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Also write each mark with its cluster.")] = None,
    keep_columns: Annotated[bool, Option("--keep-columns", help="Keep the input's other columns in --labels.")] = False,
    counts: Annotated[Path | None, Option(metavar="FILE", help="Also write each image's number of objects.")] = None,
    skills: Annotated[Path | None, Option(metavar="FILE", help="Also write each volunteer's skill.")] = None,
) -> None:
    """Cluster every image under one setting, and write the catalogue."""
    catalogue = crowdsweep.apply(
        volunteers,
        out=out,
        from_sweep=from_sweep,
        row=row,
        confidence=confidence,
        labels=labels,
        format=format,
        keep_columns=keep_columns,
        counts=counts,
        skills=skills,
        **context.obj,
    )
    print(f"Wrote {counted(len(catalogue), 'cluster')} to {out}, and the settings to {out}.json")


def compare(
    first: Annotated[Path, Argument(help="The reference: a table with id,cluster, or a JSON list of clusters.")],
    second: Annotated[Path, Argument(help="The clustering to judge.")],
    beta: Annotated[float, Option(help="The weight of recall against precision.")] = 1.0,
    noise_special: Annotated[bool, Option("--noise-special", help="Noise pairs only with itself.")] = False,
    hierarchical_special: Annotated[
        bool, Option("--hierarchical-special", help="Ancestors' members pair with a cluster's.")
    ] = False,
    no_self_pairs: Annotated[bool, Option("--no-self-pairs", help="Leave out every (a, a).")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    encoding: shared.Encoding = None,
    skip_bad_rows: shared.SkipBadRows = False,
) -> None:
    """Compare two clusterings by counting pairs."""
    from crowdsweep.pairs import comparison
    from crowdsweep.pairs.files import read_clusters
    from crowdsweep.pairs.measure import check_beta

    check_beta(beta)
    figures = comparison.compare(
        read_clusters(first, encoding, skip_bad_rows),
        read_clusters(second, encoding, skip_bad_rows),
        beta,
        noise_special=noise_special,
        hierarchical_special=hierarchical_special,
        self_pairs=not no_self_pairs,
    )
    only_first, only_second = figures["objects_only_in_first"], figures["objects_only_in_second"]
    if only_first or only_second:
        log.warning(
            f"The files cover different objects: {only_first:,} only in {first}, {only_second:,} only in {second}."
        )
    if as_json:
        print(json.dumps({name: None if math.isnan(value) else value for name, value in figures.items()}, indent=2))
    else:
        print(
            "\n".join(f"{title + ':':<26}{figures[name]}" for name, title in _FIGURE_NAMES.items() if name in figures)
        )
