"""Each group as a vote among its image's viewers: those who marked it are for it, and the others against.

But passing a group over says little if the viewer never tried. In an open project most may mark nothing, or give up
after a click or two. A viewer's *attention* to an image is how much their silence counts there, from 0 to 1.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item
from crowdsweep_common.clustering.consensus.arithmetic import total
from crowdsweep_common.scoring.objects import Objects

# What the first guess at `trying` counts as: so many pairs of marks.
_TURNOUT_STRENGTH = 5
_MOST_TURNOUT = 0.999


class Turnout(NamedTuple):
    """What a study says of those who look and mark nothing."""

    # For each user, the chance that they take part at all. It is 1 for those who have made a mark.
    presence: Floats
    # The chance that someone who takes part tries, on a given image.
    trying: float


class Poll:
    """A view is one listed viewer of one image. A vote is one volunteer's marks in one group."""

    def __init__(self, groups: Objects, turnout: Turnout | None = None) -> None:
        """Without a turnout, it is learned from these groups."""
        self.groups, marks = groups, groups.marks
        self.images, self.users = run_of_item(marks.viewers.starts), marks.viewers.users
        views, span = self.images * len(marks.user_names) + self.users, len(marks.user_names)
        self.voted_for, self.voters = groups.members
        self._view_of_vote = np.searchsorted(views, groups.images[self.voted_for] * span + self.voters)
        self._votes = np.bincount(self._view_of_vote, minlength=len(views))
        self.has_marks = self._votes > 0
        self._unlisted = marks.viewers.counts - np.diff(marks.viewers.starts)
        self.markers = self._by_image(self.has_marks)
        self.turnout = turnout or Turnout(presence := self._presence(), self._trying(presence))

    def _by_image(self, of_view: Floats | Integers | Flags) -> Floats:
        return np.bincount(self.images, of_view, len(self._unlisted)).astype(float)

    def _presence(self) -> Floats:
        """Where someone else has marked: how often those with no mark on other images do, against the others."""
        marked = np.bincount(self.users, self.has_marks, len(self.groups.marks.user_names))
        telling = self.markers[self.images] > self.has_marks
        known = (marked[self.users] > self.has_marks)[telling]
        views, marking = np.bincount(known, None, 2) + 1, np.bincount(known, self.has_marks[telling], 2)
        newcomers, others = (marking[0] + 1) / views[0], marking[1] / views[1]
        saw_any = np.bincount(self.users, minlength=len(marked)) > 0
        return np.where(marked > 0, 1.0, saw_any * newcomers / max(others, newcomers))

    def _trying(self, presence: Floats) -> float:
        """By capture and recapture: of n people who try, k·l/n mark both of two groups that k and l have marked.

        That needs images with two objects. The first guess is the share who marked anything, where they agreed most.
        """
        groups, images = self.groups, len(self._unlisted)
        agreed = groups.volunteers * (groups.volunteers > 1)
        products = np.bincount(groups.images, agreed, images) ** 2 - np.bincount(groups.images, agreed**2, images)
        own = np.bincount(self._view_of_vote[agreed[self.voted_for] > 0])
        present = np.maximum(self._by_image(presence[self.users]) + self._unlisted, 1)
        agreement = np.bincount(groups.images, agreed * (agreed - 1), images) / present
        guess = total(agreement * self.markers) / total(agreement * present) if agreement.any() else 1
        expected = total(products / present) + _TURNOUT_STRENGTH * guess
        return min(expected / (total(own * (own - 1)) + _TURNOUT_STRENGTH), _MOST_TURNOUT)

    @cached_property
    def _blank_tried(self) -> Floats:
        """For each image, the chance that someone who left it blank had tried. The more there is to see, the less."""
        groups, (presence, trying) = self.groups, self.turnout
        tried = np.maximum(trying * (self._by_image(presence[self.users]) + self._unlisted), self.markers)
        missing_all, others = np.ones(len(tried)), np.maximum(tried - 1, 1)[groups.images]
        np.multiply.at(missing_all, groups.images, 1 - (groups.volunteers - 1) / others)
        return trying * missing_all / (trying * missing_all + 1 - trying)

    @cached_property
    def attention(self) -> Floats:
        """For each view. Someone with under half the votes that are usual on the image has likely given up."""
        usual = self._by_image(self._votes) / np.maximum(self.markers, 1)
        effort = np.minimum((self._votes + 1) / (usual[self.images] / 2 + 1), 1)
        return np.where(self.has_marks, effort, self.turnout.presence[self.users] * self._blank_tried[self.images])

    @cached_property
    def attentive(self) -> Floats:
        """For each image, the sum of its viewers' attention."""
        return self._by_image(self.attention) + self._unlisted * self._blank_tried

    def shares(self, weight: Floats) -> Floats:
        """Each group's weight for it, over that for and against. Weights are whole thousandths, whose sums are exact.

        A group exists because someone marked it, so one of its votes counts only two thirds. That matters only with
        few viewers: a lone mark has a share of 1 with one, 0.4 with two, and 0.25 with three.
        """
        groups, weight = self.groups, np.rint(1000 * weight)
        of_view = np.rint(weight[self.users] * self.attention)
        # A viewer known only from --viewers-column has the median weight.
        rising = np.sort(weight[self.turnout.presence > 0])
        unlisted = self._unlisted * np.rint(rising[len(rising) // 2] * self._blank_tried)
        in_favour = np.bincount(self.voted_for, weight[self.voters], len(groups)) * (3 * groups.volunteers - 1)
        voted = np.bincount(self.voted_for, of_view[self._view_of_vote], len(groups))
        against = ((self._by_image(of_view) + unlisted)[groups.images] - voted) * 3 * groups.volunteers
        return np.asarray(in_favour / (in_favour + against))
