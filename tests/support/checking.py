"""A simulated expert, who answers yes or no from a study's reference marks."""

import numpy as np
import pandas as pd

import crowdsweep
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.matching import match_greedily
from crowdsweep_common.shapes.registry import find_shape

# The pooled F1 to come within 0.005 of.
CHECKED = {
    "pedestrians": 0.971,
    "pedestrian_boxes": 0.948,
    "spots_microscope": 0.928,
    "spots_dense": 0.910,
    "spots_three_experts": 0.816,
    "mitoses": 0.850,
    "cell_boxes": 0.989,
}


class SimulatedExpert:
    def __init__(self, trial):
        self.shape = find_shape(trial.options.get("shape", "point"))
        self.reach = trial.options.get("max_distance", Plan().reach(self.shape))
        rows = pd.read_csv(trial.files[1], dtype={"file_rad": str})
        self.marks = {name: self._geometry(own.dropna(subset="x")) for name, own in rows.groupby("file_rad")}

    def _geometry(self, rows):
        return rows[list(self.shape.columns)].to_numpy(float)

    def matches(self, objects):
        """For each object that has one, by its index, the image and the number of its expert mark."""
        return {
            own.index[place]: (name, mark)
            for name, own in objects.groupby("file_rad")
            for place, mark in match_greedily(self.shape.distances(self._geometry(own), self.marks[name]), self.reach)
        }

    def score(self, catalogue):
        seen = catalogue[catalogue.file_rad.isin(self.marks)]
        return 2 * len(self.matches(seen)) / (len(seen) + sum(map(len, self.marks.values())))

    def answer(self, groups):
        """The first groups, as many as a fifth of the objects: yes where a mark is near that no other has taken."""
        groups = groups[groups.file_rad.isin(self.marks)]
        taken = self.matches(groups[groups.kept])
        asked = groups.head(groups.kept.sum() // 5)
        for index in asked.index[~asked.kept]:
            name = asked.file_rad[index]
            used = set(taken.values())
            distances = self.shape.distances(self._geometry(asked.loc[[index]]), self.marks[name])[0]
            free = [mark for mark in np.argsort(distances) if (name, mark) not in used]
            if free and distances[free[0]] <= self.reach:
                taken[index] = name, free[0]
        return groups.assign(verdict=pd.Series(np.where(asked.index.isin(taken), "yes", "no"), asked.index))


def checked_scores(trial, orders=1):
    """Pooled F1 of consensus after the most doubtful groups are checked, and its mean after random ones are."""
    expert = SimulatedExpert(trial)
    setting = {"shape": expert.shape.name, "ignore_classes": True}
    groups = crowdsweep.apply(trial.files[0], returns="doubtful", **setting)
    tables = [groups, *(groups.sample(frac=1, random_state=seed) for seed in range(orders))]
    scores = [
        expert.score(crowdsweep.apply(trial.files[0], corrections=expert.answer(each), **setting)) for each in tables
    ]
    return scores[0], float(np.mean(scores[1:]))
