"""How wrong a model is for one structure, as measured on patients that it never saw.

A fit predicts each boundary point's error, and those imply a Dice. Its negative logarithm is the *loss*.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

COVERAGE = 0.9
MIN_PATIENTS = 9  # with fewer, not even the largest error is exceeded only one time in ten
_USUAL_DEVIATIONS = 2.5  # of the logarithm of the loss
_MIN_DEVIATION = 0.07


@dataclass(frozen=True)
class HeldOut:
    """One structure of one scan, outlined by a model that had not learned from its patient.

    Attributes:
        implied_dice: what the fit expected, before any calibration.
        size, true_size: in any one unit. A truth that was drawn on only some slices has no size.
    """

    patient: str
    implied_dice: float
    dice: float
    size: float
    true_size: float | None


@dataclass(frozen=True)
class ErrorCalibration:
    """Turns a fit's implied Dice into a confidence, a verdict and a range of sizes.

    Attributes:
        structure: its name.
        patients: on how many it was measured.
        loss_gain: the true loss over the implied one.
        typical_loss, max_loss: the median implied loss, and that beyond which a result is doubtful.
        size_error: the bound on |log(true size / size)| for each unit of implied loss, by split conformal
            prediction. None if there were too few patients, or too many outlines that missed altogether.
    """

    structure: str
    patients: int
    loss_gain: float
    typical_loss: float
    max_loss: float
    size_error: float | None

    @classmethod
    def learn(cls, structure: str, held_out: Sequence[HeldOut]) -> "ErrorCalibration":
        """From at least one outline. A patient's scans count as one towards the range's margin."""
        losses = np.array([loss_of(own.implied_dice) for own in held_out])
        logs, patients = np.log(losses), len({own.patient for own in held_out})
        centre = float(np.median(logs))
        deviation = max(1.48 * float(np.median(np.abs(logs - centre))), _MIN_DEVIATION)
        errors = [
            abs(math.log(own.true_size / own.size)) / loss if own.size and own.true_size else math.inf
            for own, loss in zip(held_out, losses, strict=True)
            if own.true_size is not None
        ]
        bound = math.inf
        if (sized := len({own.patient for own in held_out if own.true_size is not None})) >= MIN_PATIENTS:
            rank = math.ceil(round(math.ceil(round(COVERAGE * (sized + 1), 6)) / sized * len(errors), 6))
            bound = sorted(errors)[rank - 1]
        return cls(
            structure,
            patients,
            float(np.median([loss_of(own.dice) for own in held_out] / losses)),
            math.exp(centre),
            math.exp(centre + _USUAL_DEVIATIONS * deviation * math.sqrt(1 + 2 / patients)),
            float(bound) if math.isfinite(bound) else None,
        )

    def confidence(self, implied_dice: float) -> float:
        """The Dice to expect."""
        return float(implied_dice**self.loss_gain)

    def is_unusual(self, implied_dice: float) -> bool:
        return loss_of(implied_dice) > self.max_loss

    def size_factor(self, implied_dice: float) -> float | None:
        """Nine times in ten, the true size lies between the size over this and the size times this."""
        if self.size_error is None:
            return None
        return math.exp(min(self.size_error * loss_of(implied_dice), 10))


def loss_of(dice: float) -> float:
    """Kept finite and positive, for an outline that is perfect or misses altogether."""
    return -math.log(min(max(dice, 0.01), 0.9999))
