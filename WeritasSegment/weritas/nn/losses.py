"""Losses. Each has a value, summed over the examples, and its gradient in the network's outputs."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import expit

from weritas.arrays import Array, Floats

_LOG_SCALE_RANGE = (-3.0, 2.0)
_VOXELS = (0, 1, 2)


class Loss(Protocol):
    def value(self, outputs: Floats, targets: Any, /) -> float: ...

    def gradient(self, outputs: Floats, targets: Any, /) -> Floats: ...


def laplace_parameters(outputs: Floats) -> tuple[Floats, Floats]:
    """Split outputs `(rows, 2k)` into k locations and their scales, which are mean absolute errors."""
    count = outputs.shape[1] // 2
    return outputs[:, :count], np.exp(outputs[:, count:].clip(*_LOG_SCALE_RANGE))


def cross_entropy(logits: Floats, targets: Floats) -> Floats:
    """The binary cross-entropy of each logit. Its derivative is `expit(logits) - targets`."""
    return np.logaddexp(0, logits) - targets * logits


class LaplaceLoss:
    """The negative log-likelihood of `laplace_parameters`, for targets `(rows, k)`. NaN is unknown.

    Locations and scales each have a term in which the other is held constant: a Huber loss, and the
    likelihood with its outliers damped. Both are weighted by the root of the scale (beta-NLL; Seitzer and
    others, 2022), or the network would give up on the hard places, which matter most.
    """

    def value(self, outputs: Floats, targets: Floats, detached: Floats | None = None) -> float:
        """`detached`: the outputs that give whatever is held constant; by default the same ones."""
        locations, scales = laplace_parameters(outputs)
        fixed_locations, fixed_scales = laplace_parameters(outputs if detached is None else detached)
        residuals = np.abs(locations - targets) / fixed_scales
        huber = np.where(residuals < 0.25, 2 * residuals**2, residuals - 0.125)
        residuals = np.abs(fixed_locations - targets) / scales
        damped = np.minimum(residuals, 6) + 6 * np.log(np.maximum(residuals / 6, 1))
        return float(np.nansum(np.sqrt(fixed_scales) * (huber + 0.5 * (np.log(scales) + damped))))

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        locations, scales = laplace_parameters(outputs)
        residuals = (locations - targets) / scales
        of_scales = np.maximum(1 - np.abs(residuals), -5)
        # The gradient passes through the clipping of the scale, except to shrink one that is too small.
        of_scales[(outputs[:, targets.shape[1] :] < _LOG_SCALE_RANGE[0]) & (of_scales > 0)] = 0
        weights = np.sqrt(scales)
        return np.nan_to_num(np.hstack([np.clip(4 * residuals, -1, 1) / weights, 0.5 * of_scales * weights]))


@dataclass(frozen=True)
class SegmentationLoss:
    """Cross-entropy, plus `dice_weight` times each channel's soft Dice loss for every voxel.

    Its targets are a pair: probabilities `[slice, row, column, channel]`, and their weights, which may
    have one channel for all. A weight of 0 marks what was not annotated.
    """

    dice_weight: float = 0.0

    def value(self, logits: Floats, targets: tuple[Floats, Array]) -> float:
        truth, weights = targets
        dice, _ = _soft_dice(expit(logits) * weights, truth, weights)
        entropy = (weights * cross_entropy(logits, truth)).sum()
        return float(entropy + self.dice_weight * logits[..., 0].size * (1 - dice).sum())

    def gradient(self, logits: Floats, targets: tuple[Floats, Array]) -> Floats:
        truth, weights = targets
        probabilities = expit(logits.clip(-15, 15))
        weighted = probabilities * weights
        gradient = weighted - truth * weights
        if self.dice_weight:
            dice, total = _soft_dice(weighted, truth, weights)
            gain = self.dice_weight * logits[..., 0].size / total
            gradient += gain * (dice - 2 * truth) * weighted * (1 - probabilities)
        return gradient


def _soft_dice(weighted: Floats, truth: Floats, weights: Array) -> tuple[Floats, Floats]:
    """Each channel's Dice, and its denominator, for probabilities that are `weighted` already."""
    total = (weighted + truth * weights).sum(axis=_VOXELS) + 1
    return 2 * (weighted * truth).sum(axis=_VOXELS) / total, total
