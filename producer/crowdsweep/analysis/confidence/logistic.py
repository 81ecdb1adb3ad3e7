"""Ridge logistic regression, equal to scikit-learn's with C = 1. Importing that would add a second to each sweep."""

import numpy as np

from crowdsweep_common.arrays import Floats

_TOLERANCE, _MOST_STEPS = 1e-8, 100


def probability(table: Floats, coefficients: Floats) -> Floats:
    return np.asarray((1 + np.tanh((table @ coefficients[:-1] + coefficients[-1]) / 2)) / 2)


def fit_logistic(table: Floats, positive: Floats) -> Floats:
    """From the features, and the share of each row that is positive, to the slopes and then the intercept."""
    design, ridge = np.column_stack([table, np.ones(len(table))]), np.append(np.ones(table.shape[1]), 0)
    coefficients, gained = np.zeros(len(ridge)), np.inf
    for _ in range(_MOST_STEPS):
        predicted = probability(table, coefficients)
        gradient = design.T @ (predicted - positive) + ridge * coefficients
        # Just where its newton-cholesky solver stops, or the last decimal of a confidence could differ.
        if max(np.abs(gradient).max(), gained) <= _TOLERANCE * len(table):
            break
        curvature = (design.T * (predicted * (1 - predicted))) @ design + np.diag(ridge)
        step = np.linalg.solve(curvature, gradient)
        coefficients, gained = coefficients - step, step @ gradient / 2
    return coefficients
