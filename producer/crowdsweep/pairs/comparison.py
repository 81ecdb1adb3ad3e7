"""Everything that `crowdsweep compare` reports about two clusterings."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from crowdsweep.pairs.clusterings import Cluster, is_noise_label
from crowdsweep.pairs.counting import count_pairs, f_measure
from crowdsweep.reading.formats.documents import load_json
from crowdsweep.reading.sheets import as_text
from crowdsweep.reading.tables import BLANKS, open_table
from crowdsweep_common.errors import InputError

# Reads a clustering from a table with the columns `id,cluster`, or from a JSON list of clusters.


def read_clusters(path: Path, encoding: str | None = None, skip_bad_rows: bool = False) -> list[Cluster]:
    """Ids are text in both forms, so that a table and a JSON file can be compared."""
    if path.suffix.lower() == ".json":
        return _read_json(path, encoding)
    members = defaultdict(list)
    with open_table(path, [["id"], ["cluster"]], encoding=encoding, skip_bad_rows=skip_bad_rows) as table:
        id_at, cluster_at = table.required_column("id"), table.required_column("cluster")
        for line, cells in table.rows([id_at, cluster_at]):
            member, label = table.text(cells[id_at]), table.text(cells[cluster_at])
            if not member:
                table.reject_cell(line, id_at, member, "is blank, where an id should be")
            elif label.casefold() in BLANKS:
                table.reject_cell(line, cluster_at, label, "is a missing label (noise is -1)")
            else:
                members[label].append(member)
    if not members:
        raise InputError(f"{path} is empty: it has a header, and no rows.")
    noise = [member for label, own in members.items() if is_noise_label(label) for member in own]
    clusters = [Cluster(own) for label, own in members.items() if not is_noise_label(label)]
    return [*clusters, Cluster(noise, noise=True)] if noise else clusters


def _read_json(path: Path, encoding: str | None) -> list[Cluster]:
    entries = load_json(path, encoding)
    if not isinstance(entries, list):
        raise InputError(f'{path} must hold a list of clusters, as in [{{"members": [1, 2]}}].')
    return [_cluster(entry, f"{path}, cluster {position}") for position, entry in enumerate(entries)]


def _cluster(entry: Any, place: str) -> Cluster:
    fields = {"members": entry} if isinstance(entry, list) else entry
    if not isinstance(fields, dict) or not isinstance(members := fields.get("members"), list):
        raise InputError(f'{place} must have a list named "members".')
    for key in fields.keys() - {"noise", "parents"}:
        if key.strip().lower() in ("noise", "parent", "parents"):  # Other keys are ignored; these cannot be.
            raise InputError(f'{place} has the key {key!r}; the keys are "members", "noise" and "parents".')
    noise, parents = fields.get("noise") or False, fields.get("parents") or []
    if not isinstance(noise, bool) or not isinstance(parents, list):
        raise InputError(f'{place}: "noise" must be true or false, and "parents" a list of positions.')
    if not all(isinstance(member, str | int | float) for member in members):
        raise InputError(f"{place}: each member must be a number or text.")
    return Cluster([as_text(member) for member in members], noise, parents)


def compare(first: list[Cluster], second: list[Cluster], beta: float, **switches: bool) -> dict[str, float]:
    """NaN stands for a ratio of no pairs."""
    both, only_first, only_second = counts = count_pairs(first, second, **switches)
    left, right = ({member for cluster in side for member in cluster.members} for side in (first, second))
    figures = counts._asdict() | {
        "precision": _ratio(both, both + only_second),
        "recall": _ratio(both, both + only_first),
        "F": f_measure(*counts, beta),
        "jaccard": _ratio(both, sum(counts)),
    }
    if left == right and _is_partition(first, len(left)) and _is_partition(second, len(right)):
        figures |= _partition_indices(*count_pairs(first, second, self_pairs=False), objects=len(left))
    return figures | {"objects_only_in_first": len(left - right), "objects_only_in_second": len(right - left)}


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan


def _is_partition(clusters: list[Cluster], objects: int) -> bool:
    return sum(len(set(cluster.members)) for cluster in clusters) == objects


def _partition_indices(both: int, first: int, second: int, objects: int) -> dict[str, float]:
    """By scikit-learn's conventions: no self-pairs, noise is a cluster like any other, and its edge cases."""
    pairs = objects * (objects - 1)
    neither = pairs - both - first - second
    chance = (both + first) * (first + neither) + (both + second) * (second + neither)
    return {
        "rand": (both + neither) / pairs if pairs else 1.0,
        "adjusted_rand": 2 * (both * neither - first * second) / chance if first or second else 1.0,
        "fowlkes_mallows": math.sqrt(both / (both + first)) * math.sqrt(both / (both + second)) if both else 0.0,
    }
