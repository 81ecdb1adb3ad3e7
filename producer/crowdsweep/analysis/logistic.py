"""Ridge logistic regression, equal to scikit-learn's with C = 1. Importing that would add a second to each sweep."""

import numpy as np

from crowdsweep_common.arrays import Floats

_TOLERANCE, _MOST_STEPS = 1e-8, 100


def probability(table: Floats, coefficients: Floats) -> Floats:
    return np.asarray((1 + np.tanh((table @ coefficients[:-1] + coefficients[-1]) / 2)) / 2)


def fit_logistic(table: Floats, positive: Floats) -> Floats:
    """From the features, and the share of each row that is positive, to the slopes and then the intercept."""
    design, ridge = np.column_stack([table, np.ones(len(table))]), np.append(np.ones(table.shape[1]), 0)
    coefficients = np.zeros(len(ridge))
    for _ in range(_MOST_STEPS):
        predicted = probability(table, coefficients)
        curvature = (design.T * (predicted * (1 - predicted))) @ design + np.diag(ridge)
        step = np.linalg.solve(curvature, design.T @ (predicted - positive) + ridge * coefficients)
        coefficients -= step
        if np.abs(step).max() < _TOLERANCE:
            break
    return coefficients
