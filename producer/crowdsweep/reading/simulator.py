"""A seeded, simulated study, for the demo, the tests and the benchmarks."""

from collections.abc import Iterable

import numpy as np

Row = tuple[str, float, float, int]

_SIZE = (1000, 400)
_VIEWERS = 20
_VOLUNTEERS = 400
# Volunteers are less sure of y than of x, so that the best shape_weight is not 1.
_SCATTER = (3.5, 8.0)
_STRAY_MARKS_PER_VIEW = 1.2


def simulate_study(images: int = 120, seed: int = 0) -> tuple[list[Row], list[tuple[str, float, float]]]:
    """Simulated rows (image, x, y, user) of volunteers, and (image, x, y) of an expert."""
    random = np.random.default_rng(seed)
    volunteers: list[Row] = []
    experts = []
    for number in range(images):
        image = f"simulated_{number:05d}"
        objects = random.uniform(0, _SIZE, (1 + random.poisson(4), 2))
        # Some objects have a close companion, which too large an epsilon swallows.
        paired = objects[random.random(len(objects)) < 0.25]
        objects = np.concatenate([objects, paired + random.normal(0, 35, paired.shape)])
        visibility = random.beta(4, 2, len(objects))
        experts += [(image, x, y) for x, y in random.normal(objects, 1.0).round(2).tolist()]
        # Lookalikes fool a few volunteers each, which too small a min_samples takes for objects.
        lookalikes = random.uniform(0, _SIZE, (random.poisson(3), 2))
        objects = np.concatenate([objects, lookalikes])
        visibility = np.concatenate([visibility, random.beta(2, 12, len(lookalikes))])
        for user in random.choice(_VOLUNTEERS, _VIEWERS, replace=False).tolist():
            seen = random.normal(objects[random.random(len(objects)) < visibility], _SCATTER)
            stray = random.uniform(0, _SIZE, (random.poisson(_STRAY_MARKS_PER_VIEW), 2))
            volunteers += [(image, x, y, user + 1) for x, y in np.concatenate([seen, stray]).round(2).tolist()]
    return volunteers, experts


def as_csv(header: str, rows: Iterable[tuple[object, ...]]) -> str:
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"
