"""Compiled centroids, matching and pair counts. `plain_scorer` says the same plainly.

Arrays hold all images end to end; `starts` says where each begins. Indices count from the
start of their own image. Tallies by cluster keep noise (label -1) in row 0, to save a branch.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.jit import inlined, kernel


class Layout(NamedTuple):
    """Everything about a study that no hyperparameter changes."""

    starts: Integers
    points: Floats
    expert_starts: Integers
    experts: Floats
    # Marks sorted by their nearest expert mark, without those that have none in reach ...
    by_expert: Integers
    # ... and how many belong to each expert mark.
    followers: Integers


class Scratch(NamedTuple):
    """Working space for one image, made by NumPy because allocating in a kernel slows compiling."""

    tally: Floats
    centroids: Floats
    gaps: Floats
    seen: Integers


@inlined
def _nearest(x: float, y: float, candidates: Floats, count: int) -> tuple[int, float]:
    """The first of the closest candidates. Roots are compared, as two squares can share one."""
    nearest, least = -1, np.inf
    for candidate in range(count):
        dx, dy = candidates[candidate, 0] - x, candidates[candidate, 1] - y
        distance = np.sqrt(dx * dx + dy * dy)
        nearest = candidate if distance < least else nearest
        least = min(distance, least)
    return nearest, least


@kernel
def find_nearest_experts(
    starts: Integers, points: Floats, expert_starts: Integers, experts: Floats, max_distance: float, nearest: Integers
) -> None:
    """Fill `nearest` with each mark's row in `experts`, or len(experts) if none is in reach."""
    for image in range(len(starts) - 1):
        own = experts[expert_starts[image] : expert_starts[image + 1]]
        for mark in range(starts[image], starts[image + 1]):
            expert, distance = _nearest(points[mark, 0], points[mark, 1], own, len(own))
            nearest[mark] = expert_starts[image] + expert if distance <= max_distance else len(experts)


@inlined
def _find_centroids(points: Floats, labels: Integers, tally: Floats, centroids: Floats) -> int:
    """Leave (sum of x, sum of y, marks) in `tally`, and return the number of clusters."""
    clusters = 0
    for mark in range(len(labels)):
        clusters = max(clusters, labels[mark] + 1)
    for row in range(clusters + 1):
        tally[row, 0] = tally[row, 1] = tally[row, 2] = 0.0
    for mark in range(len(labels)):
        slot = np.uint32(labels[mark] + 1)
        tally[slot, 0] += points[mark, 0]
        tally[slot, 1] += points[mark, 1]
        tally[slot, 2] += 1.0
    for cluster in range(clusters):
        centroids[cluster, 0] = tally[cluster + 1, 0] / tally[cluster + 1, 2]
        centroids[cluster, 1] = tally[cluster + 1, 1] / tally[cluster + 1, 2]
    return clusters


@inlined
def _match(
    centroids: Floats, clusters: int, experts: Floats, max_distance: float, matched: Integers, gaps: Floats
) -> tuple[int, float]:
    """Match greedily; return the number of matches and the sum of their distances.

    Each open expert mark bids for its nearest centroid, and the closest bid wins. A centroid that
    is taken moves to infinity. `matched` ends as each expert mark's cluster, or -1.
    """
    for expert in range(len(experts)):
        matched[expert], gaps[expert] = _nearest(experts[expert, 0], experts[expert, 1], centroids, clusters)
    matches, total = 0, 0.0
    while True:
        winner, cluster, least = -1, clusters, max_distance
        for expert in range(len(experts)):
            if gaps[expert] < least or (gaps[expert] == least and matched[expert] < cluster):
                winner, cluster, least = expert, matched[expert], gaps[expert]
        if winner < 0:
            break
        matches += 1
        total += least
        gaps[winner] = np.nan  # NaN never bids again.
        centroids[cluster, 0] = np.inf
        for expert in range(len(experts)):
            if matched[expert] == cluster and gaps[expert] <= max_distance:
                x, y = experts[expert, 0], experts[expert, 1]
                matched[expert], gaps[expert] = _nearest(x, y, centroids, clusters)
    for expert in range(len(experts)):
        matched[expert] = matched[expert] if np.isnan(gaps[expert]) else -1
    return matches, total


@inlined
def _pair_f(
    labels: Integers, by_expert: Integers, followers: Integers, tally: Floats, clusters: int, seen: Integers
) -> float:
    """Every mark pairs with itself on both sides; other pairs are counted as each mark arrives."""
    marks = len(labels)
    in_both, in_reference, first = marks, marks, 0
    for expert in range(len(followers)):
        group = by_expert[first : first + followers[expert]]
        first += len(group)
        in_reference += len(group) * (len(group) - 1)
        for position in range(len(group)):
            slot = np.uint32(labels[group[position]] + 1)
            in_both += 2 * seen[slot]
            seen[slot] += slot != 0
        for position in range(len(group)):
            seen[np.uint32(labels[group[position]] + 1)] = 0
    in_clusters = float(marks)
    for row in range(1, clusters + 1):
        in_clusters += tally[row, 2] * (tally[row, 2] - 1)
    return 2 * in_both / (in_reference + in_clusters)


@kernel
def score_images(
    layout: Layout, labels: Integers, max_distance: float, scratch: Scratch, matched: Integers, sums: Floats
) -> None:
    """Fill a row of `sums` for each image, and `matched` with each expert mark's cluster or -1."""
    grouped = 0
    for image in range(len(sums)):
        marks = slice(layout.starts[image], layout.starts[image + 1])
        own = slice(layout.expert_starts[image], layout.expert_starts[image + 1])
        own_labels, experts, followers = labels[marks], layout.experts[own], layout.followers[own]
        clusters = _find_centroids(layout.points[marks], own_labels, scratch.tally, scratch.centroids)
        matches, total = _match(scratch.centroids, clusters, experts, max_distance, matched[own], scratch.gaps)
        f1 = delta = pair_f = 0.0
        if matches:
            precision, recall = matches / clusters, matches / len(experts)
            f1, delta = 2 * precision * recall / (precision + recall), total / matches
        if len(own_labels):
            by_expert = layout.by_expert[grouped:]
            pair_f = _pair_f(own_labels, by_expert, followers, scratch.tally, clusters, scratch.seen)
        for expert in range(len(followers)):
            grouped += followers[expert]
        row = sums[image]  # The columns are MATCHING_SUMS.
        row[0], row[1], row[2], row[3], row[4] = 1.0, f1, delta, matches > 0, pair_f
        row[5], row[6], row[7], row[8] = len(own_labels) > 0, matches, clusters, len(experts)
