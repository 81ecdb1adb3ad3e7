"""`crowdsweep compare`: reading two clusterings from files, and all that it reports about them."""

import math
from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from crowdsweep.pairs.clusterings import Cluster, is_noise_label
from crowdsweep.pairs.counting import count_pairs, f_measure
from crowdsweep.reading.formats.documents import load_json
from crowdsweep.reading.sheets import as_text
from crowdsweep.reading.tables import BLANKS, Skipped, open_table
from crowdsweep_common.errors import InputError


def read_clusters(path: Path, encoding: str | None = None, skip_bad_rows: bool = False) -> list[Cluster]:
    """From a table with the columns `id,cluster`, or from a JSON list of clusters.

    Ids are text in both forms, so that a table and a JSON file can be compared.
    """
    if path.suffix.lower() == ".json":
        return _read_json(path, encoding)
    return _read_table(path, encoding, skip_bad_rows)


def _read_table(path: Path, encoding: str | None, skip_bad_rows: bool) -> list[Cluster]:
    members = defaultdict(list)
    skipped = Skipped(skip_bad_rows)
    with open_table(path, [["id"], ["cluster"]], encoding=encoding, skipped=skipped) as table:
        id_at = table.required_column("id")
        cluster_at = table.required_column("cluster")
        for line, cells in table.rows([id_at, cluster_at]):
            member = table.text(cells[id_at])
            label = table.text(cells[cluster_at])
            if not member:
                table.reject_cell(line, id_at, member, "is blank, where an id should be")
            elif label.casefold() in BLANKS:
                table.reject_cell(line, cluster_at, label, "is a missing label (noise is -1)")
            else:
                members[label].append(member)
    skipped.report()
    if not members:
        raise InputError(f"{path} is empty: it has a header, and no rows.")
    noise = [member for label, own in members.items() if is_noise_label(label) for member in own]
    clusters = [Cluster(own) for label, own in members.items() if not is_noise_label(label)]
    if noise:
        clusters.append(Cluster(noise, noise=True))
    return clusters


def _read_json(path: Path, encoding: str | None) -> list[Cluster]:
    entries = load_json(path, encoding)
    if not isinstance(entries, list):
        raise InputError(f'{path} must hold a list of clusters, as in [{{"members": [1, 2]}}].')
    return [_cluster(entry, f"{path}, cluster {position}") for position, entry in enumerate(entries)]


def _cluster(entry: Any, place: str) -> Cluster:
    """From an object with its members, or from a bare list of them."""
    fields = {"members": entry} if isinstance(entry, list) else entry
    if not isinstance(fields, dict) or not isinstance(fields.get("members"), list):
        raise InputError(f'{place} must have a list named "members".')
    members = fields["members"]
    for key in fields.keys() - {"noise", "parents"}:
        if key.strip().lower() in ("noise", "parent", "parents"):  # Other keys are ignored; these cannot be.
            raise InputError(f'{place} has the key {key!r}; the keys are "members", "noise" and "parents".')
    noise = fields.get("noise") or False
    parents = fields.get("parents") or []
    if not isinstance(noise, bool) or not isinstance(parents, list):
        raise InputError(f'{place}: "noise" must be true or false, and "parents" a list of positions.')
    if not all(isinstance(member, str | int | float) for member in members):
        raise InputError(f"{place}: each member must be a number or text.")
    return Cluster([as_text(member) for member in members], noise, parents)


def compare(first: list[Cluster], second: list[Cluster], beta: float, **switches: bool) -> dict[str, float]:
    """The figures, by name. NaN stands for a ratio of no pairs. `switches` are those of `count_pairs`."""
    counts = count_pairs(first, second, **switches)
    figures: dict[str, float] = counts._asdict()
    figures["precision"] = _ratio(counts.in_both, counts.in_both + counts.in_second)
    figures["recall"] = _ratio(counts.in_both, counts.in_both + counts.in_first)
    figures["F"] = f_measure(*counts, beta)
    figures["jaccard"] = _ratio(counts.in_both, sum(counts))

    first_objects = _objects_of(first)
    second_objects = _objects_of(second)
    objects = len(first_objects)
    if first_objects == second_objects and _is_partition(first, objects) and _is_partition(second, objects):
        figures |= _partition_indices(*count_pairs(first, second, self_pairs=False), objects=objects)
    figures["objects_only_in_first"] = len(first_objects - second_objects)
    figures["objects_only_in_second"] = len(second_objects - first_objects)
    return figures


def _objects_of(clusters: list[Cluster]) -> set[Hashable]:
    return {member for cluster in clusters for member in cluster.members}


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan


def _is_partition(clusters: list[Cluster], objects: int) -> bool:
    return sum(len(set(cluster.members)) for cluster in clusters) == objects


def _partition_indices(both: int, first: int, second: int, objects: int) -> dict[str, float]:
    """By scikit-learn's conventions: no self-pairs, noise is a cluster like any other, and its edge cases."""
    pairs = objects * (objects - 1)
    neither = pairs - both - first - second
    chance = (both + first) * (first + neither) + (both + second) * (second + neither)
    indices = {"rand": 1.0, "adjusted_rand": 1.0, "fowlkes_mallows": 0.0}
    if pairs:
        indices["rand"] = (both + neither) / pairs
    if first or second:
        indices["adjusted_rand"] = 2 * (both * neither - first * second) / chance
    if both:
        indices["fowlkes_mallows"] = math.sqrt(both / (both + first)) * math.sqrt(both / (both + second))
    return indices
