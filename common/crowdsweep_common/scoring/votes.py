"""Polls in which each person has one vote, split evenly if they made several choices."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

# It splits without a remainder among up to 22 choices, so that a tie is a tie in any order of adding.
WHOLE_VOTE = 232_792_560


class Winners(NamedTuple):
    """For each poll, the choice with the most votes, and the least on a tie; -1 and NaN where nobody voted."""

    choices: Integers
    # Of all the votes that were cast in the poll.
    shares: Floats


def hold_polls(count: int, polls: Integers, voters: Integers, choices: Integers) -> Winners:
    """Hold `count` polls at once, from the poll, the voter and the choice of each mark. A choice of -1 is no vote."""
    has_chosen = choices >= 0
    polls = polls[has_chosen]
    voters = voters[has_chosen]
    choices = choices[has_chosen]

    # A ballot is one voter's marks in one poll. A choice counts once on it, however often it was made.
    first_of_ballot, ballots = _number_pairs(polls, voters)
    turnouts = np.bincount(polls[first_of_ballot])
    cast, _ = _number_pairs(ballots, choices)
    parts = WHOLE_VOTE // np.bincount(ballots[cast])[ballots[cast]]

    # A candidate is one choice in one poll.
    first_of_candidate, candidates = _number_pairs(polls[cast], choices[cast])
    candidate_polls = polls[cast][first_of_candidate]
    candidate_choices = choices[cast][first_of_candidate]
    votes = np.bincount(candidates, parts)
    best_first = np.lexsort((-votes, candidate_polls))
    leaders = best_first[np.flatnonzero(np.diff(candidate_polls, prepend=-1))]

    decided = candidate_polls[leaders]
    winners = Winners(np.full(count, -1, choices.dtype), np.full(count, np.nan))
    winners.choices[decided] = candidate_choices[leaders]
    winners.shares[decided] = votes[leaders] / (WHOLE_VOTE * turnouts[decided])
    return winners


def _number_pairs(first: Integers, second: Integers) -> tuple[Integers, Integers]:
    """The first item with each distinct pair, in the pairs' sorted order; and the number of each item's pair."""
    keys = first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second
    _, examples, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return examples, numbers
