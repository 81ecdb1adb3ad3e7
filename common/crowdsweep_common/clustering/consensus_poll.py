"""Each group of marks as a poll of its image's viewers: those who marked it are for it, and the others against.

But passing a group over says little if the viewer never tried. In an open project most may mark nothing, or give up
after a click or two. A viewer's *attention* to an image is how much their silence counts there, from 0 to 1.

A *view* is one listed viewer of one image. A *vote* is all of one volunteer's marks in one group.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item, starts_of
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.shapes.shape import Geometry, Members

# A group is likely to be real if it has this share, and two or more volunteers.
LIKELY_SHARE = 0.25
# Where two viewers differ, nothing says which is right. It takes this much attention on an image to outvote anyone.
_JUDGING_ATTENTION = 2.5
# A mark is a stray in its group if it is so many times as far from the group's median as is usual there,
STRAY_TIMES = 4
# and also further than so many scales or, for shapes with an area, than this part of the group's mean extent.
STRAY_IN_SCALES = 2
STRAY_IN_EXTENTS = 0.5
# The first guess at `Turnout.trying` counts as so many pairs of marks.
_TURNOUT_STRENGTH = 5
_MOST_TRYING = 0.999


class Turnout(NamedTuple):
    """What a study says of those who look and mark nothing."""

    # For each user, the chance that they take part at all. It is 1 for those who have made a mark.
    presence: Floats
    # The chance that someone who takes part tries, on a given image.
    trying: float


class Ballots:
    """Who saw each image, and who voted for each of its groups."""

    def __init__(self, groups: Objects) -> None:
        from crowdsweep_common.clustering import consensus_poll_kernels as kernels

        marks = groups.marks
        viewers = marks.viewers
        self.groups = groups
        self.image_of_view = run_of_item(viewers.starts)
        self.user_of_view = viewers.users
        # For each image, the viewers who are known only from --viewers-column.
        self.unlisted = viewers.counts - np.diff(viewers.starts)

        member_starts = starts_of(groups.sizes)
        self.members = kernels.Members(member_starts, np.empty(member_starts[-1], np.uint32))
        labels = groups.labels.astype(np.int32, copy=False)
        kernels.list_members(marks.starts, labels, groups.starts, member_starts.copy(), self.members.rows)

        votes = kernels.Votes(*np.empty((3, member_starts[-1]), np.intp))
        view_of_user, latest_vote = np.empty((2, len(marks.user_names)), np.intp)
        self._vote_of_mark = np.zeros(len(marks), np.intp)
        count = kernels.list_votes(
            groups.starts,
            self.members,
            marks.users,
            viewers.starts,
            viewers.users,
            view_of_user,
            latest_vote,
            votes,
            self._vote_of_mark,
        )
        self.votes = kernels.Votes(*(column[:count] for column in votes))
        self.volunteers = np.bincount(self.votes.groups, minlength=len(groups))
        self.votes_of_view = np.bincount(self.votes.views, minlength=len(viewers.users))
        self.has_marks = self.votes_of_view > 0
        # For each image, the viewers who marked anything.
        self.markers = self.by_image(self.has_marks)

    def by_image(self, of_view: Floats | Integers | Flags) -> Floats:
        return np.bincount(self.image_of_view, of_view, len(self.unlisted)).astype(float)

    def by_user(self, of_view: Floats | Integers) -> Floats:
        return np.bincount(self.user_of_view, of_view, len(self.groups.marks.user_names)).astype(float)

    def by_group(self, of_view: Floats) -> Floats:
        """The sum over each group's volunteers."""
        return np.asarray(np.bincount(self.votes.groups, of_view.take(self.votes.views), len(self.groups)), float)

    def taking_part(self, presence: Floats) -> Floats:
        """For each image, the expected number of its viewers who take part at all."""
        return self.by_image(presence[self.user_of_view]) + self.unlisted

    def pulls(self, precision: Floats, places: Geometry, scale: float) -> Floats:
        """What each mark counts for in its group's mean: its volunteer's precision, or nothing if it is a stray.

        A volunteer's several marks in one group share one pull.
        """
        from crowdsweep_common.clustering import consensus_poll_kernels as kernels

        marks = self.groups.marks
        shape = marks.shape
        pulls = precision.take(marks.users)
        if len(self.votes.marks) < len(self.members.rows):
            pulls /= self.votes.marks.take(self._vote_of_mark)
        # An outline is what most of its volunteers drew, so no stray can drag it.
        if shape.is_text or not len(self.groups):
            return pulls
        leeway = np.full(len(self.groups), STRAY_IN_SCALES * scale)
        if shape.has_area:
            extents = places[:, 2 : 2 + len(shape.extents)]
            sizes = np.add.reduceat(extents.mean(axis=1)[self.members.rows], self.members.starts[:-1])
            leeway = STRAY_IN_EXTENTS * sizes / self.groups.sizes
            # A turned shape may be written with either extent first. Each edge moves by half of an extent's change.
            places = np.hstack([shape.centres(places), np.sort(extents) / 2])
        elif not shape.is_position:
            places = shape.centres(places)
        centre = np.empty(places.shape[1])
        values = np.empty(self.groups.sizes.max())
        kernels.silence_strays(self.members, np.ascontiguousarray(places), leeway, STRAY_TIMES, centre, values, pulls)
        return pulls


