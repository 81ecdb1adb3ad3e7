"""The commands `apply` and `evaluate`, which use one setting where a sweep tries many."""

import sys
from typing import Any

import crowdsweep
from crowdsweep.catalogue.options import ApplyOptions, CatalogueOptions, CorrectionOptions
from crowdsweep.cli.commands import as_flags, command
from crowdsweep.cli.messages import suggest, suggest_apply
from crowdsweep.sweeps.options import EvaluateOptions
from crowdsweep_common.errors import counted
from crowdsweep_common.log import log


@command(ApplyOptions, usual="out counts corrections previous tiles from_sweep shape min_share")
def apply(**given: Any) -> None:
    """Merge the volunteers' marks into a catalogue of objects."""
    catalogue = crowdsweep.apply(**given, progress=True)
    out = given["out"]
    print(f"Wrote {counted(len(catalogue), 'object')} to {out}, and the settings to {out}.json")
    _suggest_next_step(given)


def _suggest_next_step(given: dict[str, Any]) -> None:
    volunteers = given["volunteers"]
    setting = as_flags(given, CatalogueOptions)
    if "doubtful" in given:
        doubtful = given.pop("doubtful")
        given["corrections"] = *given.get("corrections", ()), doubtful
        given.pop("changes", None)  # It lists this export's changes, which a second run would write over.
        if "previous" in given:
            given["previous"] = given["out"]
        words = volunteers, *as_flags(given, ApplyOptions)
        suggest(f"write yes or no in the first open rows of {doubtful}, and correct the catalogue", "apply", *words)
    elif "corrections" in given:
        from crowdsweep.store.review_folder import review_at

        words = volunteers, "EXPERTS", *setting, *as_flags(given, CorrectionOptions)
        for review in map(review_at, given["corrections"]):
            if review and review.experts.exists():
                words = volunteers, review.experts, *setting
        suggest("with an expert's count of some random images, get the number to publish", "total", *words)
    else:
        words = volunteers, *setting, "--images", "PICTURES", "--out", "review"
        suggest("see it on the pictures, and check the closest calls", "review", *words)


@command(EvaluateOptions, usual="matches algorithm min_samples epsilon max_distance min_iou")
def evaluate(**given: Any) -> None:
    """Print one combination's scores as CSV, a row for each image."""
    from crowdsweep.report.words import score
    from crowdsweep.writing.tables import print_csv

    rows = crowdsweep.evaluate(**given)
    print_csv(rows, sys.stdout)
    scores = [name for name in ("F1", "delta", "pair_F", "PQ", "error") if name in rows]
    log.info("Means: " + ", ".join(f"{name} {score(rows[name].mean(), name)}" for name in scores))
    if (rows["marks"] != rows["clusters"]).any():
        suggest_apply(given["volunteers"], *as_flags(given, CatalogueOptions))
    elif "matches" in given:  # Nothing was merged, so what was scored is a catalogue already.
        suggest(f"look at the false and the missed objects in {given['matches']}")
    elif "count_column" not in given:
        words = given["volunteers"], given["experts"], *as_flags(given, EvaluateOptions), "--matches", "matches.csv"
        suggest("list the false and the missed objects", "evaluate", *words)
