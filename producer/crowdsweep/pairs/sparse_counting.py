"""Pair counting for any lists of clusters, which may overlap or be nested, without listing the pairs.

Objects that belong to just the same clusters make a cell. How often a clustering yields the pair (a, b) depends only on
the cells of a and b. So each clustering becomes a sparse matrix of multiplicities between its cells, and a third matrix
holds the sizes of the overlaps between the two sides' cells.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from crowdsweep.pairs.clusterings import Cluster, ancestors
from crowdsweep_common.arrays import Integers
from crowdsweep_common.memory import require_memory

_BYTES_PER_LINK = 48
_ENTRIES_AT_ONCE = 2**24


class _Cells(NamedTuple):
    """One clustering, in terms of its cells."""

    cell_of_object: Integers
    # Times that (a, b) is yielded, by the cells of a and b, leaving special noise aside.
    multiplicity: csr_array
    # Times that (a, a) is really yielded, by the cell of a.
    self_pairs: Integers


def count_cluster_lists(
    first: list[Cluster], second: list[Cluster], noise_special: bool, hierarchical: bool, self_pairs: bool
) -> list[int]:
    """Three counts: the pairs that both clusterings yield, all those of the first, and all those of the second."""
    members = itertools.chain.from_iterable(cluster.members for cluster in (*first, *second))
    codes, objects = pd.factorize(np.fromiter(members, object), use_na_sentinel=False)
    if not len(objects):
        return [0, 0, 0]
    split = sum(len(cluster.members) for cluster in first)
    left = _as_cells(first, codes[:split], len(objects), noise_special, hierarchical)
    right = _as_cells(second, codes[split:], len(objects), noise_special, hierarchical)
    overlaps = _ones_at(left.cell_of_object, right.cell_of_object, (len(left.self_pairs), len(right.self_pairs)))
    totals = [_in_both(left.multiplicity, right.multiplicity, overlaps), _all_pairs(left), _all_pairs(right)]

    def count_self_pairs(by_left_cell: Integers, by_right_cell: Integers) -> list[int]:
        of_left = by_left_cell[left.cell_of_object]
        of_right = by_right_cell[right.cell_of_object]
        return [int(np.minimum(of_left, of_right).sum()), int(of_left.sum()), int(of_right.sum())]

    # The totals treat (a, a) like any pair within a's cell. Put the true self-pairs in its place.
    assumed = count_self_pairs(left.multiplicity.diagonal(), right.multiplicity.diagonal())
    real = [0, 0, 0]
    if self_pairs:
        real = count_self_pairs(left.self_pairs, right.self_pairs)
    return [total - old + new for total, old, new in zip(totals, assumed, real, strict=True)]


def _as_cells(
    clusters: list[Cluster], members: Integers, objects: int, noise_special: bool, hierarchical: bool
) -> _Cells:
    """`members` has the numbers of each cluster's objects in turn."""
    count = len(clusters)
    owners = np.repeat(np.arange(count), [len(cluster.members) for cluster in clusters])
    memberships = _at_least(_ones_at(members, owners, (objects, count)))

    # Both are (cells, clusters): who may be the second of a cluster's pair, and who the first.
    cell_of_object, inside = _find_cells(memberships)
    inside_or_above = inside
    ancestors_of = ancestors(clusters) if hierarchical else {}
    if ancestors_of:
        links = np.array([(ancestor, child) for child, found in ancestors_of.items() for ancestor in found])
        descent = eye_array(count, dtype=np.int64) + _ones_at(links[:, 0], links[:, 1], (count, count))
        inside_or_above = _at_least(inside @ descent)

    pairing = np.flatnonzero([not (noise_special and cluster.noise) for cluster in clusters])
    firsts = inside_or_above[:, pairing]
    seconds = inside[:, pairing]
    cell_count = inside.shape[0]
    most_links = min(int(firsts.sum(axis=0) @ seconds.sum(axis=0)), cell_count**2)
    require_memory(
        most_links * _BYTES_PER_LINK,
        f"Counting pairs among {cell_count:,} different sets of memberships",
        "The clusters overlap in too many ways.",
    )
    return _Cells(cell_of_object, (firsts @ seconds.T).tocsr(), inside.sum(axis=1))


def _find_cells(memberships: csr_array) -> tuple[Integers, csr_array]:
    """Each object's cell, and each cell's row. Round r splits the cells by their objects' r-th cluster."""
    objects, clusters = memberships.shape
    counts = np.diff(memberships.indptr)
    cells = np.zeros(objects, np.int64)
    active = np.arange(objects)
    next_cell = 1
    for rank in range(counts.max()):
        active = active[counts[active] > rank]
        next_clusters = memberships.indices[memberships.indptr[active] + rank]
        codes, distinct = pd.factorize(cells[active] * clusters + next_clusters)
        cells[active] = codes + next_cell
        next_cell += len(distinct)
    _, examples, cells = np.unique(cells, return_index=True, return_inverse=True)
    return cells, memberships[examples]


def _all_pairs(side: _Cells) -> int:
    sizes = np.bincount(side.cell_of_object)
    return int(sizes @ (side.multiplicity @ sizes))


def _in_both(first: csr_array, second: csr_array, overlaps: csr_array) -> int:
    """The sum of the lesser multiplicity over all pairs of objects: level by level, the pairs where both reach it."""
    rows_at_once = max(1, _ENTRIES_AT_ONCE // overlaps.shape[1])
    highest = min(first.data.max(initial=0), second.data.max(initial=0))
    levels = [level for level in np.union1d(first.data, second.data).tolist() if level <= highest]
    total = 0
    for below, level in itertools.pairwise([0, *levels]):
        left = _at_least(first, level)
        right = _at_least(second, level)
        for start in range(0, overlaps.shape[0], rows_at_once):
            block = slice(start, start + rows_at_once)
            shared = (left[block] @ overlaps).multiply(overlaps[block] @ right)
            total += (level - below) * int(shared.sum())
    return total


def _ones_at(rows: Integers, columns: Integers, shape: tuple[int, int]) -> csr_array:
    """Repeated positions add up."""
    return csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=shape)


def _at_least(matrix: csr_array, level: int = 1) -> csr_array:
    """1 where an entry reaches the level, and 0 elsewhere."""
    return (matrix >= level).astype(np.int64)
