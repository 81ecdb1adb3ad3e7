"""Ridge logistic regression. scikit-learn's is the definition; the report's spares a sweep the time to import it.

Each takes a table of features, and the share of each row that is positive. It gives the slopes, then the intercept.
"""

from collections.abc import Callable

import numpy as np

from crowdsweep_common.arrays import Floats

Fit = Callable[[Floats, Floats], Floats]

_TOLERANCE, _MOST_STEPS = 1e-8, 100


def probability(table: Floats, coefficients: Floats) -> Floats:
    return np.asarray((1 + np.tanh((table @ coefficients[:-1] + coefficients[-1]) / 2)) / 2)


def fit_by_sklearn(table: Floats, positive: Floats) -> Floats:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=1, solver="newton-cholesky", tol=_TOLERANCE, max_iter=_MOST_STEPS)
    model.fit(np.vstack([table, table]), np.repeat([1, 0], len(table)), np.concatenate([positive, 1 - positive]))
    return np.append(model.coef_, model.intercept_)


def fit_by_newton(table: Floats, positive: Floats) -> Floats:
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
