"""How unlike the training samples a disc or a profile is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weritas.arrays import Floats, Ints

SHRINKAGE = 0.5
_FLAT = 0.02
_NULL_VARIANCE = 1e-6  # as a fraction of the largest; float32 samples hold nothing below it


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Any array of normal distributions.

    Attributes:
        means: `(..., size)`.
        whiteners: `(..., size, size)`, W such that W Wᵀ is the inverse of the covariance.
    """

    means: Floats
    whiteners: Floats

    def __post_init__(self) -> None:
        if self.whiteners.shape != (*self.means.shape, self.means.shape[-1]):
            raise ValueError("means and covariances do not fit together")

    @classmethod
    def of(cls, means: Floats, covariances: Floats, paper_mode: bool) -> "Gaussians":
        """Inverts `covariances`: in paper mode by pseudo-inverse, or else shrunk towards the identity."""
        if paper_mode:
            variances, axes = np.linalg.eigh(covariances)
            seen = variances > np.maximum(_NULL_VARIANCE * variances[..., -1:], 1e-12)
            whiteners = axes * (seen / np.sqrt(np.where(seen, variances, 1)))[..., None, :]
        else:
            size = means.shape[-1]
            mean_variance = np.trace(covariances, axis1=-2, axis2=-1) / size + 1e-3
            isotropic = mean_variance[..., None, None] * np.eye(size)
            shrunk = (1 - SHRINKAGE) * covariances + SHRINKAGE * isotropic
            whiteners = np.linalg.cholesky(np.linalg.inv(shrunk))
        return cls(means.astype(np.float32), whiteners.astype(np.float32))

    def distances(self, samples: Floats, which: Ints | slice = slice(None)) -> Floats:
        """`(..., samples)`: squared Mahalanobis distances of `(..., samples, size)`.

        `which` picks the distributions along the first axis.
        """
        white = (samples - self.means[which][..., None, :]) @ self._whiteners[which]
        return np.einsum("...k,...k->...", white, white)

    @cached_property
    def _whiteners(self) -> Floats:
        return self.whiteners.astype(np.float32, copy=False)


class Moments:
    """Means and covariances of samples that come in batches `(..., samples, size)`."""

    def __init__(self) -> None:
        self._count = 0
        self._sums: Floats | float = 0.0
        self._products: Floats | float = 0.0

    def add(self, samples: Floats) -> None:
        precise = samples.astype(float)
        self._count += samples.shape[-2]
        self._sums += precise.sum(axis=-2)
        self._products += precise.swapaxes(-1, -2) @ precise

    def gaussians(self, paper_mode: bool) -> Gaussians:
        means = np.asarray(self._sums) / self._count
        scatter = self._products - self._count * means[..., :, None] * means[..., None, :]
        return Gaussians.of(means, scatter / max(self._count - 1, 1), paper_mode)


def contrast_normalised(values: Floats) -> Floats:
    """Zero-mean samples `(..., size)` scaled to a spread of one, so that contrast does not matter."""
    squares = np.einsum("...k,...k->...", values, values)[..., None] / values.shape[-1]
    return values / np.sqrt(squares + np.float32(_FLAT**2))
