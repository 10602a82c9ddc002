"""WERITAS's choice of features: the weighted sum of costs that best tracks the distance to the truth.

The paper's names are kept: E is the Euclidean distance to the truth, ψ a feature's Mahalanobis distance and
S the weighted sum so far. A `covariance` is `(features + 1, features + 1)`, of each ψ and then of E.
"""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from weritas.arrays import Floats, Ints

_DOMINANT = 1e3  # stands for an infinite weight, as a multiple of the sum's spread
_TINY = 1e-12


@dataclass(frozen=True)
class Trial:
    """A candidate for the second pick, as in the paper's Figure 2 (a) and (b).

    Attributes:
        moments: cov(E, S), var S, cov(S, ψ), var ψ and cov(E, ψ), with E scaled to a variance of one.
        signed: whether its weight may be negative.
    """

    name: str
    moments: tuple[float, ...]
    signed: bool

    def correlation(self, weights: ArrayLike) -> Floats:
        """Of E with S + weight ψ, for each of `weights`."""
        return _correlations(np.array(self.moments), np.asarray(weights, float))

    @property
    def weight(self) -> float:
        """The best one."""
        return float(_best_weights(np.array(self.moments)[:, None], self.signed)[0][0])


@dataclass(frozen=True)
class FeatureChoice:
    """The features of one landmark at one level, in the order picked.

    Attributes:
        correlations: of E with S after each pick.
        trials: the most and the least helpful candidate for the second pick.
    """

    level: int
    landmark: int
    names: tuple[str, ...]
    weights: tuple[float, ...]
    correlations: tuple[float, ...]
    trials: tuple[Trial, ...]


@runtime_checkable
class _ChoosesFeatures(Protocol):
    def feature_choices(self) -> list[FeatureChoice]: ...


def feature_choices_of(outliner: object) -> list[FeatureChoice]:
    """The texture features that a trained method chose; none, if it reads no textures."""
    return list(outliner.feature_choices()) if isinstance(outliner, _ChoosesFeatures) else []


def select_features(covariance: Floats, count: int, *, signed: bool = False) -> tuple[Ints, Floats]:
    """Pick `count` features one by one, each with the weight that raises the correlation most.

    Returns the features in the order picked, and their weights, of which the first is 1.
    """
    chosen = [int(np.argmax(covariance[-1, :-1] / np.sqrt(np.diag(covariance)[:-1] + _TINY)))]
    weights = [1.0]
    while len(chosen) < count:
        tried, correlations = _best_weights(_moments(covariance, chosen, weights), signed)
        correlations[chosen] = -np.inf
        chosen.append(int(correlations.argmax()))
        weights.append(float(tried[chosen[-1]]))
    return np.array(chosen), np.array(weights)


def running_correlations(covariance: Floats, chosen: Ints, weights: Floats) -> Floats:
    """`(count,)`: the correlation of E with S after each pick."""
    sums = [_moments(covariance, chosen[:n], weights[:n])[:2, 0] for n in range(1, len(chosen) + 1)]
    return np.array([a / np.sqrt(b) for a, b in sums])


def second_trials(covariance: Floats, first: int, *, signed: bool) -> tuple[Ints, Floats]:
    """The most and the least helpful feature to add to the `first`, and their moments `(2, 5)`."""
    moments = _moments(covariance, [first], [1.0])
    correlations = _best_weights(moments, signed)[1]
    others = np.arange(len(correlations)) != first
    trials = np.array(
        [np.where(others, correlations, -2).argmax(), np.where(others, correlations, 2).argmin()]
    )
    return trials, moments[:, trials].T


def _moments(covariance: Floats, chosen: ArrayLike, weights: ArrayLike) -> Floats:
    """`(5, features)`: each feature's `Trial.moments`."""
    with_sum = np.asarray(weights) @ covariance[np.asarray(chosen)]
    spread = np.sqrt(covariance[-1, -1] + _TINY)
    a, b = with_sum[-1] / spread, with_sum[np.asarray(chosen)] @ weights + _TINY
    c, d, e = with_sum[:-1], np.diag(covariance)[:-1] + _TINY, covariance[-1, :-1] / spread
    return np.array(np.broadcast_arrays(a, b, c, d, e))


def _correlations(moments: Floats, weights: Floats) -> Floats:
    a, b, c, d, e = moments
    return (a + weights * e) / np.sqrt(np.maximum(b + 2 * weights * c + weights**2 * d, 1e-9 * b))


def _best_weights(moments: Floats, signed: bool) -> tuple[Floats, Floats]:
    """Each feature's best weight, in closed form, and the correlation that it gives.

    The correlation has one turning point. That may be a minimum, or negative, so it is compared with the
    limits: no weight, and one that drowns the sum.
    """
    a, b, c, d, e = moments
    limit = _DOMINANT * np.sqrt(b / d)
    with np.errstate(divide="ignore", invalid="ignore"):
        turning = np.nan_to_num((e * b - a * c) / (a * d - e * c))
    lowest = -limit if signed else np.zeros_like(limit)
    tried = np.stack([np.zeros_like(limit), np.clip(turning, lowest, limit), limit, lowest])
    correlations = _correlations(moments, tried)
    best = correlations.argmax(axis=0), np.arange(len(limit))
    return tried[best], correlations[best]