def estimate_turnout(ballots: Ballots, images_seen: Integers, marks_made: Integers) -> Turnout:
    """From groups that hold all the marks of some images, and each user's images and marks in the whole study."""
    presence = np.where(marks_made > 0, 1.0, (images_seen > 0) * _presence_of_newcomers(ballots, marks_made))
    return Turnout(presence, round(_chance_of_trying(ballots, presence), 6))


def _presence_of_newcomers(ballots: Ballots, marks_made: Integers) -> float:
    """Where someone else has marked: how often those with no mark on other images do, against the others."""
    marks_here = np.bincount(ballots.votes.views, ballots.votes.marks, len(ballots.has_marks))
    is_regular = marks_made[ballots.user_of_view] > marks_here
    others_marked = ballots.markers[ballots.image_of_view] > ballots.has_marks
    by_newcomers = ballots.has_marks[others_marked & ~is_regular]
    by_regulars = ballots.has_marks[others_marked & is_regular]
    newcomers = (by_newcomers.sum() + 1) / (len(by_newcomers) + 1)
    regulars = by_regulars.sum() / (len(by_regulars) + 1)
    return float(newcomers / max(regulars, newcomers))


def _chance_of_trying(ballots: Ballots, presence: Floats) -> float:
    """By capture and recapture: of n people who try, k·l/n mark both of two groups that k and l have marked.

    That needs images with two objects. The first guess is the share who marked anything, where they agreed most.
    """
    images = ballots.groups.images
    image_count = len(ballots.markers)
    agreeing = np.where(ballots.volunteers > 1, ballots.volunteers, 0)
    present = np.maximum(ballots.taking_part(presence), 1)

    agreement = np.bincount(images, agreeing * (agreeing - 1), image_count) / present
    guess = 1.0
    if agreement.any():
        guess = (agreement * ballots.markers).sum() / (agreement * present).sum()

    products = np.bincount(images, agreeing, image_count) ** 2 - np.bincount(images, agreeing**2, image_count)
    expected_pairs = (products / present).sum() + _TURNOUT_STRENGTH * guess
    agreed_votes = np.bincount(ballots.votes.views[agreeing[ballots.votes.groups] > 0])
    observed_pairs = (agreed_votes * (agreed_votes - 1)).sum() + _TURNOUT_STRENGTH
    return float(min(expected_pairs / observed_pairs, _MOST_TRYING))


