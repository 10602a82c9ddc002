"""Gradient descent on a network's weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats
from weritas.nn.network import Network


@dataclass(frozen=True)
class Schedule:
    """So many `steps`, at a learning rate that warms up and then falls linearly to zero.

    Attributes:
        layer_rates: a factor on the learning rate for each layer; by default 1.
        gradient_norm: to which the whole gradient is scaled at each step, if any.
        plateau: the fraction of the steps that pass before the rate begins to fall.
        rough: whether to orthogonalise with half the work, which serves dense layers as well.
    """

    steps: int
    learning_rate: float
    weight_decay: float
    layer_rates: tuple[float, ...] = ()
    gradient_norm: float | None = None
    plateau: float = 0.0
    rough: bool = False


class Optimiser:
    """Updates `network`, a float32 copy of the start, in place.

    Hidden matrices follow Muon (Jordan and others, 2024), which copes with the strong correlation of
    neighbouring samples. The last matrix and the biases follow Adam.
    """

    def __init__(self, start: Network, schedule: Schedule) -> None:
        count, parameters = len(start.layers), [p.astype(np.float32) for p in start.weights + start.biases]
        self.network = Network(start.layers, tuple(parameters[:count]), tuple(parameters[count:]))
        self._schedule, self._rates = schedule, 2 * (schedule.layer_rates or (1.0,) * count)
        self._states = [(own, np.zeros_like(own), np.zeros_like(own)) for own in parameters]

    def update(self, step: int, gradients: Sequence[Floats]) -> None:
        """Take the step of that number, from 1, for the gradient of each matrix and then of each bias."""
        schedule, steps = self._schedule, self._schedule.steps
        if schedule.gradient_norm:
            norm = sum(float(np.vdot(own, own)) for own in gradients) ** 0.5 + 1e-9
            gradients = [own * (schedule.gradient_norm / norm) for own in gradients]
        left = min((1 - step / (steps + 1)) / (1 - schedule.plateau), 1)
        rate = schedule.learning_rate * min(step / min(50, steps / 10), 1) * left
        for number, gradient in enumerate(gradients):
            values, momentum, second_moment = self._states[number]
            momentum *= 0.9
            # The constant keeps idle weights out of float32's denormal range, which is slow.
            momentum += gradient + 1e-12
            if number < len(self.network.layers) - 1:
                change = _muon_change(gradient + 0.9 * momentum, schedule.rough)
            else:
                second_moment += 0.01 * (gradient**2 + 1e-12 - second_moment)
                change = 0.1 * momentum / (1 - 0.9**step) / np.sqrt(second_moment / (1 - 0.99**step))
            values -= rate * self._rates[number] * (change + schedule.weight_decay * values)


def _muon_change(direction: Floats, rough: bool) -> Floats:
    """With a root mean square of about 0.4, as Adam's changes have."""
    if not rough:
        return 0.4 * max(direction.shape) ** 0.5 * _orthogonalised(direction, 4)
    change = _orthogonalised(direction, 2)
    return 0.38 * change.size**0.5 / (float(np.linalg.norm(change)) + 1e-9) * change


def _orthogonalised(matrix: Floats, steps: int) -> Floats:
    """A matrix with its singular values brought near one, by Newton-Schulz steps."""
    if len(matrix) < matrix.shape[1]:
        return _orthogonalised(matrix.T, steps).T
    gram = matrix.T @ matrix
    norm = float(np.linalg.norm(gram)) ** 0.5 + 1e-6
    matrix = matrix / norm
    for step in range(steps):
        gram = matrix.T @ matrix if step else gram / norm**2
        factor = 2.0315 * (gram @ gram) - 4.775 * gram
        factor.flat[:: len(factor) + 1] += 3.4445
        matrix = matrix @ factor
    return matrix
