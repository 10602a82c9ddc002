"""WERITAS's choice of features: the weighted sum of costs that best tracks the distance to the truth."""

import numpy as np

from weritas.arrays import Floats, Ints

_DOMINANT = 1e3  # stands for an infinite weight, as a multiple of the sum's spread


def best_weights(
    a: float, b: float, c: Floats, d: Floats, e: Floats, *, signed: bool
) -> tuple[Floats, Floats]:
    """For each feature, the weight at which adding its cost ψ to the sum S correlates best with E.

    The correlation has one turning point. That may be a minimum, or negative, so it is compared with the
    limits: no weight, and one that drowns the sum.

    Args:
        a, b: cov(E, S) and var S.
        c, d, e: `(features,)`, cov(S, ψ), var ψ and cov(E, ψ).
        signed: whether a weight may be negative.

    Returns:
        The weights, and the correlations times the standard deviation of E, `(features,)` each.
    """
    limit = _DOMINANT * np.sqrt(b / d)
    with np.errstate(divide="ignore", invalid="ignore"):
        turning = np.nan_to_num((e * b - a * c) / (a * d - e * c))
    lowest = -limit if signed else np.zeros_like(limit)
    tried = np.stack([np.zeros_like(limit), np.clip(turning, lowest, limit), limit, lowest])
    fits = (a + tried * e) / np.sqrt(np.maximum(b + 2 * tried * c + tried**2 * d, 1e-9 * b))
    best = fits.argmax(axis=0), np.arange(len(limit))
    return tried[best], fits[best]


def select_features(
    costs: Floats, distances: Floats, count: int, *, signed: bool = False
) -> tuple[Ints, Floats, Floats]:
    """Pick features one by one, each with the weight that raises the correlation most.

    Args:
        costs: `[feature, sample]`, Mahalanobis distances.
        distances: `(sample,)`, Euclidean distances to the truth.

    Returns:
        `(count,)` each: the features in the order picked, their weights, of which the first is 1, and the
        correlation after each pick.
    """
    covariance = np.cov(np.vstack([costs, distances]))
    between, e = covariance[:-1, :-1], covariance[-1, :-1]
    d = np.maximum(np.diag(between), 1e-12)
    chosen = [int(np.argmax(e / np.sqrt(d)))]
    weights = np.zeros(len(costs))
    weights[chosen] = 1
    fits = [e[chosen[0]] / np.sqrt(d[chosen[0]])]
    while len(chosen) < count:
        c = between @ weights
        tried, gains = best_weights(
            float(e @ weights), max(float(c @ weights), 1e-12), c, d, e, signed=signed
        )
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        weights[chosen[-1]] = tried[chosen[-1]]
        fits.append(gains[chosen[-1]])
    return np.array(chosen), weights[chosen], np.array(fits) / np.sqrt(max(covariance[-1, -1], 1e-12))