class Poll:
    """The ballots, with each viewer's silence counted by their attention."""

    def __init__(self, ballots: Ballots, turnout: Turnout) -> None:
        self.ballots = ballots
        self.turnout = turnout

    @cached_property
    def _blank_tried(self) -> Floats:
        """For each image, the chance that someone who left it blank had tried. The more there is to see, the less."""
        ballots = self.ballots
        images = ballots.groups.images
        trying = self.turnout.trying
        tried = np.maximum(trying * ballots.taking_part(self.turnout.presence), ballots.markers)
        chance_of_finding = (ballots.volunteers - 1) / np.maximum(tried - 1, 1)[images]
        missing_all = np.ones(len(tried))
        np.multiply.at(missing_all, images, 1 - chance_of_finding)
        return trying * missing_all / (trying * missing_all + 1 - trying)

    @cached_property
    def attention(self) -> Floats:
        """For each view. Someone with under half the votes that are usual on the image has likely given up."""
        ballots = self.ballots
        usual_votes = ballots.by_image(ballots.votes_of_view) / np.maximum(ballots.markers, 1)
        effort = np.minimum((ballots.votes_of_view + 1) / (usual_votes[ballots.image_of_view] / 2 + 1), 1)
        if_blank = self.turnout.presence[ballots.user_of_view] * self._blank_tried[ballots.image_of_view]
        return np.where(ballots.has_marks, effort, if_blank)

    @cached_property
    def attentive(self) -> Floats:
        """For each image, the sum of its viewers' attention."""
        return self.ballots.by_image(self.attention) + self.ballots.unlisted * self._blank_tried

    def shares(self, weight: Floats) -> Floats:
        """Each group's weight in favour, over that for and against, under these weights of the users.

        A group exists because someone marked it, so one of its votes counts only two thirds. That matters only with
        few viewers: a lone mark has a share of 1 with one, 0.4 with two, and 0.25 with three.
        """
        ballots = self.ballots
        # In whole thousandths, whose sums are exact in any order.
        if_voting = np.rint(1000 * weight[ballots.user_of_view])
        if_silent = np.rint(if_voting * self.attention)
        everyone = ballots.by_image(if_silent)
        if ballots.unlisted.any() and len(ballots.groups):
            usual_weight = np.quantile(weight[self.turnout.presence > 0], 0.5, method="higher")
            everyone += ballots.unlisted * np.rint(1000 * usual_weight * self._blank_tried)
        thirds = 3 * ballots.volunteers
        in_favour = ballots.by_group(if_voting) * (thirds - 1)
        against = (everyone[ballots.groups.images] - ballots.by_group(if_silent)) * thirds
        return np.asarray(in_favour / (in_favour + against))

    @cached_property
    def equal_shares(self) -> Floats:
        """Each group's share if everyone weighs the same."""
        return self.shares(np.ones(len(self.turnout.presence)))

    def is_likely(self, shares: Floats) -> Flags:
        return np.asarray((shares >= LIKELY_SHARE) & (self.ballots.volunteers > 1))

    @cached_property
    def is_judged(self) -> Flags:
        """For each group, whether its image has the viewers to outvote anyone."""
        # One who clicks everywhere makes the others look idle, so each who marked counts for at least a half.
        attention = np.maximum(self.attentive, self.ballots.markers / 2)
        return np.asarray(attention >= _JUDGING_ATTENTION)[self.ballots.groups.images]


# The cut: the share from which a group is an object, where no expert has tuned it.

# Usually it is this part of the likely groups' mean share.
KEPT_SHARE = 0.375
# Weights differ, so a cut that is to drop lone marks, or pairs, lies this many times above the usual one's share.
_LONE_MARGIN = 1.1
_PAIR_MARGIN = 1.25
_BELOW_ONE_OF_TWO = 0.35
# Groups below the cut are kept if the crowd's misses explain this share of them. Far above 1, the model does not fit.
_LEAST_EXPLAINED = 0.35
_MOST_EXPLAINED = 1.5
_FEWEST_GROUPS = 30
# Marks that are typically so many scales apart have met by chance.
_LOOSE_IN_SCALES = 2
# A crowd whose small groups are loose more often than this is not one that merely misses things.
_MOST_LOOSE = 0.25
# Strays dominate if under this share of the votes agree, and are common if this share of the groups are lone.
_FEW_AGREEING = 1 / 3
_MOSTLY_LONE = 0.7
_HIGHEST_CUT = 0.7
# If this share of all the views have just one vote, the task was to choose one place. The cut is then a part of the
# winning groups' mean share, up to a limit.
_ONE_EACH = 0.9
_OF_THE_WINNERS = 0.7
_MOST_AMONG_RIVALS = 0.4


def default_min_shares(poll: Poll, weight: Floats, scale: float) -> Floats:
    """The cut on the plain shares and that on the weighted ones, from groups that hold every mark of their images."""
    ballots = poll.ballots
    plain = ballots.volunteers / ballots.groups.marks.viewers.counts[ballots.groups.images]
    weighted = poll.shares(weight)
    is_likely = poll.is_likely(weighted)
    is_loose = loose_groups(ballots, scale)
    cuts = [
        _cut(poll, plain, plain, is_likely, is_loose),
        _cut(poll, weighted, poll.equal_shares, is_likely, is_loose),
    ]
    return np.array([float(f"{round(cut, 9):.1e}") for cut in cuts])


