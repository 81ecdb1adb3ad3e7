"""Tunes MeanShift's bandwidth as one would without crowdsweep, with joblib or Optuna, and prints the best mean F1."""

import sys

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.cluster import MeanShift


def points_by_image(file: str) -> dict[str, np.ndarray]:
    images = pd.read_csv(file).groupby("file_rad")
    return {name: image[["x", "y"]].dropna().to_numpy(float) for name, image in images}


def image_f1(marks: np.ndarray, truth: np.ndarray, bandwidth: float, reach: float) -> float:
    labels = MeanShift(bandwidth=bandwidth, bin_seeding=True).fit_predict(marks)
    objects = np.array([marks[labels == label].mean(axis=0) for label in np.unique(labels)])
    distances = cdist(objects, truth)
    matches = 0
    while distances.min(initial=np.inf) <= reach:  # The closest pair first.
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        distances[row] = np.inf
        distances[:, column] = np.inf
        matches += 1
    return 2 * matches / (len(objects) + len(truth))


def mean_f1(volunteers: dict, experts: dict, bandwidth: float, reach: float) -> float:
    return float(np.mean([image_f1(volunteers[name], truth, bandwidth, reach) for name, truth in experts.items()]))


def main(way: str, volunteers_file: str, experts_file: str, values: str, reach: str, cores: str) -> float:
    study = points_by_image(volunteers_file), points_by_image(experts_file)
    bandwidths = [float(value) for value in values.split(",")]
    if way == "joblib":
        from joblib import Parallel, delayed

        return max(Parallel(int(cores))(delayed(mean_f1)(*study, each, float(reach)) for each in bandwidths))

    import optuna

    def objective(trial: optuna.Trial) -> float:
        return mean_f1(*study, trial.suggest_categorical("bandwidth", bandwidths), float(reach))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search = optuna.create_study(direction="maximize", sampler=optuna.samplers.GridSampler({"bandwidth": bandwidths}))
    search.optimize(objective, n_trials=len(bandwidths), n_jobs=int(cores))
    return search.best_value


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
