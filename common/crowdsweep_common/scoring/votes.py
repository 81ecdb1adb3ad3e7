"""Polls in which each person has one vote, split evenly if they made several choices."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

# It splits without a remainder among up to 22 choices, so that a tie is a tie in any order of adding.
WHOLE_VOTE = 232_792_560


class Winners(NamedTuple):
    # For each poll, the choice with the most votes, and the least on a tie. -1 and NaN where nobody voted.
    choices: Integers
    shares: Floats


def _numbered(first: Integers, second: Integers) -> tuple[Integers, Integers]:
    """An example of each distinct pair, in their sorted order; and the number of each item's pair."""
    keys = first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second
    _, examples, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return examples, numbers


def hold_polls(count: int, polls: Integers, voters: Integers, choices: Integers) -> Winners:
    """From the poll, the voter and the choice of each mark, none below 0."""
    first_marks, ballots = _numbered(polls, voters)
    cast = _numbered(ballots, choices)[0]
    parts = WHOLE_VOTE // np.bincount(ballots[cast])[ballots[cast]]
    examples, candidates = _numbered(polls[cast], choices[cast])
    votes, own = np.bincount(candidates, parts), polls[cast][examples]
    leading = np.lexsort((-votes, own))[np.flatnonzero(np.diff(own, prepend=-1))]
    winners = Winners(np.full(count, -1, choices.dtype), np.full(count, np.nan))
    winners.choices[own[leading]] = choices[cast][examples][leading]
    winners.shares[own[leading]] = votes[leading] / (WHOLE_VOTE * np.bincount(polls[first_marks])[own[leading]])
    return winners