def _cut(poll: Poll, shares: Floats, equal_shares: Floats, is_likely: Flags, is_loose: Flags) -> float:
    ballots = poll.ballots
    cut = KEPT_SHARE * float(shares[is_likely].mean() if is_likely.any() else LIKELY_SHARE)
    if not poll.is_judged.any():
        return cut

    def usual_share(volunteers: int) -> float:
        chosen = poll.is_judged & (ballots.volunteers == volunteers)
        return float(np.median(equal_shares[chosen])) if chosen.any() else 0.0

    # A lone mark is outvoted, but not where just one other person looked.
    cut = max(cut, min(_LONE_MARGIN * usual_share(1), _BELOW_ONE_OF_TWO))
    if np.mean(ballots.votes_of_view == 1) >= _ONE_EACH:
        winners = np.maximum.reduceat(shares, np.unique(ballots.groups.starts)[:-1])
        return max(cut, min(_OF_THE_WINNERS * float(winners.mean()), _MOST_AMONG_RIVALS))
    is_shared = poll.is_judged & (ballots.volunteers > 1) & (shares >= cut)
    above_chance = _share_above_chance(shares[is_shared], is_loose[is_shared])
    if above_chance and _is_mostly_strays(ballots, is_loose):
        return above_chance
    if above_chance and np.mean(ballots.volunteers == 1) >= _MOSTLY_LONE:
        # Fewer strays than that still meet in pairs.
        return max(cut, min(above_chance, _PAIR_MARGIN * usual_share(2)))
    dropped = ballots.volunteers[poll.is_judged & (equal_shares < cut)]
    for volunteers in range(int(np.quantile(dropped, 0.99)) if len(dropped) else 0, 0, -1):
        if not _misses_explain(poll, volunteers, is_loose):
            break
        cut = min(cut, usual_share(volunteers) * (volunteers - 0.5) / volunteers)
    return cut


def loose_groups(ballots: Ballots, scale: float) -> Flags:
    """For each group, whether its marks are too far apart to be of one thing. Overlaps seldom come by chance."""
    groups = ballots.groups
    if groups.marks.shape.has_area or not len(groups):
        return np.zeros(len(groups), bool)
    places = groups.marks.xy
    means = Members(places, groups.owners, len(groups)).mean_of(places)
    deviations = places - means.take(groups.owners, axis=0)
    squares = np.bincount(groups.owners, deviations[:, 0] ** 2 + deviations[:, 1] ** 2)
    between_pairs = np.sqrt(2 * squares / np.maximum(groups.sizes - 1, 1))
    return np.asarray((between_pairs / scale).round(6) > _LOOSE_IN_SCALES)


def _is_mostly_strays(ballots: Ballots, is_loose: Flags) -> bool:
    """Faint objects make loose groups too, so they are put down to chance only where few votes agree."""
    volunteers = ballots.volunteers
    is_shared = volunteers > 1
    agreeing = volunteers[is_shared & ~is_loose].sum()
    return bool(is_shared.mean() < 0.5 and agreeing < _FEW_AGREEING * volunteers.sum())


def _share_above_chance(shares: Floats, is_loose: Flags) -> float | None:
    """Where stray marks are dense, they meet, and the least supported groups are mostly loose. A cut above those."""
    rising, rank = np.unique(shares, return_inverse=True)
    loose_over_tight = np.bincount(rank, np.where(is_loose, 1, -1)).cumsum()[:-1]
    if not len(loose_over_tight):
        return None
    last_dropped = int(loose_over_tight.argmax())
    dropped = np.count_nonzero(rank <= last_dropped)
    # An even split of so many groups would be off by their root.
    if dropped < _FEWEST_GROUPS or loose_over_tight[last_dropped] < 2 * np.sqrt(dropped):
        return None
    return min(float(rising[last_dropped : last_dropped + 2].mean()), _HIGHEST_CUT)


def _misses_explain(poll: Poll, volunteers: int, is_loose: Flags) -> bool:
    """Whether people miss so much that the groups of so few volunteers are largely objects which the rest missed.

    If each of n viewers finds an object with odds q, then k·f(k) = (n - k + 1)·q·f(k - 1), where f(k) objects are found
    by k. So the larger groups give q, and q gives the number of objects that so few would find. Where some objects are
    harder to see than others, there are more.
    """
    ballots = poll.ballots
    is_larger = poll.is_judged & (ballots.volunteers > volunteers)
    found_by = ballots.volunteers[is_larger]
    viewers = np.maximum(np.rint(poll.attentive[ballots.groups.images[is_larger]]), np.maximum(found_by, 3))
    next_larger = found_by[found_by > volunteers + 1]
    missed = (viewers - found_by).sum()
    if len(next_larger) < _FEWEST_GROUPS or not missed:
        return False
    smallest_shared = poll.is_judged & (ballots.volunteers == max(volunteers, 2))
    if is_loose[smallest_shared].sum() > _MOST_LOOSE * smallest_shared.sum():
        return False
    odds = next_larger.sum() / missed
    chance = (1 + odds) ** -viewers
    chance_of_more = 1 - chance
    for count in range(1, volunteers + 1):
        chance = chance * odds * (viewers - count + 1) / count
        chance_of_more -= chance
    expected = (chance / np.maximum(chance_of_more, 1e-9)).sum()
    observed = np.count_nonzero(poll.is_judged & (ballots.volunteers == volunteers))
    return bool(_LEAST_EXPLAINED * observed <= expected <= _MOST_EXPLAINED * observed)
